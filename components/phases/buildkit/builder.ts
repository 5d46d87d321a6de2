import ipaddr from "ipaddr.js";
import { REGISTRY } from "../../../model/phase/recipes";
import { image } from "../../../model/upstream/images";
import type { Topology } from "../../../model/topology/types";
import type { Mount, PodSpec, Workload } from "../../bricks/workload";
import { SETTINGS_FOLDER } from "./settings";

/** The shared daemon of the `buildkit` phase. */
export const BUILDKITD = { namespace: "buildkit", name: "buildkitd", port: 1234 } as const;

/** kubeadm gives the cluster's DNS the tenth address of the service range. */
function clusterDns({ network }: Topology): string {
  const bytes = ipaddr.IPv4.networkAddressFromCIDR(network.serviceCidr).toByteArray();
  return [...bytes.slice(0, 3), (bytes[3] ?? 0) + 10].join(".");
}

/**
 * Lets a pod of any namespace call the registry by the name that the nodes use. It has none of its node's search
 * domains, under which a site may have a host called `registry`.
 */
export function registrySearch(topology: Topology): Partial<PodSpec> {
  const searches = [`${REGISTRY.namespace}.svc.cluster.local`, "svc.cluster.local"];
  const options = [{ name: "ndots", value: "2" }];
  return { dnsPolicy: "None", dnsConfig: { nameservers: [clusterDns(topology)], searches, options } };
}

/**
 * Rootless BuildKit in a pod, which installs nothing on its node. `settings` holds the files of `builderSettings`.
 * It makes user namespaces through a setuid helper, so it can't be locked down and its namespace must be privileged.
 */
export function rootlessBuilder(topology: Topology, settings?: Mount["from"]): Omit<Workload, "namespace" | "name"> {
  return {
    image: image(topology, "buildkit"),
    uid: 1000,
    mounts: {
      state: { path: "/home/user/.local/share/buildkit" },
      settings: { path: SETTINGS_FOLDER, from: settings },
    },
    resources: { cpu: "100m", memory: "256Mi", memoryLimit: "6Gi" },
    container: { securityContext: { seccompProfile: { type: "Unconfined" }, appArmorProfile: { type: "Unconfined" } } },
    pod: registrySearch(topology),
  };
}
