import type { Check } from "../../model/phase/checks";
import { endpointOf, EXPOSED_LABEL, nodePortServiceOf, type ContractEntry } from "../../model/contract";
import { hasProxy, hasProxyLogin } from "../../model/contract/proxy";
import type { Target } from "../../model/phase/endpoint";
import type { KubeObject } from "../../model/phase/kube-object";
import type { Topology } from "../../model/topology/types";
import type { PodSecurity } from "./manifests";
import { proxyOf, type Backend } from "./proxy";

export interface Exposure {
  readonly objects: readonly KubeObject[];
  /** For the phase's gate. */
  readonly checks: readonly Check[];
  /** For the container's port. Its pod then needs the Recreate strategy. */
  readonly hostPort?: number;
  /** For the pod template, never for a selector: they tell the exposure audit that the host port is meant. */
  readonly podLabels: Readonly<Record<string, string>>;
  /** What its namespace must allow, since the pod or its proxy may have a host port. */
  readonly podSecurity: PodSecurity;
}

function nodePortService(topology: Topology, endpoint: ContractEntry, { selector, targetPort }: Backend): KubeObject {
  const { id, namespace, protocol } = endpoint;
  const port = endpoint.target?.nodePortService?.port ?? endpoint.port;
  return {
    apiVersion: "v1",
    kind: "Service",
    metadata: { name: nodePortServiceOf(endpoint), namespace, labels: { [EXPOSED_LABEL]: id } },
    spec: {
      type: "NodePort",
      selector,
      ports: [{ name: protocol, port, targetPort }],
      // Or the proxy would see a node's address in the place of the client's.
      ...((topology.allowFrom || (protocol === "tcp" && hasProxyLogin(endpoint))) && {
        externalTrafficPolicy: "Local",
      }),
    },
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
 * so a phase opens the same port to its clients in the cluster by a policy of its own. `pods` stand for the target's.
 */
export function exposureOf(topology: Topology, endpointId: string, pods?: Backend): Exposure {
  const endpoint = endpointOf(topology, endpointId);
  const { target, route, namespace, protocol } = endpoint;
  if (!target || route === "internal") return { objects: [], checks: [], podLabels: {}, podSecurity: "baseline" };

  const hostPort = route === "hostport" ? target.hostPort : undefined;
  const backend = pods ?? { selector: target.selector, targetPort: target.containerPort };
  const proxy = hasProxy(topology, endpoint)
    ? proxyOf(topology, endpoint, target, { ...backend, hostPort })
    : undefined;
  const podSelector = Object.entries((proxy ?? backend).selector)
    .map((pair) => pair.join("="))
    .join(",");
  const via = hostPort ? { podSelector, hostPort } : { service: nodePortServiceOf(endpoint) };
  const path = proxy?.probePath ?? target.probePath ?? "/";
  return {
    objects: [
      ...(hostPort ? [] : [nodePortService(topology, endpoint, proxy ?? backend)]),
      ...(target.unfenced ? [] : [ingressPolicy(endpoint, target)]),
      ...(proxy?.objects ?? []),
    ],
    checks: [
      ...(proxy ? [proxy.check] : []),
      ...(protocol === "tcp" ? [] : [{ kind: "http", namespace, via, scheme: protocol, path } as const]),
    ],
    hostPort: proxy ? undefined : hostPort,
    podLabels: hostPort && !proxy ? { [EXPOSED_LABEL]: endpointId } : {},
    podSecurity: hostPort ? "privileged" : "baseline",
  };
}
