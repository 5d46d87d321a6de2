import type { Topology, TopologyNode } from "./types";

type Members = Pick<Topology, "nodes">;

/** In file order. */
export function controlNodes({ nodes }: Members): TopologyNode[] {
  return nodes.filter(({ roles }) => roles.includes("control"));
}

/** The nodes that join as workers: all but the control nodes, which run workloads too. */
export function workerNodes({ nodes }: Members): TopologyNode[] {
  return nodes.filter(({ roles }) => !roles.includes("control"));
}

/** Those with the role `storage`, or all if none has it. */
export function storageNodes({ nodes }: Members): TopologyNode[] {
  const declared = nodes.filter(({ roles }) => roles.includes("storage"));
  return declared.length > 0 ? declared : [...nodes];
}
