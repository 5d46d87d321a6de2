// One SSH connection to a node carries all of a stack's forwards. Whoever needs it opens it, and it ends by itself.
import { setTimeout as sleep } from "node:timers/promises";
import { digestOf } from "../../model/common/digest";
import { NestorError, Unreachable } from "../../model/common/errors";
import type { IdentityRecord } from "../../model/hosts/identity";
import { controlNodes } from "../../model/topology/nodes";
import { driverOf } from "../machines/driver";
import type { HostAndPort } from "../machines/types";
import { attempt, describeFailure, lastLines, type Outcome } from "../system/process";
import { connectionFailure, pathSetting, pinnedKeyOptions, routeOptions, settings, tunnelSocket } from "./ssh";
import type { Stack } from "../stack";

/** The hosts that may carry a tunnel, and the id that its socket and ports derive from. */
export type Carriers = Pick<IdentityRecord, "id" | "hosts">;

export const TUNNEL_HOST = "127.0.0.1";
export const IDLE_MINUTES = 15;
/** Below the node ports, and the ports that systems give to outgoing connections. */
const PORTS = { first: 20_000, count: 10_000 };
/** A dead node costs this much, and not ssh's whole timeout. */
const NEXT_CARRIER_MS = 2000;

const connecting = new Map<string, Promise<void>>();

/** The same on every run and machine, since Pulumi's state holds it. */
export function tunnelPort({ id }: Carriers, { host, port }: HostAndPort): number {
  return PORTS.first + (Number.parseInt(digestOf([id, host, port]).slice(0, 8), 16) % PORTS.count);
}

/** Any request also restarts the connection's idle time. */
function control(socket: string, request: readonly string[]): Promise<Outcome> {
  return attempt("ssh", ["-F", "/dev/null", "-S", socket, "-O", ...request, "tunnel"], { timeoutSeconds: 5 });
}

/** Of several that race for the socket, one stays and the others end. */
async function connectThrough(stack: Stack, carriers: Carriers, node: string, signal: AbortSignal): Promise<void> {
  const route = await (await driverOf(stack)).sshRoute(stack, node);
  const hostKeys = carriers.hosts[node]?.hostKeys ?? [];
  const lasting = settings({
    ControlMaster: "auto",
    ControlPath: pathSetting(tunnelSocket(carriers.id)),
    ControlPersist: `${IDLE_MINUTES}m`,
    ClearAllForwardings: "yes",
    ServerAliveInterval: "5",
    ServerAliveCountMax: "3",
  });
  const args = [...lasting, ...routeOptions(stack, route), ...pinnedKeyOptions(stack, hostKeys)];
  // In our process group, the hop to a bastion would end with us, while Pulumi's provider still needs it.
  const outcome = await attempt("ssh", [...args, "--", route.host, "true"], {
    timeoutSeconds: 30,
    detached: true,
    signal,
  });
  if (outcome.exitCode !== 0) throw connectionFailure(stack, { node, route, hostKeys }, outcome);
}

async function connect(stack: Stack, carriers: Carriers): Promise<void> {
  const { topology } = stack;
  const controls = [
    ...controlNodes(topology),
    ...topology.retiredNodes.filter(({ roles }) => roles.includes("control")),
  ];
  const nodes = controls.map(({ name }) => name).filter((name) => carriers.hosts[name]);
  const settled = new AbortController();
  const tries = nodes.map(async (node, index) => {
    await sleep(index * NEXT_CARRIER_MS, undefined, { signal: settled.signal });
    await connectThrough(stack, carriers, node, settled.signal);
  });
  try {
    await Promise.any(tries);
  } catch (error) {
    const causes = (error as AggregateError).errors as Error[];
    const fault = causes.find((cause) => !(cause instanceof Unreachable));
    const reason = causes[0]?.message ?? "none is bound to the stack";
    throw fault ?? new Unreachable(`no control node can carry the tunnel to the cluster: ${reason}`);
  } finally {
    settled.abort();
  }
}

/** Makes a port of this machine's loopback lead to `target`, as a node sees it. Safe to repeat, from any process. */
export async function openTunnel(
  stack: Stack,
  carriers: Carriers,
  target: HostAndPort,
  port: number = tunnelPort(carriers, target),
): Promise<HostAndPort> {
  const socket = tunnelSocket(carriers.id);
  const forward = (): Promise<Outcome> =>
    control(socket, ["forward", "-L", `${TUNNEL_HOST}:${port}:[${target.host}]:${target.port}`]);
  let outcome = await forward();
  if (outcome.exitCode !== 0 && !outcome.stderr.includes("forwarding request failed")) {
    const connection = connecting.get(socket) ?? connect(stack, carriers).finally(() => connecting.delete(socket));
    connecting.set(socket, connection);
    await connection;
    outcome = await forward();
  }
  if (outcome.exitCode === 0) return { host: TUNNEL_HOST, port };
  if (outcome.stderr.includes("forwarding request failed")) {
    throw new NestorError(
      `Another program listens on ${TUNNEL_HOST}:${port}, the port of the tunnel to ${target.host}:${target.port}. Stop it first.`,
    );
  }
  throw new Unreachable(`the tunnel to the cluster was lost: ${lastLines(describeFailure(outcome), 1)}`);
}

export async function closeTunnel({ id }: Carriers): Promise<void> {
  await control(tunnelSocket(id), ["exit"]);
}
