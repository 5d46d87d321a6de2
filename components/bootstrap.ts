import { namesOf } from "../model/cluster/hosts";
import { ENFORCER } from "../model/cluster/policy-enforcer";
import { clusterShape, sortedNodes } from "../model/cluster/shape";
import type { PhaseDefinition } from "../model/phase";
import { controlNodes } from "../model/topology/nodes";

const namespace = "kube-system";
const NETWORK_WORKLOADS = {
  bridge: [{ resource: "daemonset.apps", namespace, name: ENFORCER }],
  cilium: [
    { resource: "daemonset.apps", namespace, name: "cilium" },
    { resource: "deployment.apps", namespace, name: "cilium-operator" },
  ],
};

export const phase: PhaseDefinition = {
  name: "bootstrap",
  plan(topology) {
    const hosts = sortedNodes(topology.nodes).map(({ name, address, privateAddress }) => ({
      name,
      address,
      privateAddress,
    }));
    const units = ["etcd-snapshot.timer", ...(topology.network.balancer?.mode === "keepalived" ? ["keepalived"] : [])];
    return {
      perimeter: { nodeCleanup: { run: "reset-cluster" } },
      steps: [
        { kind: "tasks", tasks: [{ name: "hosts", run: "claim-hosts", input: { hosts } }] },
        { kind: "tasks", tasks: [{ name: "cluster", run: "converge-cluster", input: clusterShape(topology) }] },
      ],
      gate: {
        checks: [
          { kind: "nodes-ready", nodes: hosts.map(({ name }) => name) },
          { kind: "pod-network", workloads: NETWORK_WORKLOADS[topology.network.cni] },
          { kind: "dns" },
          { kind: "supply" },
          { kind: "units-running", nodes: namesOf(controlNodes(topology)), units },
        ],
        timeoutSeconds: 300,
      },
    };
  },
};
