import type { ContractEntry } from "../phase/endpoint";

/** On every NodePort Service, and every pod with a hostPort, that nestor means to expose. Its value is an endpoint's id. */
export const EXPOSED_LABEL = "nestor/exposed";

export function nodePortServiceOf({ service, target }: Pick<ContractEntry, "service" | "target">): string {
  return target?.nodePortService?.name ?? `${service}-nodeport`;
}

export function clusterHostOf({ service, namespace }: Pick<ContractEntry, "service" | "namespace">): string {
  return `${service}.${namespace}.svc.cluster.local`;
}

export function urlOf(protocol: string, { host, port }: { host: string; port: number }): string {
  return `${protocol}://${host.includes(":") ? `[${host}]` : host}:${port}`;
}

interface Addressed {
  readonly status?: { readonly addresses?: readonly { readonly type: string; readonly address: string }[] };
}

/** The address at which the rest of the cluster reaches a Node. */
export function internalAddressOf(node: Addressed | undefined): string | undefined {
  return node?.status?.addresses?.find(({ type }) => type === "InternalIP")?.address;
}
