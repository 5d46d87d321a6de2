import { clusterOf } from "../../../adapters/credentials";
import { wipePerimeter } from "../../../adapters/perimeter";
import { isDisposable } from "../../../model/destruction";
import { reachesIntoCluster, type PhaseFootprint } from "../../../model/footprint";
import type { RunnerTask } from "../task";

export const task: RunnerTask<PhaseFootprint> = async ({ stack, phase, input, log, progress }) => {
  if (!reachesIntoCluster(input)) return;
  progress("wiping its objects");
  await wipePerimeter(await clusterOf(stack), phase, input.perimeter, { force: isDisposable(stack.topology), log });
};
