import type { Check } from "../../model/phase/checks";
import { endpointOf, EXPOSED_LABEL, nodePortServiceOf, type ContractEntry } from "../../model/contract";
import type { Target } from "../../model/phase/endpoint";
import type { KubeObject } from "../../model/phase/kube-object";
import type { Topology } from "../../model/topology/types";

export interface Exposure {
  readonly objects: readonly KubeObject[];
  /** For the phase's gate. */
  readonly checks: readonly Check[];
  /** For the container's port. Its pod then needs the Recreate strategy, and a namespace that allows host ports. */
  readonly hostPort?: number;
  /** For the pod template, never for a selector: they tell the exposure audit that the host port is meant. */
  readonly podLabels: Readonly<Record<string, string>>;
}

function nodePortService(endpoint: ContractEntry, { selector, containerPort }: Target): KubeObject {
  const { id, namespace, protocol } = endpoint;
  const port = endpoint.target?.nodePortService?.port ?? endpoint.port;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: nodePortServiceOf(endpoint), namespace, labels: { [EXPOSED_LABEL]: id } },
    spec: { type: "NodePort", selector, ports: [{ name: protocol, port, targetPort: containerPort }] },
  };
}

// Traffic from outside arrives with a node's address or the client's, which no `from` could name.
function ingressPolicy({ id, namespace }: ContractEntry, { selector, containerPort }: Target): KubeObject {
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: `expose-${id}`, namespace },
    spec: {
      podSelector: { matchLabels: selector },
      policyTypes: ["Ingress"],
      ingress: [{ ports: [{ protocol: "TCP", port: containerPort }] }],
    },
  };
}

/**
 * What makes an endpoint of the contract reachable from outside. With `exposition.mode: none` that is nothing at all,
 * so a phase opens the same port to its clients in the cluster by a policy of its own.
 */
export function exposureOf(topology: Topology, endpointId: string): Exposure {
  const endpoint = endpointOf(topology, endpointId);
  const { target, route, namespace, protocol } = endpoint;
  if (!target || route === "internal") return { objects: [], checks: [], podLabels: {} };

  const hostPort = route === "hostport" ? target.hostPort : undefined;
  const podSelector = Object.entries(target.selector)
    .map((pair) => pair.join("="))
    .join(",");
  const via = hostPort ? { podSelector, hostPort } : { service: nodePortServiceOf(endpoint) };
  return {
    objects: [
      ...(hostPort ? [] : [nodePortService(endpoint, target)]),
      ...(target.unfenced ? [] : [ingressPolicy(endpoint, target)]),
    ],
    checks:
      protocol === "tcp" ? [] : [{ kind: "http", namespace, via, scheme: protocol, path: target.probePath ?? "/" }],
    hostPort,
    podLabels: hostPort ? { [EXPOSED_LABEL]: endpointId } : {},
  };
}
