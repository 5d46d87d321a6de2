import { pointNodesAtRegistry } from "../../../adapters/registry-nodes";
import type { RunnerTask } from "../task";

export const task: RunnerTask = ({ stack, log }) => pointNodesAtRegistry(stack, log);
