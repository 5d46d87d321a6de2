import { NestorError } from "../../model/common/errors";
import type { Flow, Pods } from "../../model/phase/endpoint";
import { REGISTRY, REGISTRY_PORTS } from "../../model/phase/recipes";
import { allPhases } from "../../model/phase/registry";
import { OWN_MIRROR_PORTS } from "../../model/topology/addresses";
import { s3StoreOf } from "../../model/topology/storage";
import type { Topology } from "../../model/topology/types";
import { MONITORING_NAMESPACE } from "./monitors";

export function pods(namespace: string, labels?: Pods["labels"]): Pods {
  return { namespace, labels };
}

export function named(namespace: string, name: string): Pods {
  return pods(namespace, { "app.kubernetes.io/name": name });
}

/** `from` may name whole namespaces. */
export function flow(
  name: string,
  from: "anywhere" | readonly (string | Pods)[],
  to: Flow["to"],
  ...ports: number[]
): Flow {
  const senders = from === "anywhere" ? from : from.map((one) => (typeof one === "string" ? pods(one) : one));
  return { name, from: senders, to, ports: ports.length ? ports : undefined };
}

export const within = (namespace: string): Flow => flow(`within-${namespace}`, [namespace], pods(namespace));
export const toApiServer = (...from: string[]): Flow => flow("api-server", from, "api-server");
export const toRegistry = (...from: string[]): Flow =>
  flow("registry", from, pods(REGISTRY.namespace), REGISTRY_PORTS.pull);
const pushesImages = (...from: string[]): Flow =>
  flow("image-pushes", from, pods(REGISTRY.namespace), REGISTRY_PORTS.push);
export const toDatabase = (...from: string[]): Flow => flow("postgres", from, pods("postgres"), 5432);

export function toS3(topology: Topology, ...from: string[]): Flow {
  const { namespace, podLabels, podPort } = s3StoreOf(topology);
  return flow("s3", from, pods(namespace, podLabels), podPort);
}

export const scraped = (name: string, to: Pods, port: number): Flow =>
  flow(`scrape-${name}`, [named(MONITORING_NAMESPACE, "prometheus")], to, port);

/** Besides the web's, those of the site's proxy and mirrors. */
function downloadPorts({ site, driver }: Topology): number[] {
  const urls = [site.proxy, site.mirror, ...Object.values(site.registries).map(({ mirror }) => mirror)];
  const ports = urls.flatMap((url) => Number(url && new URL(url).port) || []);
  return [80, 443, ...ports, ...(OWN_MIRROR_PORTS[driver] ?? [])];
}

export function ofBuilder(topology: Topology, namespace: string): Flow[] {
  return [
    toRegistry(namespace),
    pushesImages(namespace),
    flow("build-downloads", [namespace], "internet", ...downloadPorts(topology)),
  ];
}

function joined(flows: readonly Flow[]): Flow {
  const [first] = flows as [Flow];
  const rest = ({ from, to, ports }: Flow): string => JSON.stringify([from === "anywhere", to, ports]);
  if (flows.some((other) => rest(other) !== rest(first))) {
    throw new NestorError(`Two flows called ${first.name} differ in more than their senders. Rename yours.`);
  }
  return first.from === "anywhere" ? first : { ...first, from: flows.flatMap(({ from }) => from as readonly Pods[]) };
}

/**
 * Every connection that the phases allow, mounted or not, but for DNS and for the UIs, which their exposure opens.
 * With `namespace`, those that start or end there. Their order is part of a phase's digest.
 */
export function flowsOf(topology: Topology, namespace?: string): Flow[] {
  const all = [
    ...allPhases().flatMap(({ flows }) => flows?.(topology) ?? []),
    ...allPhases().flatMap(({ name, builds }) => (builds ? ofBuilder(topology, `${name}-builds`) : [])),
    toDatabase(...topology.applications.databaseClients),
    pushesImages(...topology.applications.imageBuilders),
  ];
  const names = all
    .filter(({ from, to }) => !namespace || [from, to].flat().some((end) => (end as Pods).namespace === namespace))
    .sort((one, other) => +(one.to === "internet") - +(other.to === "internet"))
    .map(({ name }) => name);
  return [...new Set(names)].map((name) => joined(all.filter((other) => other.name === name)));
}
