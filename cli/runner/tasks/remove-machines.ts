import { removeAllMachines } from "../../../adapters/machines/bench";
import type { RunnerTask } from "../task";

export const task: RunnerTask = ({ stack }) => removeAllMachines(stack);
