import { CILIUM_VERSION } from "../model/membership-network";
import type { PhaseDefinition } from "../model/phase";
import type { Topology, TopologyNode } from "../model/topology/types";

/** So that reordering the file runs nothing again. */
function sorted(nodes: readonly TopologyNode[]): TopologyNode[] {
  return nodes.toSorted((a, b) => (a.name < b.name ? -1 : 1));
}

/** The task reads the topology itself. This only says when it has to run again. */
function clusterShape({ nodes, retiredNodes, kubernetesVersion, supply, network }: Topology): object {
  return {
    nodes: sorted(nodes).map(({ name, roles }) => ({ name, control: roles.includes("control") })),
    retired: sorted(retiredNodes).map(({ name }) => name),
    kubernetesVersion,
    supply,
    network,
    cilium: network.cni === "cilium" ? CILIUM_VERSION : undefined,
  };
}

export const phase: PhaseDefinition = {
  name: "bootstrap",
  plan(topology) {
    const hosts = sorted(topology.nodes).map(({ name, address }) => ({ name, address }));
    return {
      perimeter: { nodeCleanup: { run: "reset-cluster" } },
      steps: [
        { kind: "tasks", tasks: [{ name: "hosts", run: "claim-hosts", input: { hosts } }] },
        { kind: "tasks", tasks: [{ name: "cluster", run: "converge-cluster", input: clusterShape(topology) }] },
      ],
      gate: {
        checks: [{ kind: "nodes-ready", nodes: hosts.map(({ name }) => name) }, { kind: "dns" }],
        timeoutSeconds: 300,
      },
    };
  },
};
