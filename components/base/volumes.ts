import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import type { LiveClaim } from "../../model/phase/live-objects";
import { sequenceOf } from "../../model/phase/sequence";
import { refuseShrinking, sizedVolumes } from "../../model/phase/sizes";

/** Against the live claims, so that it also holds for one that was grown by hand or came with an adopted cluster. */
export async function refuseShrinkingVolumes(stack: Stack): Promise<void> {
  const volumes = sizedVolumes(stack.topology, sequenceOf(stack.topology));
  if (volumes.length === 0) return;
  refuseShrinking(stack.topology, volumes, await (await clusterOf(stack)).list<LiveClaim>("persistentvolumeclaim"));
}
