import { judgeAge } from "../../../model/backup/catalogue";
import { messageOf } from "../../../model/common/errors";
import type { Verdict } from "../../../model/phase/checks";
import { failWith } from "../../../model/verdicts/audit/host-facts";
import { ok, skip, type Finding } from "../../../model/verdicts/health/live";
import { Repository } from "../../backup/repository";
import type { Stack } from "../../stack";
import { ensureTools } from "../../toolchain";

async function ageOf(stack: Stack, maxHours: number): Promise<Finding> {
  await ensureTools(["restic"], { root: stack.root, progress: console.error });
  const verdict = judgeAge((await new Repository(stack).backups()).at(-1), maxHours, Date.now());
  const log = stack.topology.backups?.schedule ? ", and read `journalctl -u nestor-backup` on a control node" : "";
  return verdict.ok
    ? ok(verdict.detail)
    : failWith(verdict.detail, `run \`nestor backup create -s ${stack.name}\`${log}`);
}

/** Asks the repository itself, since a node's word proves no backup. */
export async function auditBackups(stack: Stack): Promise<Verdict[]> {
  const { backups } = stack.topology;
  if (!backups) return [];
  return [{ id: "backup/age", ...(await ageOf(stack, backups.maxAgeHours).catch((error) => skip(messageOf(error)))) }];
}
