import { stackPartOf } from "../../adapters/backup/create";
import { placeOf } from "../../adapters/backup/repository";
import { pendingSchedule, syncSchedule } from "../../adapters/backup/schedule";
import { withEngineLock } from "../../adapters/engine/locks";
import { Engine } from "../../adapters/engine/engine";
import { readState } from "../../adapters/engine/state";
import type { Stack } from "../../adapters/stack";
import { recordedPhases } from "../../model/engine/state";
import { workOn } from "../cluster-work";
import { setUp } from "./tools";

/** Before a run, so that a missing key does not show only at its end. */
export function checkScheduleInputs(stack: Stack): void {
  if (stack.topology.backups?.schedule) placeOf(stack);
}

/** After a run: the control nodes back up the state that it left. */
export async function followWithSchedule(stack: Stack, hasChanged: boolean): Promise<void> {
  if (!pendingSchedule(stack) && !(hasChanged && stack.topology.backups?.schedule)) return;
  const phases = recordedPhases(readState(stack).resources ?? []);
  if (!phases.some(({ name, sealed }) => name === "bootstrap" && sealed)) return;
  await setUp(stack, ["restic"]);
  const engine = await Engine.open(stack);
  await withEngineLock(stack, () => syncSchedule(workOn(stack), () => stackPartOf(stack, engine)));
}
