// Which endpoints are reached through a proxy, and whom that lets in.
import type { ContractEntry, EndpointSpec, Route } from "../phase/endpoint";
import { isIpv4 } from "../topology/addresses";
import type { Topology } from "../topology/types";

export const PROXY_LOGIN = "admin";

/** That of all the objects of its proxy. It leaves out an add-on's name, which may change. */
export function proxyNameOf({ id }: { readonly id: string }): string {
  return `nestor-${id.replace(/^.*\./, "")}`;
}

/** The name of its generated password. An add-on's goes by its namespace, which a rename keeps. */
export function loginSecretOf({ id, namespace }: Pick<ContractEntry, "id" | "namespace">): string {
  return `login-${id.replace(/^.*\./, `${namespace}.`)}`;
}

/** On prod, what has no login of its own, and is not known to be harmless. */
export function getsPassword({ kind, exposition, openEndpoints }: Topology, spec: EndpointSpec): boolean {
  const { id, target, protocol, auth = { kind: "none" } } = spec;
  if (kind !== "prod" || exposition === "none" || openEndpoints.includes(id)) return false;
  return target !== undefined && !target.readOnly && auth.kind === "none" && (protocol !== "tcp" || !!target.smtp);
}

export function hasProxyLogin({ id, auth }: ContractEntry): boolean {
  return auth.kind === "password" && auth.secret === proxyNameOf({ id });
}

export function isGuarded({ exposition, allowFrom }: Topology, entry: ContractEntry): boolean {
  return hasProxyLogin(entry) || (allowFrom !== undefined && entry.exposed === true && exposition !== "none");
}

/**
 * On prod a proxy holds every host port, even with nothing to check. The engine deletes a proxy last, so the pod that
 * took the port back from it could never start.
 */
export function hasProxy(topology: Topology, endpoint: ContractEntry & { readonly route: Route }): boolean {
  const holdsPort = topology.kind === "prod" && endpoint.route === "hostport";
  return !!endpoint.target?.checksHost || isGuarded(topology, endpoint) || holdsPort;
}

/** The pods, and the nodes whose address the file gives. */
export function clusterSources({ network, nodes }: Topology): string[] {
  const addresses = nodes.map(({ privateAddress, address }) => privateAddress ?? address ?? "").filter(isIpv4);
  return [network.podCidr, ...new Set(addresses.sort().map((address) => `${address}/32`))];
}
