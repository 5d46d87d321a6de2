import net from "node:net";
import { endpointsOf, urlOf } from "../../model/contract";
import { TOKEN_HOURS } from "../../model/contract/login";
import { observe } from "../../model/contract/observation";
import type { Route } from "../../model/phase/endpoint";
import {
  judgeEndpoints,
  type NodePortAddress,
  type EndpointVerdict,
  type Finding,
} from "../../model/contract/verdicts";
import { isDirect } from "../../model/hosts/reach";
import { clusterOf } from "./credentials";
import { dialledNodes, hiddenHostOf } from "../machines/dialling";
import { requireRecord } from "../stack/identity-record";
import type { KubeClient } from "./client";
import { driverOf } from "../machines/driver";
import type { HostAndPort } from "../machines/types";
import type { Stack } from "../stack";
import { openTunnel } from "../hosts/tunnel";

interface Place {
  /** Where this machine reaches it. */
  readonly address?: HostAndPort;
  /** This machine reaches its port on no Ready node. */
  readonly unreachable?: boolean;
  /** That is no fault: this machine has no route to the cluster's network. */
  readonly hidden?: boolean;
  /** The address is a forward over SSH, which ends once it is idle. */
  readonly tunnelled?: boolean;
}

export type Access = Finding & Place;

interface AccessOptions {
  /** Tries each port from this machine. */
  readonly verify?: boolean;
  /** The endpoints to forward over SSH, if this machine has no route to them. Without it, none. */
  readonly tunnel?: (id: string) => boolean;
}

export interface ListedEndpoint {
  readonly id: string;
  /** Null unless the endpoint is open to the outside and a ready pod is behind it. */
  readonly url: string | null;
  readonly verdict: EndpointVerdict;
}

export interface Secret {
  readonly login?: string;
  readonly value: string;
}

const API_TIMEOUT_SECONDS = 8;
const KNOCK_TIMEOUT_MS = 2000;

function accepts({ host, port }: HostAndPort): Promise<boolean> {
  const socket = net.connect({ host, port, timeout: KNOCK_TIMEOUT_MS });
  return new Promise<boolean>((resolve) => {
    socket.once("connect", () => resolve(true));
    for (const event of ["error", "timeout"]) socket.once(event, () => resolve(false));
  }).finally(() => socket.destroy());
}

/**
 * Where this machine would dial a node's port, or `undefined` behind a bastion.
 * A driver's own way in, such as Lima's tunnel, comes before the access host, which serves node ports only.
 */
async function addressOf(stack: Stack, target: HostAndPort, route: Route): Promise<HostAndPort | undefined> {
  const reached = await (await driverOf(stack)).reach(stack, target);
  if (reached.host !== target.host) return reached;
  const { portalAccessHost } = stack.topology;
  if (route === "nodeport" && portalAccessHost) return { ...reached, host: portalAccessHost };
  const node = (await dialledNodes(stack, requireRecord(stack).hosts)).find(({ address }) => address === target.host);
  if (!node || isDirect(node)) return reached;
  return node.jumps ? undefined : { ...reached, host: node.host };
}

/** The port keeps its number if that is free here, so that the portal's links hold. */
function forwardOverSsh(stack: Stack, target: HostAndPort): Promise<HostAndPort> {
  const record = requireRecord(stack);
  return openTunnel(stack, record, target, target.port).catch(() => openTunnel(stack, record, target));
}

/**
 * The first node that answers: Kubernetes goes on calling a stopped one Ready for most of a minute.
 * Reaching a node may open a tunnel, so the others are tried only if the first is unreachable.
 */
async function locate(
  stack: Stack,
  nodeAddress: NodePortAddress,
  route: Route,
  { verify, tunnel }: { readonly verify?: boolean; readonly tunnel?: boolean },
): Promise<Place> {
  const [first, ...others] = nodeAddress.hosts.map((host) => ({ host, port: nodeAddress.port }));
  if (!first) return {};
  const leased = tunnel ? undefined : await (await driverOf(stack)).forwardOf?.(stack, first);
  if (leased)
    return { address: leased, ...(verify && !(await accepts(leased)) && { unreachable: true, hidden: true }) };
  const address = await addressOf(stack, first, route);
  if (address && (!verify || (await accepts(address)))) return { address };
  const hidden = (await hiddenHostOf(stack, requireRecord(stack).hosts, first.host)) !== undefined;
  const fallbacks = (await Promise.all(others.map((target) => addressOf(stack, target, route)))).filter((it) => !!it);
  const answering = verify && fallbacks[(await Promise.all(fallbacks.map(accepts))).indexOf(true)];
  if (answering) return { address: answering };
  if (hidden && tunnel) return { address: await forwardOverSsh(stack, first), tunnelled: true };
  return { address: address ?? first, unreachable: true, hidden };
}

/** The portal's list, less what is neither declared nor there. */
export async function readAccess(stack: Stack, client: KubeClient, options: AccessOptions): Promise<Access[]> {
  const observation = await observe((apiPath) => client.raw(apiPath, API_TIMEOUT_SECONDS));
  const findings = judgeEndpoints(endpointsOf(stack.topology), observation);
  return Promise.all(
    findings
      .filter(({ verdict }) => verdict !== "undeclared")
      .map(async (finding) => {
        const how = { verify: options.verify, tunnel: options.tunnel?.(finding.id) };
        return {
          ...finding,
          ...(finding.nodeAddress && (await locate(stack, finding.nodeAddress, finding.route, how))),
        };
      }),
  );
}

export function needsForward({ served, address, unreachable }: Access): boolean {
  return served && (!address || unreachable === true);
}

export function listed({ id, protocol, address, verdict }: Access): ListedEndpoint {
  return { id, url: address ? urlOf(protocol, address) : null, verdict };
}

/** Throws `Unreachable` when the cluster does not answer. The portal's id is `portal-ui`. */
export async function accessList(stack: Stack, options: AccessOptions = {}): Promise<ListedEndpoint[]> {
  return (await readAccess(stack, await clusterOf(stack), options)).map(listed);
}

/** A password as the cluster holds it now, or a fresh token. `undefined` if the endpoint has none, or its Secret is gone. */
export async function readSecret(client: KubeClient, { auth, namespace }: Finding): Promise<Secret | undefined> {
  if (auth?.kind === "token") {
    if (!(await client.get({ resource: "serviceaccount", namespace, name: auth.serviceAccount }))) return undefined;
    const account = `/api/v1/namespaces/${namespace}/serviceaccounts/${auth.serviceAccount}`;
    const body = { spec: { expirationSeconds: TOKEN_HOURS * 3600 } };
    const answer = await client.request(`${account}/token`, {
      method: "POST",
      body,
      timeoutSeconds: API_TIMEOUT_SECONDS,
    });
    return { value: (JSON.parse(answer) as { status: { token: string } }).status.token };
  }
  if (auth?.kind !== "password") return undefined;
  const secret = await client.get<{ data?: Record<string, string> }>({
    resource: "secret",
    namespace,
    name: auth.secret,
  });
  const read = (key: string): string => Buffer.from(secret?.data?.[key] ?? "", "base64").toString();
  const value = read(auth.key);
  return value ? { login: read("username") || read("admin-user") || auth.login, value } : undefined;
}
