import { clusterOf } from "../../../adapters/credentials";
import { createBucket } from "../../../adapters/seaweedfs";
import type { RunnerTask } from "../task";

export const task: RunnerTask<{ name: string }> = async ({ stack, input }) =>
  createBucket(await clusterOf(stack), input.name);
