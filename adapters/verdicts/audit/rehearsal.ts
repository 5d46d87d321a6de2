import { describeAge } from "../../../model/cluster/etcd-snapshot";
import type { Verdict } from "../../../model/phase/checks";
import { failWith } from "../../../model/verdicts/audit/host-facts";
import { ok, skip, type Finding } from "../../../model/verdicts/health/live";
import type { Stack } from "../../stack";
import { readRecord } from "../../stack/identity-record";

function judgeRehearsal(stack: Stack): Finding {
  const { at, backup, failure } = readRecord(stack)?.rehearsal ?? {};
  const command = `\`nestor backup rehearse -s ${stack.name}\``;
  const worked = at
    ? `a rehearsal last worked ${describeAge(Date.now() - Date.parse(at))} ago, on ${backup}`
    : "no rehearsal has worked yet";
  if (failure) return failWith(`${failure}; ${worked}`, `fix that, take a new backup, and run ${command}`);
  return at ? ok(worked) : skip(`${worked}: ${command} tries a restore beside the live data`);
}

export function auditRehearsal(stack: Stack): Verdict[] {
  return stack.topology.backups ? [{ id: "backup/rehearsal", ...judgeRehearsal(stack) }] : [];
}
