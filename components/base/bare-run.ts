import * as pulumi from "@pulumi/pulumi";
import { refreshCopies } from "../../adapters/backup/node-copies";
import { appendRun, newRun, secondsSince } from "../../adapters/engine/history";
import { runningEngine } from "../../adapters/engine/running-engine";
import { exchangeHistory } from "../../adapters/engine/shared-history";
import { forgetExports, readState } from "../../adapters/engine/state";
import { runningBackend } from "../../adapters/stack/backend";
import type { Stack } from "../../adapters/stack";
import type { Resume } from "../../adapters/verdicts/watch/brief";
import { messageOf } from "../../model/common/errors";
import { phasesBetween } from "../../model/engine/history-entries";
import type { StateResource } from "../../model/engine/state";

let resumeWatch: Resume | undefined;

/** Once every phase is ready. The engine's deletes come later, so a state that is recovered from this makes them again. */
export async function refreshAfterBareRun(stack: Stack): Promise<void> {
  if (runningEngine()?.verb !== "up") return;
  forgetExports();
  for (const warning of [...(await refreshCopies(stack)), ...((await resumeWatch?.("before-deletes")) ?? [])])
    await pulumi.log.warn(warning);
}

/** Puts a bare `pulumi up` in the history, and pauses the watch. The engine tells its program of no step, so state says what changed. */
export async function recordBareRun(
  stack: Stack,
  before: readonly StateResource[],
  isDone: () => boolean,
): Promise<void> {
  const run = await newRun(stack, "pulumi up");
  appendRun(stack, run);
  await exchangeHistory(stack).catch((error) =>
    pulumi.log.warn(`this run is not in the shared history: ${messageOf(error)}`),
  );
  if (stack.topology.alerts)
    resumeWatch = await (await import("../../adapters/verdicts/watch/brief")).pauseWatch(stack);
  process.once("exit", (code) => {
    try {
      forgetExports();
      const phases = phasesBetween(before, readState(stack, runningBackend(stack.root)).resources ?? []);
      appendRun(stack, {
        ...run,
        phases,
        outcome: code === 0 && isDone() ? "ok" : "failed",
        seconds: secondsSince(run),
      });
    } catch {
      // It stays `unfinished`, which must not fail a run that has succeeded.
    }
  });
}
