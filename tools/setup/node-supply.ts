// All that set-up makes for sandbox nodes.
import path from "node:path";
import { ensureBundle } from "../../adapters/node-bundle";
import { packageRoot } from "../../adapters/project";
import type { Progress } from "../../adapters/toolchain";
import { allFinished } from "../../adapters/toolchain/cache";
import { goProgram, type GoProgram } from "../../adapters/toolchain/go";
import { readTopologyFile } from "../../adapters/topology-file";
import { plansOf } from "../../components/catalogue";
import { imagesOf } from "../../model/plan-contents";

const CILIUM_PROGRAMS: readonly GoProgram[] = [
  "cilium-agent",
  "cilium-operator",
  "cilium-dbg",
  "cilium-health",
  "cilium-health-responder",
  "cilium-cni",
  "cilium-mount",
  "cilium-sysctlfix",
  "hubble-relay",
];

/** What the example sandbox mounts, but for the phases in `leftOut`. */
export async function supplySandbox(progress: Progress, leftOut: readonly string[] = []): Promise<void> {
  const { topology } = readTopologyFile(path.join(packageRoot, "topologies", "sandbox.example.yaml"));
  const images = [...plansOf(topology)].flatMap(([phase, plan]) => (leftOut.includes(phase) ? [] : imagesOf(plan)));
  await ensureBundle({ kubernetesVersions: [topology.kubernetesVersion], images, progress });
}

export async function supplyCilium(progress: Progress): Promise<void> {
  await allFinished(CILIUM_PROGRAMS.map((program) => goProgram(program, progress)));
}

export async function supplyBricks(progress: Progress): Promise<void> {
  await ensureBundle({ kubernetesVersions: [], images: "all", progress });
}
