import { NestorError, Unreachable } from "../../../model/common/errors";
import { vmPrefix } from "../../../model/hosts/lima/names";
import type { HostAndPort } from "../types";
import { attempt, describeFailure } from "../../system/process";
import type { Stack } from "../../stack";
import { exclusively } from "../../toolchain/cache";
import { isPortFree, leasePort, leasesOf } from "./leases";
import { listInstances, type Instance } from "./limactl";

/*
 * Lima forwards a port when a guest socket listens on it, and none does for a NodePort or on a VIP. So these go through
 * the SSH connection that Lima keeps to a running VM: it needs no process of ours, and ends with the VM. So does the
 * API's forward, which Lima makes once. That connection also ends when the guest reboots or this machine sleeps.
 */

export const LOOPBACK = "127.0.0.1";
const API = "api/";

export function apiPort(id: string, node: string): Promise<number> {
  return leasePort(id, API + node);
}

async function runningVms(stack: Stack, id: string): Promise<Instance[]> {
  const instances = await listInstances(stack, (name) => name.startsWith(vmPrefix(id)));
  return instances.filter(({ status }) => status === "Running");
}

/** Asking again for a forward that this connection has is no error; a port that another holds is. */
async function forwardThrough(vm: Instance, port: number, target: string): Promise<string | undefined> {
  const options = [
    "-F",
    vm.sshConfigFile ?? "/dev/null",
    "-o",
    "ExitOnForwardFailure=yes",
    "-o",
    "BatchMode=yes",
    "-o",
    "ConnectTimeout=8",
  ];
  const forward = ["-L", `${LOOPBACK}:${port}:${target}`];
  const outcome = await attempt("ssh", [...options, ...forward, "--", vm.hostname ?? "", "true"], {
    timeoutSeconds: 60,
  });
  return outcome.exitCode === 0 ? undefined : describeFailure(outcome);
}

export function tunnelPort(id: string, { host, port }: HostAndPort): Promise<number> {
  return leasePort(id, `${host}:${port}`, port);
}

export async function openTunnel(stack: Stack, id: string, { host, port }: HostAndPort): Promise<HostAndPort> {
  const target = `${host}:${port}`;
  const carriers = await runningVms(stack, id);
  if (carriers.length === 0) throw new Unreachable(`No VM of the bench runs. Run \`nestor up -s ${stack.name}\`.`);
  const hostPort = await tunnelPort(id, { host, port });
  let failure: string | undefined;
  for (const vm of carriers) {
    failure = await forwardThrough(vm, hostPort, target);
    if (!failure) return { host: LOOPBACK, port: hostPort };
  }
  throw new Unreachable(`Cannot forward ${LOOPBACK}:${hostPort} to ${target}. Free that port. ssh said: ${failure}`);
}

const triedThisRun = new Set<string>();

/** A connection whose guest has crashed keeps its ports until it is next used, so each run uses it once. */
export async function restoreApiForward(vm: Instance): Promise<void> {
  const { hostPort, guestPort } = vm.config?.portForwards?.[0] ?? {};
  if (!hostPort || vm.status !== "Running") return;
  // In turn: of two connections that start at once, only one stays, and a probe of the port holds it for a moment.
  await exclusively(`lima-forward-${hostPort}`, async () => {
    if (triedThisRun.has(vm.name) && !(await isPortFree(hostPort))) return;
    triedThisRun.add(vm.name);
    const forward = (): Promise<string | undefined> => forwardThrough(vm, hostPort, `${LOOPBACK}:${guestPort}`);
    const failure = await forward();
    // A dead connection takes the new forward with it. A guest that is unreachable is not waited for twice.
    if (!/timed out|in time/.test(failure ?? "") && (await isPortFree(hostPort))) await forward();
  });
}

/** Brings back the tunnel to the VIP's API, if it ended with its VM. A UI's comes back only when it is asked for. */
export async function restoreTunnels(stack: Stack, id: string): Promise<void> {
  for (const [target, port] of Object.entries(leasesOf(id).ports)) {
    if (!target.endsWith(`:${stack.topology.network.controlPlanePort}`) || !(await isPortFree(port))) continue;
    const [carrier] = await runningVms(stack, id);
    if (carrier) await forwardThrough(carrier, port, target);
  }
}

/** Lima would only log a taken port, and the API's requests would go to whoever holds it. */
export async function requireFreePort(node: string, port: number): Promise<void> {
  if (await isPortFree(port)) return;
  throw new NestorError(`Another program listens on ${LOOPBACK}:${port}, the API port of ${node}. Stop it first.`);
}
