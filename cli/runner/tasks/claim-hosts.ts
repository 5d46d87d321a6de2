import { claimHosts } from "../../../adapters/hosts";
import type { RunnerTask } from "../task";

export const task: RunnerTask<unknown> = async ({ stack, progress }) => {
  progress("checking the hosts");
  await claimHosts(stack);
};
