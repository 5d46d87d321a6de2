// `backups.keep` goes down only when that is asked for. State does not hold it, so the identity record does.
import { isDeepStrictEqual } from "node:util";
import { refuseShorterRetention } from "../../model/topology/destruction";
import type { Stack } from "../stack";
import { readRecord, updateRecord } from "../stack/identity-record";

export function refuseFewerBackups(stack: Stack): void {
  const before = readRecord(stack)?.backupsKept ?? {};
  const shorter = Object.entries(stack.topology.backups?.keep ?? {})
    .filter(([period, count]) => count < (before[period] ?? 0))
    .map(([period, count]) => ({ name: "backups" as const, from: `${period}: ${before[period]}`, to: String(count) }));
  refuseShorterRetention(stack.topology, shorter, stack.shortens);
}

/** Before anything prunes backups by it. */
export async function acceptBackupRetention(stack: Stack): Promise<void> {
  refuseFewerBackups(stack);
  const [record, keep] = [readRecord(stack), stack.topology.backups?.keep];
  if (record && keep && !isDeepStrictEqual(record.backupsKept, keep))
    await updateRecord(stack, (current) => ({ ...current, backupsKept: keep }));
}
