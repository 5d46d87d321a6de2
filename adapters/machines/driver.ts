import { networkImages } from "../../model/upstream/images/cluster";
import type { Stack } from "../stack";
import { ENGINE_TOOLS, ensureTools, SSH_PACKAGES, type Progress, type ToolName } from "../toolchain";
import { installSystemPackages } from "../toolchain/apt";
import { allFinished } from "../toolchain/cache";
import type { Driver } from "./types";

/** All that mounting this stack needs, and no more. `images` are those that its plans name. */
export async function ensureToolsFor(stack: Stack, images: readonly string[], progress: Progress): Promise<void> {
  const { topology, root } = stack;
  await installSystemPackages(SSH_PACKAGES, progress);
  const names: ToolName[] = [...ENGINE_TOOLS, "ansible", "helm"];
  if (topology.driver === "lima") names.push("lima");
  if (topology.driver !== "sandbox") return ensureTools(names, { root, progress });

  const [{ ensureSandboxImage }, { requireSandboxHost }] = await Promise.all([
    import("./sandbox/node-image"),
    import("./sandbox/prerequisites"),
  ]);
  // A machine that cannot hold a sandbox should hear so before the long builds.
  await requireSandboxHost(progress);
  const needs = {
    versions: [topology.kubernetesVersion],
    images: [...networkImages(topology.network.cni, topology.ciliumVersion), ...images],
  };
  await allFinished([ensureTools(names, { root, progress }), ensureSandboxImage(needs, progress)]);
}

export async function driverOf({ topology }: Stack): Promise<Driver> {
  switch (topology.driver) {
    case "lima":
      return (await import("./lima/driver")).limaDriver;
    case "sandbox":
      return (await import("./sandbox/driver")).sandboxDriver;
    case "existing":
      return (await import("./existing")).existingDriver;
  }
}
