// BuildKit pulls by itself, so it is told what containerd is told: the site's mirrors, proxy, CA and logins.
import { registryRoutes } from "../../../model/cluster/package-sources/registries";
import { REGISTRY } from "../../../model/phase/recipes";
import type { Site, Topology } from "../../../model/topology/types";
import { fixedServiceAddress } from "../../../model/topology/addresses";
import { image } from "../../../model/upstream/images";
import type { Mount, PodSpec, Workload } from "../../bricks/workload";

export const SETTINGS_FOLDER = "/home/user/.config/buildkit";

/** BuildKit has no name for every registry, so a mirror of all stands for these. */
const PUBLIC_REGISTRIES = ["docker.io", "ghcr.io", "quay.io", "registry.k8s.io"];

export function builderSettings(site: Site): Record<string, string> {
  const routes = registryRoutes(site);
  const names = new Set([...PUBLIC_REGISTRIES, ...Object.keys(site.registries)]);
  const mirrors = [...names].flatMap((name) => {
    const route = routes.find((one) => one.name === name) ?? (site.mirror ? routes.at(-1) : undefined);
    // It adds /v2 before a mirror's path.
    const places = route?.mirrors.map((url) => url.replace(/^\w+:\/\//, "").replace(/\/v2(?=\/|$)/, ""));
    return places ? `[registry."${name}"]\n  mirrors = ${JSON.stringify(places)}\n` : [];
  });
  const inClear = routes.flatMap((route) => route.mirrors).filter((url) => url.startsWith("http:"));
  const plain = [...new Set([REGISTRY.host, REGISTRY.alias, ...inClear.map((url) => new URL(url).host)])];
  return { "buildkitd.toml": [...plain.map((host) => `[registry."${host}"]\n  http = true\n`), ...mirrors].join("") };
}

/** The shared daemon of the `buildkit` phase. */
export const BUILDKITD = { namespace: "buildkit", name: "buildkitd", port: 1234 } as const;

/**
 * Lets a pod push to the registry under the names that the nodes pull from. It has none of its node's search domains,
 * under which a site may have a host called `registry`.
 */
export function asRegistryWriter(topology: Topology): Partial<PodSpec> {
  const searches = [`${REGISTRY.namespace}.svc.cluster.local`, "svc.cluster.local"];
  const options = [{ name: "ndots", value: "2" }];
  const service = `${REGISTRY.service}.${REGISTRY.namespace}`;
  const hostnames = [REGISTRY.service, service, `${service}.svc`, `${service}.svc.cluster.local`];
  return {
    dnsPolicy: "None",
    dnsConfig: { nameservers: [fixedServiceAddress(topology.network.serviceCidr, "dns")], searches, options },
    hostAliases: [{ ip: fixedServiceAddress(topology.network.serviceCidr, "registry-push"), hostnames }],
  };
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
    pod: asRegistryWriter(topology),
  };
}
