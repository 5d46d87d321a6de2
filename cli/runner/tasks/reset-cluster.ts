import { resetCluster } from "../../../adapters/cluster/reset";
import type { RunnerTask } from "../task";

export const task: RunnerTask = resetCluster;
