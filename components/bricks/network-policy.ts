import type { types } from "@pulumi/kubernetes";
import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Step } from "../../model/phase";
import type { Flow, Pods } from "../../model/phase/endpoint";
import type { KubeObject } from "../../model/phase/kube-object";
import type { Topology } from "../../model/topology/types";
import { defineTask } from "../runner/task";
import { flowsOf } from "./flows";
import { manifest, namespaceOf, type PodSecurity } from "./manifests";

type Peer = types.input.networking.v1.NetworkPolicyPeer;
type Ports = Pick<types.input.networking.v1.NetworkPolicyEgressRule, "ports">;

const DENIAL = "default-deny";
const OPENING = "nestor-taking-over";
const POLICY = "networkpolicy.networking.k8s.io";

function selectorOf({ labels }: Pods): types.input.meta.v1.LabelSelector {
  return labels ? { matchLabels: labels } : {};
}

function peerOf(pods: Pods): Peer {
  return {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": pods.namespace } },
    ...(pods.labels && { podSelector: selectorOf(pods) }),
  };
}

function tcp(ports: readonly number[] | undefined): Ports {
  return ports ? { ports: [...new Set(ports)].map((port) => ({ protocol: "TCP", port })) } : {};
}

function egressRule({ network }: Topology, { to, ports }: Flow): types.input.networking.v1.NetworkPolicyEgressRule {
  // Under Cilium no address block matches a node, so the API server is reached by a rule with no destination.
  // Policies see its real port, not the 443 of its Service: opening that would open the internet too.
  if (to === "api-server") return tcp([6443, network.controlPlanePort]);
  if (to === "anywhere") return tcp(ports);
  const internet = { ipBlock: { cidr: "0.0.0.0/0", except: [network.podCidr, network.serviceCidr] } };
  return { to: [to === "internet" ? internet : peerOf(to)], ...tcp(ports) };
}

/** The sides of a flow that lie in one namespace: `<flow>-egress` and `<flow>-ingress`. */
function sidesOf(topology: Topology, flow: Flow, namespace: string): KubeObject[] {
  const { name, from, to, ports } = flow;
  const senders = from === "anywhere" ? [] : from.filter((pods) => pods.namespace === namespace);
  const sides = senders.map((sender, index) =>
    manifest(
      "NetworkPolicy",
      { namespace, name: `${name}-egress${index > 0 ? `-${index + 1}` : ""}` },
      { spec: { podSelector: selectorOf(sender), policyTypes: ["Egress"], egress: [egressRule(topology, flow)] } },
    ),
  );
  // An ingress rule with no sender would let everyone in.
  if (from.length === 0 || typeof to === "string" || to.namespace !== namespace) return sides;
  const rule = { ...(from !== "anywhere" && { from: from.map(peerOf) }), ...tcp(ports) };
  const spec = { podSelector: selectorOf(to), policyTypes: ["Ingress"], ingress: [rule] };
  return [...sides, manifest("NetworkPolicy", { namespace, name: `${name}-ingress` }, { spec })];
}

/** Denies all traffic of a namespace but DNS and its side of each flow. The phase that owns the namespace emits these. */
export function networkPoliciesOf(topology: Topology, namespace: string): KubeObject[] {
  const dns = {
    to: [peerOf({ namespace: "kube-system" })],
    ports: ["UDP", "TCP"].map((protocol) => ({ protocol, port: 53 })),
  };
  return [
    manifest(
      "NetworkPolicy",
      { namespace, name: DENIAL },
      { spec: { podSelector: {}, policyTypes: ["Ingress", "Egress"], egress: [dns] } },
    ),
    ...flowsOf(topology, namespace).flatMap((flow) => sidesOf(topology, flow, namespace)),
  ];
}

/** A namespace with its Pod Security level and its network policies. */
export function closedNamespace(topology: Topology, name: string, enforce?: PodSecurity): KubeObject[] {
  return [namespaceOf(name, enforce), ...networkPoliciesOf(topology, name)];
}

/** It allows what a namespace with no policy allows already. */
export const keepOpen = defineTask("keep-namespaces-open", z.array(z.string()), async ({ stack, input }) => {
  const client = await clusterOf(stack);
  const spec = { podSelector: {}, policyTypes: ["Ingress", "Egress"], ingress: [{}], egress: [{}] };
  for (const namespace of input) {
    const exists = await client.get({ resource: "namespace", name: namespace });
    if (exists && (await client.list(POLICY, { namespace })).length === 0)
      await client.create(manifest("NetworkPolicy", { namespace, name: OPENING }, { spec }));
  }
});

export const close = defineTask("close-namespaces", z.array(z.string()), async ({ stack, input }) => {
  const client = await clusterOf(stack);
  for (const namespace of input) await client.delete({ resource: POLICY, namespace, name: OPENING });
});

/**
 * For namespaces that already run pods. A policy shuts the pods that it selects to all that it does not allow, so in
 * whichever order they came, the first would cut what the last allows. A reverted plan has these tasks already.
 */
export function closedAtOnce(steps: readonly Step[]): Step[] {
  return steps.flatMap((step) => {
    if (step.kind === "tasks" && step.tasks.some(({ run }) => [keepOpen.name, close.name].includes(run))) return [];
    const namespaces = (step.kind === "objects" ? step.objects : [])
      .filter(({ kind, metadata }) => kind === "NetworkPolicy" && metadata.name === DENIAL)
      .flatMap(({ metadata }) => metadata.namespace ?? []);
    const around = (task: typeof keepOpen): Step => ({
      kind: "tasks",
      tasks: [{ name: `${task.name}/${namespaces[0]}`, ...task.call(namespaces), once: true }],
    });
    return namespaces.length > 0 ? [around(keepOpen), step, around(close)] : step;
  });
}
