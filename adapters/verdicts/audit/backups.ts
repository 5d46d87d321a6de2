import { judgeAge, type Backup } from "../../../model/backup/catalogue";
import { messageOf } from "../../../model/common/errors";
import type { Verdict } from "../../../model/phase/checks";
import { failWith } from "../../../model/verdicts/audit/host-facts";
import { ok, skip, type Finding } from "../../../model/verdicts/health/live";
import type { Stack } from "../../stack";

/** Oldest first. */
type Listing = () => Promise<readonly Backup[]>;

/** The repository itself is asked, since a node may be wrong about its backup. */
async function listFromHere(stack: Stack): Promise<readonly Backup[]> {
  const [{ ensureTools }, { Repository }] = await Promise.all([
    import("../../toolchain"),
    import("../../backup/repository"),
  ]);
  await ensureTools(["restic"], { root: stack.root, progress: console.error });
  return new Repository(stack).backups();
}

async function ageOf(stack: Stack, maxHours: number, list: Listing): Promise<Finding> {
  const all = await list();
  const [last, whole] = [all.at(-1), all.findLast(({ isWhole }) => isWhole)];
  const verdict = judgeAge(whole, maxHours, Date.now());
  if (last && last !== whole)
    return failWith(
      `${last.id} is incomplete, and ${verdict.detail}`,
      `run \`nestor backup create -s ${stack.name}\`, which names what it can't copy`,
    );
  const log = stack.topology.backups?.schedule ? ", and read `journalctl -u nestor-backup` on a control node" : "";
  return verdict.ok
    ? ok(verdict.detail)
    : failWith(verdict.detail, `run \`nestor backup create -s ${stack.name}\`${log}`);
}

function judgeNoBackups({ topology, file }: Stack): Finding {
  if (topology.declinesBackups) return ok("the file says `backups: none`");
  const remedy = `set backups.to in ${file} or, to do without, \`backups: none\``;
  return failWith("no volume is backed up, and nothing is kept off these servers", remedy);
}

export async function auditBackups(stack: Stack, list: Listing = () => listFromHere(stack)): Promise<Verdict[]> {
  const { backups } = stack.topology;
  if (!backups) return stack.topology.kind === "prod" ? [{ id: "backup/place", ...judgeNoBackups(stack) }] : [];
  return [
    { id: "backup/age", ...(await ageOf(stack, backups.maxAgeHours, list).catch((error) => skip(messageOf(error)))) },
  ];
}
