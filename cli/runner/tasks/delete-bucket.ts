import { clusterOf } from "../../../adapters/credentials";
import { deleteBucket } from "../../../adapters/seaweedfs";
import type { RunnerTask } from "../task";

/** A new database would refuse to archive into the old one's bucket. */
export const task: RunnerTask<{ name: string }> = async ({ stack, input, log }) => {
  const deleted = await deleteBucket(await clusterOf(stack), input.name);
  if (!deleted) log(`SeaweedFS is not running, so it keeps the bucket ${input.name}`);
};
