import { CONTROL_TIMERS, namesOf } from "../../../model/cluster/hosts";
import { defaultLevelPolicy } from "../../../model/cluster/pod-security";
import { ENFORCER } from "../../../model/cluster/policy-enforcer";
import { clusterShape, sortedNodes } from "../../../model/cluster/shape";
import { siteSettings } from "../../../model/cluster/unmet-settings";
import type { PhaseDefinition } from "../../../model/phase";
import { refOf } from "../../../model/phase/kube-object";
import { controlNodes } from "../../../model/topology/nodes";
import { claim, converge, reset } from "./tasks";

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
  level: "Run",
  tasks: [claim, reset, converge],
  audited: ({ network }) =>
    network.cni === "cilium" ? NETWORK_WORKLOADS.cilium.map((object) => ({ kind: "rollout", object })) : [],
  plan(topology) {
    const hosts = sortedNodes(topology.nodes).map(({ name, address, privateAddress }) => ({
      name,
      address,
      privateAddress,
    }));
    const units = [...CONTROL_TIMERS, ...(topology.network.balancer?.mode === "keepalived" ? ["keepalived"] : [])];
    return {
      perimeter: { nodeCleanup: reset.call() },
      steps: [
        { kind: "tasks", tasks: [{ name: "hosts", ...claim.call({ hosts }) }] },
        { kind: "tasks", tasks: [{ name: "cluster", ...converge.call(clusterShape(topology)) }] },
      ],
      gate: {
        checks: [
          { kind: "nodes-ready", nodes: hosts.map(({ name }) => name) },
          { kind: "pod-network", workloads: NETWORK_WORKLOADS[topology.network.cni] },
          { kind: "dns" },
          { kind: "supply" },
          ...defaultLevelPolicy().map((object) => ({ kind: "exists", object: refOf(object) }) as const),
          { kind: "units-running", nodes: namesOf(sortedNodes(controlNodes(topology))), units },
          ...(siteSettings(topology) ? [{ kind: "settings" } as const] : []),
        ],
        timeoutSeconds: 300,
      },
    };
  },
};
