import { isDeepStrictEqual } from "node:util";
import { stackPartOf } from "../../adapters/backup/create";
import { placeOf } from "../../adapters/backup/repository";
import { pendingSchedule, syncSchedule } from "../../adapters/backup/schedule";
import { withEngineLock } from "../../adapters/engine/locks";
import { Engine } from "../../adapters/engine/engine";
import { readState } from "../../adapters/engine/state";
import { readRecord, updateRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import { recordedPhases } from "../../model/engine/state";
import { refuseShorterRetention } from "../../model/topology/destruction";
import { workOn } from "../cluster-work";
import { setUp } from "./tools";

function refuseFewerBackups(stack: Stack): void {
  const before = readRecord(stack)?.backupsKept ?? {};
  const shorter = Object.entries(stack.topology.backups?.keep ?? {})
    .filter(([period, count]) => count < (before[period] ?? 0))
    .map(([period, count]) => ({ name: "backups" as const, from: `${period}: ${before[period]}`, to: String(count) }));
  refuseShorterRetention(stack.topology, shorter, stack.shortens);
}

/** Before anything prunes backups by `backups.keep`. State does not hold it, so the identity record does. */
export async function acceptBackupRetention(stack: Stack): Promise<void> {
  refuseFewerBackups(stack);
  const [record, keep] = [readRecord(stack), stack.topology.backups?.keep];
  if (record && keep && !isDeepStrictEqual(record.backupsKept, keep))
    await updateRecord(stack, (current) => ({ ...current, backupsKept: keep }));
}

/** Before a run, so that a missing key does not show only at its end. */
export function checkScheduleInputs(stack: Stack): void {
  refuseFewerBackups(stack);
  if (stack.topology.backups?.schedule) placeOf(stack);
}

/** After a run: the control nodes back up the state that it left. */
export async function followWithSchedule(stack: Stack, hasChanged: boolean): Promise<void> {
  await acceptBackupRetention(stack);
  if (!pendingSchedule(stack) && !(hasChanged && stack.topology.backups?.schedule)) return;
  const phases = recordedPhases(readState(stack).resources ?? []);
  if (!phases.some(({ name, sealed }) => name === "bootstrap" && sealed)) return;
  await setUp(stack, ["restic"]);
  const engine = await Engine.open(stack);
  await withEngineLock(stack, () => syncSchedule(workOn(stack), () => stackPartOf(stack, engine)));
}
