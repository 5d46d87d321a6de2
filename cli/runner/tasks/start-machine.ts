import { startMachine } from "../../../adapters/machines/bench";
import type { RunnerTask } from "../task";

export const task: RunnerTask<{ node: string }> = async ({ stack, input, progress }) => {
  progress(`starting ${input.node}`);
  await startMachine(stack, input.node);
};
