import { sequenceOf } from "../sequence";
import type { Exposition, Topology } from "../topology/types";
import { contractOf } from "./endpoints";
import type { ContractEntry, Endpoint, Route } from "./types";

export { CONTRACT_VERSION } from "./endpoints";
export { clusterHostOf, EXPOSED_LABEL, nodePortServiceOf, urlOf } from "./names";
export type { Auth, ContractEntry, Endpoint, Route } from "./types";

function routeOf({ target, protocol }: ContractEntry, mode: Exposition): Route {
  if (!target || mode === "none") return "internal";
  // A browser follows a link to any port. Other clients are configured with one, so theirs must not move.
  const wantsFixedPort = mode === "hostport" || protocol === "tcp";
  return wantsFixedPort && target.hostPort ? "hostport" : "nodeport";
}

/** Every endpoint of the topology's storage backend, declared or not. */
export function endpointsOf(topology: Topology): Endpoint[] {
  const sequence = sequenceOf(topology);
  return contractOf(topology.gitea)
    .filter(({ backend = topology.storage.backend }) => backend === topology.storage.backend)
    .map((entry) => ({
      ...entry,
      declared: sequence.includes(entry.phase),
      route: routeOf(entry, topology.exposition),
    }));
}

export function endpointOf(topology: Topology, id: string): ContractEntry & { readonly route: Route } {
  const entry = contractOf(topology.gitea).find((candidate) => candidate.id === id);
  if (!entry) throw new Error(`The endpoints contract has no entry ${id}. Add it to model/contract/endpoints.ts.`);
  return { ...entry, route: routeOf(entry, topology.exposition) };
}
