import type { Auth, ContractEntry, Endpoint, EndpointSpec, Route } from "../phase/endpoint";
import type { Addon, AddonUi } from "../topology/addons";
import { NestorError } from "../common/errors";
import { has } from "../phase/parts";
import { gathered, ownPhases } from "../phase/registry";
import { layeredSequence } from "../phase/sequence";
import { getsPassword, isGuarded, PROXY_LOGIN, proxyNameOf } from "./proxy";
import type { Exposition, Topology } from "../topology/types";

export function addonEndpointId({ name }: Addon, { service }: AddonUi): string {
  return `${name}.${service}`;
}

/** Only the add-on's objects say which pods are behind a Service, so the target names none. */
export function addonEndpoints(addon: Addon): (EndpointSpec & { readonly phase: string })[] {
  return addon.uis.map((ui) => {
    const { probePath, ...service } = ui;
    const target = { selector: {}, containerPort: ui.port, probePath, unfenced: true } as const;
    return { ...service, id: addonEndpointId(addon, ui), phase: addon.name, namespace: addon.namespace, target };
  });
}

export { clusterHostOf, EXPOSED_LABEL, nodePortServiceOf, urlOf } from "./names";
export type { Auth, ContractEntry, Endpoint, Route } from "../phase/endpoint";

/** Applications rely on these names and ports. An addition raises the minor; a change or a removal, the major. */
export const CONTRACT_VERSION = "1.0";

export function passwordIn(login: string, secret: string, key: string = "password"): Auth {
  return { kind: "password", login, secret, key };
}

const NO_AUTH: Auth = { kind: "none" };

/** As the phases declare them, by rank. */
export function endpointSpecs(topology: Topology): (EndpointSpec & { readonly phase: string })[] {
  const specs = gathered("endpoint", ({ name: phase, endpoints }) =>
    (endpoints?.(topology) ?? []).map((spec) => [spec.id, { ...spec, phase }]),
  );
  return [...specs.values(), ...topology.addons.flatMap(addonEndpoints)]
    .filter(({ part }) => has(topology, part))
    .sort(({ rank: one = Infinity }, { rank: other = Infinity }) => one - other || 0);
}

/** The contract: every endpoint that the platform can offer. The portal's settings hold it, in this order of fields. */
export function contractOf(topology: Topology): ContractEntry[] {
  return endpointSpecs(topology).map((spec) => {
    const { id, title, purpose, layer = "platform", phase, backend, namespace, service, port, protocol } = spec;
    const { target } = spec;
    const auth = getsPassword(topology, spec) ? passwordIn(PROXY_LOGIN, proxyNameOf(spec)) : (spec.auth ?? NO_AUTH);
    const entry = { id, title, purpose, layer, phase, backend, namespace, service, port, protocol, auth };
    return target ? { ...entry, exposed: true, target } : entry;
  });
}

function routeOf({ target, protocol }: ContractEntry, mode: Exposition): Route {
  if (!target || mode === "none") return "internal";
  // A browser follows a link to any port. Other clients are configured with one, so theirs must not move.
  const wantsFixedPort = mode === "hostport" || protocol === "tcp";
  return wantsFixedPort && target.hostPort ? "hostport" : "nodeport";
}

/** Every endpoint of the topology's storage backend, declared or not. */
export function endpointsOf(topology: Topology): Endpoint[] {
  // A phase that only borrows the name of a layer does not offer that layer's endpoints.
  const sequence = [
    ...layeredSequence(topology),
    ...topology.addons.map(({ name }) => name),
    ...ownPhases().flatMap(({ name, endpoints }) => (endpoints ? name : [])),
  ];
  return contractOf(topology)
    .filter(({ backend = topology.storage.backend }) => backend === topology.storage.backend)
    .map((entry) => ({
      ...entry,
      declared: sequence.includes(entry.phase),
      route: routeOf(entry, topology.exposition),
      ...(isGuarded(topology, entry) && { guard: proxyNameOf(entry) }),
    }));
}

export function endpointOf(topology: Topology, id: string): ContractEntry & { readonly route: Route } {
  const entry = contractOf(topology).find((candidate) => candidate.id === id);
  if (!entry) throw new NestorError(`There is no endpoint called ${id}. Add it to the \`endpoints\` of its phase.`);
  return { ...entry, route: routeOf(entry, topology.exposition) };
}
