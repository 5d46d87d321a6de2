import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { readTakeOver } from "../../adapters/stack/take-over";
import { keepsSize } from "../../model/cluster/take-over";
import type { LiveClaim } from "../../model/phase/live-objects";
import { sequenceOf } from "../../model/phase/sequence";
import { refuseShrinking, sizedVolumes, sizeOf } from "../../model/phase/sizes";

/** Against the live claims, so that it also holds for one that was grown by hand. */
export async function refuseShrinkingVolumes(stack: Stack): Promise<void> {
  const [{ topology }, takeOver] = [stack, readTakeOver(stack)];
  const volumes = sizedVolumes(topology, sequenceOf(topology)).filter(
    (sizing) => !keepsSize(takeOver, sizing.claims?.(topology) ?? "", sizeOf(topology, sizing).storage),
  );
  if (volumes.length === 0) return;
  refuseShrinking(topology, volumes, await (await clusterOf(stack)).list<LiveClaim>("persistentvolumeclaim"));
}
