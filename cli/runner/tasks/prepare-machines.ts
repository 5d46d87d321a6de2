import { provisionerOf } from "../../../adapters/machines/bench";
import type { RunnerTask } from "../task";

export const task: RunnerTask<unknown> = async ({ stack }) => (await provisionerOf(stack)).prepare(stack);
