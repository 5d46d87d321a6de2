import { REGISTRY } from "../../../model/phase/recipes";
import { image } from "../../../model/upstream/images";
import type { Topology } from "../../../model/topology/types";
import type { Workload } from "../../bricks/workload";

/** The shared daemon of the `buildkit` phase. */
export const BUILDKITD = { namespace: "buildkit", name: "buildkitd", port: 1234 } as const;

export const BUILDER_SETTINGS = { "buildkitd.toml": `[registry."${REGISTRY.host}"]\n  http = true\n` };

/** Lets a pod of any namespace call the registry by the name that the nodes use. */
export const REGISTRY_SEARCH = { dnsConfig: { searches: [`${REGISTRY.namespace}.svc.cluster.local`] } };

/**
 * Rootless BuildKit in a pod, which installs nothing on its node. `settings` names a ConfigMap of BUILDER_SETTINGS.
 * It makes user namespaces through a setuid helper, so it can't be locked down and its namespace must be privileged.
 */
export function rootlessBuilder(topology: Topology, settings: string): Omit<Workload, "namespace" | "name"> {
  return {
    image: image(topology, "buildkit"),
    uid: 1000,
    mounts: {
      state: { path: "/home/user/.local/share/buildkit" },
      settings: { path: "/home/user/.config/buildkit", from: { configMap: { name: settings } } },
    },
    resources: { cpu: "100m", memory: "256Mi", memoryLimit: "6Gi" },
    container: { securityContext: { seccompProfile: { type: "Unconfined" }, appArmorProfile: { type: "Unconfined" } } },
    pod: REGISTRY_SEARCH,
  };
}
