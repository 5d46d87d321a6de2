import { clusterOf } from "../../../adapters/credentials";
import { foreignObjects } from "../../../adapters/perimeter";
import { Refusal } from "../../../model/errors";
import { reachesIntoCluster, type PhaseFootprint } from "../../../model/footprint";
import type { RunnerTask } from "../task";

/** The provider would silently take over an object that is already there, and a rollback would then delete it. */
export const task: RunnerTask<PhaseFootprint> = async ({ stack, phase, input }) => {
  if (!reachesIntoCluster(input)) return;
  const foreign = await foreignObjects(await clusterOf(stack), phase, input.perimeter, input.outside);
  if (foreign.length === 0) return;
  throw new Refusal(
    `the phase ${phase} would take over what nestor did not create: ${foreign.join(", ")}. Remove these, or hand ` +
      `them over with \`nestor stack adopt -s ${stack.name} --take-over ${phase}\`.`,
  );
};
