import { nodePortServiceOf } from "./names";
import type { Auth, Endpoint, Layer, Protocol, Route, Service } from "../phase/endpoint";
import { findService, nodeStates, readyBackends, type Observation } from "./observation";
import type { LivePod, LiveService, ServicePort } from "../phase/live-objects";

/** `undeclared` is an entry that the topology does not ask for and that is not there. */
export type EndpointVerdict = "match" | "drift" | "missing" | "extra" | "undeclared";

/** Where an endpoint answers from outside the cluster. */
export interface NodePortAddress {
  readonly port: number;
  /** The Ready nodes that carry the port, by name. The first one is the link. */
  readonly hosts: readonly string[];
}

interface Judgement {
  readonly verdict: EndpointVerdict;
  readonly detail: string;
  /** Only when a ready pod is behind it. */
  readonly nodeAddress?: NodePortAddress;
}

export interface Finding extends Judgement, Omit<Service, "phase" | "backend" | "layer" | "auth"> {
  /** Absent, like `auth`, for a Service that the contract does not know. */
  readonly layer?: Layer;
  readonly auth?: Auth;
  readonly route: Route;
  /** A ready pod is behind its Service, so it answers in the cluster and through a port forward. */
  readonly served: boolean;
  readonly annotations: Readonly<Record<string, string>>;
}

const BOOKKEEPING = /^(kubectl\.kubernetes\.io|pulumi\.com)\//;

export function isFault({ verdict }: { readonly verdict: EndpointVerdict }): boolean {
  return verdict === "drift" || verdict === "missing";
}

function drift(detail: string): Judgement {
  return { verdict: "drift", detail };
}

function annotationsOf(service: LiveService | undefined): Record<string, string> {
  return Object.fromEntries(
    Object.entries(service?.metadata.annotations ?? {}).filter(([key]) => !BOOKKEEPING.test(key)),
  );
}

function nodePortOn(
  observation: Observation,
  port: number,
  among?: readonly (string | undefined)[],
): NodePortAddress | undefined {
  const hosts = nodeStates(observation).flatMap(({ name, address, ready }) =>
    ready && address && (among?.includes(name) ?? true) ? [address] : [],
  );
  return hosts.length > 0 ? { port, hosts } : undefined;
}

/** A cluster that nestor adopted may have the node port on the endpoint's own Service. */
function nodePortOf(
  endpoint: Endpoint,
  observation: Pick<Observation, "services">,
): { service: LiveService; port: number } | undefined {
  const separate = findService(observation, endpoint.namespace, nodePortServiceOf(endpoint));
  const own = findService(observation, endpoint.namespace, endpoint.service);
  const separatePort = separate?.spec.ports?.find(({ nodePort }) => nodePort)?.nodePort;
  const ownPort = own?.spec.ports?.find(({ port }) => port === endpoint.port)?.nodePort;
  if (separate && separatePort) return { service: separate, port: separatePort };
  return own && ownPort ? { service: own, port: ownPort } : undefined;
}

/** Whether a port of the nodes leads to its pods, and not to the proxy that should stand before them. */
export function bypassesGuard(endpoint: Endpoint, services: readonly LiveService[], pods: readonly LivePod[]): boolean {
  const { guard, namespace, target } = endpoint;
  if (!guard) return false;
  // Another port of its Service may have a node port, which leads to that one's proxy.
  const nodePort = endpoint.route === "hostport" ? undefined : nodePortOf(endpoint, { services });
  const holdsHostPort = ({ metadata, spec, status }: LivePod): boolean =>
    metadata.namespace === namespace &&
    metadata.labels?.app !== guard &&
    status?.phase === "Running" &&
    spec.containers.some(({ ports = [] }) => ports.some(({ hostPort }) => hostPort && hostPort === target?.hostPort));
  return (nodePort !== undefined && nodePort.service.spec.selector?.app !== guard) || pods.some(holdsHostPort);
}

function judgeService(endpoint: Endpoint, service: LiveService, observation: Observation): Judgement {
  const name = `${endpoint.namespace}/${endpoint.service}`;
  if (!service.spec.ports?.some(({ port }) => port === endpoint.port)) {
    return drift(`The Service ${name} has no port ${endpoint.port}.`);
  }
  const backends = readyBackends(observation, service);
  if (backends.length === 0) return drift(`No ready pod is behind the Service ${name}.`);
  const detail = `${backends.length} ready ${backends.length === 1 ? "pod" : "pods"}.`;
  if (endpoint.route === "internal") return { verdict: "match", detail };

  let nodeAddress: NodePortAddress | undefined;
  if (endpoint.route === "hostport" && endpoint.target?.hostPort) {
    nodeAddress = nodePortOn(observation, endpoint.target.hostPort, backends);
  } else {
    const exposure = `${endpoint.namespace}/${nodePortServiceOf(endpoint)}`;
    const found = nodePortOf(endpoint, observation);
    if (!found) return drift(`It runs, but has no node port: the Service ${exposure} is gone or is not a NodePort.`);
    const [{ selector, externalTrafficPolicy }, serving] = [
      found.service.spec,
      readyBackends(observation, found.service),
    ];
    if (serving.length === 0) return drift(`It runs, but the Service ${exposure} selects no ready pod.`);
    nodeAddress = nodePortOn(observation, found.port, externalTrafficPolicy === "Local" ? serving : undefined);
    if (endpoint.guard && selector?.app !== endpoint.guard)
      return {
        ...drift(`Its node port is open to everyone until the phase ${endpoint.phase} is applied.`),
        nodeAddress,
      };
  }
  return nodeAddress ? { verdict: "match", detail, nodeAddress } : drift("No Ready node carries its port.");
}

function judge(endpoint: Endpoint, observation: Observation): Judgement {
  const { namespace, phase, declared } = endpoint;
  const service = findService(observation, namespace, endpoint.service);
  if (!service) {
    return declared
      ? { verdict: "missing", detail: `There is no Service ${namespace}/${endpoint.service}.` }
      : { verdict: "undeclared", detail: `The topology does not declare ${phase}.` };
  }
  const judgement = judgeService(endpoint, service, observation);
  if (declared) return judgement;
  return { ...judgement, verdict: "extra", detail: `The topology does not declare ${phase}. ${judgement.detail}` };
}

function findingOf(endpoint: Endpoint, observation: Observation): Finding {
  const { id, title, purpose, layer, auth, namespace, service, port, protocol, route } = endpoint;
  const live = findService(observation, namespace, service);
  const served =
    live?.spec.ports?.some((it) => it.port === port) === true && readyBackends(observation, live).length > 0;
  const annotations = {
    ...annotationsOf(live),
    ...annotationsOf(findService(observation, namespace, nodePortServiceOf(endpoint))),
  };
  const facts = { id, title, purpose, layer, auth, namespace, service, port, protocol, route };
  return { ...facts, served, annotations, ...judge(endpoint, observation) };
}

function guessProtocol({ appProtocol, name, port }: ServicePort): Protocol {
  const hint = appProtocol ?? name ?? "";
  if (hint.startsWith("https") || port === 443 || port === 8443) return "https";
  return hint.startsWith("http") || port === 80 || port === 8080 ? "http" : "tcp";
}

function foreignOf(service: LiveService, observation: Observation): Finding {
  const { name, namespace = "" } = service.metadata;
  const port = service.spec.ports?.[0] ?? { port: 0 };
  const annotations = annotationsOf(service);
  const served = readyBackends(observation, service).length > 0;
  return {
    id: `${namespace}/${name}`,
    title: name,
    purpose: annotations["kubernetes.io/description"] ?? annotations.description ?? `In the namespace ${namespace}`,
    namespace,
    service: name,
    port: port.port,
    protocol: guessProtocol(port),
    route: "nodeport",
    served,
    annotations,
    verdict: "extra",
    detail: `A ${service.spec.type} Service that the contract does not expose.${served ? "" : " No ready pod is behind it."}`,
    nodeAddress: served && port.nodePort ? nodePortOn(observation, port.nodePort) : undefined,
  };
}

/** One finding for each endpoint, in their order, then one for each other Service that is open to the outside. */
export function judgeEndpoints(endpoints: readonly Endpoint[], observation: Observation): Finding[] {
  const expected = endpoints
    .filter(({ route, namespace, service }) => route === "nodeport" && findService(observation, namespace, service))
    .map((endpoint) => nodePortOf(endpoint, observation)?.service);
  const foreign = observation.services.filter(
    (service) => ["NodePort", "LoadBalancer"].includes(service.spec.type ?? "") && !expected.includes(service),
  );
  return [
    ...endpoints.map((endpoint) => findingOf(endpoint, observation)),
    ...foreign.map((service) => foreignOf(service, observation)),
  ];
}
