import { awaitGate } from "../../../adapters/checks";
import type { Gate } from "../../../model/checks";
import type { RunnerTask } from "../task";

export const task: RunnerTask<Gate> = async ({ stack, input, progress }) => {
  await awaitGate(stack, input, progress);
};
