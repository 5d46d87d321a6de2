// All that set-up makes for sandbox nodes.
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { ensureSandboxSupplies } from "../../adapters/machines/sandbox/supplies";
import type { Progress } from "../../adapters/toolchain";
import { readTopologyFile } from "../../adapters/stack/topology-file";
import { plansOf } from "../../components/catalogue";
import { networkImages } from "../../model/upstream/images/cluster";
import { imagesOf } from "../../model/phase/plan-contents";

/** What the example sandbox mounts, but for the phases in `leftOut`. */
export async function supplySandbox(progress: Progress, leftOut: readonly string[] = []): Promise<void> {
  const { topology } = readTopologyFile(path.join(packageRoot, "topologies", "sandbox.example.yaml"));
  const images = [...plansOf(topology)].flatMap(([phase, plan]) => (leftOut.includes(phase) ? [] : imagesOf(plan)));
  const versions = [topology.kubernetesVersion];
  await ensureSandboxSupplies({ versions, images: [...networkImages(topology.network.cni), ...images] }, progress);
}
