import { wipeCephDisks } from "../../../adapters/ceph-disks";
import type { RunnerTask } from "../task";

export const task: RunnerTask = async ({ stack, log, progress }) => {
  progress("wiping Ceph's disks");
  for (const line of await wipeCephDisks(stack)) log(line);
};
