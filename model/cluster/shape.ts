import { digestOf } from "../common/digest";
import { isPublic } from "../topology/addresses";
import { siteSettings } from "./unmet-settings";
import type { Topology, TopologyNode } from "../topology/types";

/** Raise it when what `bootstrap` keeps on the nodes changes, so that a mounted cluster is converged again. */
const NODES_REVISION = 2;

/** So that reordering the file runs nothing again. */
export function sortedNodes(nodes: readonly TopologyNode[]): TopologyNode[] {
  return nodes.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** All of a topology that can make `bootstrap` change the cluster. */
export function clusterShape(topology: Topology): object {
  const { nodes, retiredNodes, kubernetesVersion, supply, network, site } = topology;
  const settings = siteSettings(topology);
  return {
    revision: NODES_REVISION,
    nodes: sortedNodes(nodes).map(({ name, roles }) => ({ name, control: roles.includes("control") })),
    retired: sortedNodes(retiredNodes).map(({ name }) => name),
    kubernetesVersion,
    supply,
    network,
    ciliumValues: topology.chartValues.cilium && digestOf(topology.chartValues.cilium),
    site,
    hasPortsOnVip: (isPublic(network.balancer?.vip ?? "") && topology.allowFrom !== undefined) || undefined,
    settings: settings && digestOf(settings),
  };
}
