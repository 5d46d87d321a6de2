import { layersOn } from "../../model/topology/graph";
import type { Backend, Topology } from "../../model/topology/types";
import { topologyOf } from "./topology";

/** A topology that declares every layer of its backend. */
export function wholePlatform(backend: Backend, file: Record<string, unknown> = {}): Topology {
  const layers = layersOn(backend);
  const disks = backend === "ceph" ? { disks: ["vdb"] } : {};
  const nodes = ["node1", "node2", "node3"].map((name, index) => ({
    name,
    roles: index === 0 ? ["control", "worker"] : ["worker"],
    ...disks,
  }));
  return topologyOf({ storage: { backend }, layers, nodes, ...file });
}

const UNUSUAL = {
  target_kind: "prod",
  exposition: { mode: "hostport" },
  gitea: { ns: "forge", argocd_ns: "delivery" },
};

export const VARIANTS = (["local-path", "ceph"] as const).flatMap((backend): [string, Topology][] => [
  [`${backend}, as a bench`, wholePlatform(backend)],
  [`${backend}, as prod with host ports and other namespaces`, wholePlatform(backend, UNUSUAL)],
]);

/** Where a build runs, with no proxy, mirror or login. */
export const PLAIN_SITE = {
  architecture: "amd64",
  site: { noProxy: [], apt: {}, registries: {} },
  noProxy: [],
  authority: "",
  logins: [],
} as const;
