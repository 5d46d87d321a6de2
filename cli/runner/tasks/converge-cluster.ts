import { convergeCluster } from "../../../adapters/cluster/converge";
import type { RunnerTask } from "../task";

export const task: RunnerTask<unknown> = convergeCluster;
