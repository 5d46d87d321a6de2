// The way from this machine to the API that credentials name. What is stored names its address in the cluster.
import path from "node:path";
import { RUNNER } from "../../model/engine/runner-call";
import { staticLogin, TUNNEL_VERB, type Credentials } from "../../model/hosts/kubeconfig";
import { hiddenHostOf } from "../machines/dialling";
import type { HostAndPort } from "../machines/types";
import type { Stack } from "../stack";
import { openTunnel, TUNNEL_HOST, tunnelPort, type Carriers } from "../hosts/tunnel";

export interface ApiRoute {
  /** With the server that this machine dials. */
  readonly credentials: Credentials;
  readonly tunnel?: { readonly target: HostAndPort; open(): Promise<unknown> };
}

export function serverOf({ cluster }: Credentials): HostAndPort {
  const { hostname, port } = new URL(cluster.server.includes("://") ? cluster.server : `https://${cluster.server}`);
  return { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || 443) };
}

/** NO_PROXY with the API's host in it. The proxy stays for the rest, such as `kubectl apply -f URL`. */
export function sparedFromProxy(host: string | undefined): string {
  return [process.env.NO_PROXY || process.env.no_proxy, host].filter(Boolean).join(",");
}

/** Dials nothing. */
export async function apiRoute(stack: Stack, credentials: Credentials, carriers?: Carriers): Promise<ApiRoute> {
  const { cluster, user } = credentials;
  const server = serverOf(credentials);
  const host = carriers && !cluster["proxy-url"] && (await hiddenHostOf(stack, carriers.hosts, server.host));
  if (!host) return { credentials };
  const target = { host, port: server.port };
  const local = {
    server: `https://${TUNNEL_HOST}:${tunnelPort(carriers, target)}`,
    "tls-server-name": cluster["tls-server-name"] ?? server.host,
  };
  return {
    credentials: { cluster: { ...cluster, ...local }, user },
    tunnel: { target, open: () => openTunnel(stack, carriers, target) },
  };
}

/**
 * For clients that run with no nestor before them: plain kubectl, and the provider in a refresh or a destroy.
 * They ask a credential plugin for their login before they dial, and ours opens the tunnel.
 * `root` is the project's folder, as seen from where they run. The plugin reads `kubeconfig` if one is named.
 */
export function selfOpening(
  stack: Stack,
  { credentials, tunnel }: ApiRoute,
  root: string,
  kubeconfig?: string,
): Credentials {
  if (!tunnel || !staticLogin(credentials)) return credentials;
  const exec = {
    apiVersion: "client.authentication.k8s.io/v1",
    command: "node",
    args: [path.join(root, RUNNER), TUNNEL_VERB, stack.name, root],
    ...(kubeconfig && { env: [{ name: "KUBECONFIG", value: kubeconfig }] }),
    interactiveMode: "Never",
  };
  return { cluster: credentials.cluster, user: { exec } };
}
