import { clusterOf } from "../../../adapters/credentials";
import { tracesOf } from "../../../adapters/perimeter";
import { NestorError } from "../../../model/errors";
import { reachesIntoCluster, type PhaseFootprint } from "../../../model/footprint";
import { loadTask, type RunnerTask, type TaskContext } from "../task";
import { task as wipe } from "./wipe-phase";

async function traces({ stack, phase, input }: TaskContext<PhaseFootprint>): Promise<string[]> {
  return reachesIntoCluster(input) ? tracesOf(await clusterOf(stack), phase, input.perimeter) : [];
}

/** The last delete of a phase, and the only one that a mount which failed early has left in state. */
export const task: RunnerTask<PhaseFootprint> = async (context) => {
  if ((await traces(context)).length) {
    await wipe(context);
    const left = await traces(context);
    if (left.length) throw new NestorError(`The phase ${context.phase} left traces: ${left.join(", ")}. Try again.`);
  }
  const cleanup = context.input.perimeter.nodeCleanup;
  if (!cleanup) return;
  context.progress("cleaning the nodes");
  await (await loadTask(cleanup.run)).task({ ...context, input: cleanup.input });
};
