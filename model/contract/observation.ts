import type { LiveNode, LiveService, LiveSlice } from "../phase/live-objects";
import { internalAddressOf } from "./names";

/** All that a verdict rests on. */
export interface Observation {
  readonly services: readonly LiveService[];
  readonly slices: readonly LiveSlice[];
  readonly nodes: readonly LiveNode[];
}

export interface NodeReadiness {
  readonly name: string;
  readonly address?: string;
  readonly ready: boolean;
}

/** Reads the three lists at once. One that fails fails all: half an observation would pass for drift. */
export async function observe(getJson: (apiPath: string) => Promise<string>): Promise<Observation> {
  const list = async <T>(apiPath: string): Promise<T[]> => (JSON.parse(await getJson(apiPath)) as { items: T[] }).items;
  const [services, slices, nodes] = await Promise.all([
    list<LiveService>("/api/v1/services"),
    list<LiveSlice>("/apis/discovery.k8s.io/v1/endpointslices"),
    list<LiveNode>("/api/v1/nodes"),
  ]);
  return { services, slices, nodes };
}

/** Sorted by name. */
export function nodeStates({ nodes }: Pick<Observation, "nodes">): NodeReadiness[] {
  return nodes
    .map(({ metadata, status }) => ({
      name: metadata.name,
      address: internalAddressOf({ status }),
      ready: status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false,
    }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
}

export function findService(
  { services }: Pick<Observation, "services">,
  namespace: string,
  name: string,
): LiveService | undefined {
  return services.find(({ metadata }) => metadata.namespace === namespace && metadata.name === name);
}

/** The node of each ready pod behind a Service. A slice lags behind a lost node, so pods on one do not count. */
export function readyBackends(observation: Observation, { metadata }: LiveService): (string | undefined)[] {
  const lost = nodeStates(observation).flatMap(({ name, ready }) => (ready ? [] : [name]));
  return observation.slices
    .filter((slice) => slice.metadata.namespace === metadata.namespace)
    .filter((slice) => slice.metadata.labels?.["kubernetes.io/service-name"] === metadata.name)
    .flatMap((slice) => slice.endpoints ?? [])
    .filter(({ conditions, nodeName }) => conditions?.ready !== false && !lost.includes(nodeName ?? ""))
    .map(({ nodeName }) => nodeName);
}
