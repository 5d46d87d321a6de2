import { connect, createServer, type Server } from "node:net";
import path from "node:path";
import { json } from "node:stream/consumers";
import { digestOf } from "../../model/common/digest";
import type { Verdict } from "../../model/phase/checks";
import { messageOf, Refusal, TimedOut, Unreachable } from "../../model/common/errors";
import { MARKER_PATH, markerOf, recoveryHint, type IdentityRecord } from "../../model/hosts/identity";
import { shortFingerprint } from "../../model/hosts/kubeconfig";
import { skipped } from "../../model/verdicts/health/live";
import { clusterOf, kubectlOn, verifiedCredentials, verifiedRoute, refuseForeignCredentials } from "./credentials";
import { readRecord, refuseChangedDriver, requireRecord } from "../stack/identity-record";
import type { Kubectl } from "./kubectl";
import { driverOf } from "../machines/driver";
import { ApiError, ConnectionError } from "./connection";
import { followRenewal } from "./renewal";
import { isFromAnotherCa } from "./server-certificate";
import { readMarker } from "../hosts/marker";
import { isProdExample, type Stack } from "../stack";

export const CLUSTER_CHECK = "identity/cluster";
const VERIFY_TIMEOUT_SECONDS = 8;
const HOSTS_SOCKET = "hosts.sock";

async function verdictOf(id: string, identity: () => Promise<string>): Promise<Verdict> {
  try {
    return { id, status: "ok", detail: await identity() };
  } catch (error) {
    if (error instanceof Unreachable) return { id, ...skipped(error) };
    throw error;
  }
}

async function verifyCluster(stack: Stack, fingerprint: string): Promise<string> {
  await (await driverOf(stack)).reconnect?.(stack);
  await followRenewal(stack);
  const route = await verifiedRoute(stack);
  try {
    await kubectlOn(stack, route).handshake(VERIFY_TIMEOUT_SECONDS);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (error instanceof ApiError && error.status === 504) throw new TimedOut(error.message);
    const isForeign = error instanceof ConnectionError && (await isFromAnotherCa(route.credentials, error.code));
    // Credentials that have expired, or a server that is starting, say nothing against its identity.
    if (!isForeign) throw error instanceof Unreachable ? error : new Unreachable(messageOf(error));
    throw new Refusal(
      `another cluster answers at ${verifiedCredentials(stack).cluster.server}: expected ${shortFingerprint(fingerprint)}, that of the ` +
        `stack ${stack.name}, found a certificate from another CA. Check that address, and any tunnel or forward to it.`,
    );
  }
  return `the cluster is ${shortFingerprint(fingerprint)}`;
}

async function verifyHost(stack: Stack, record: IdentityRecord, node: string): Promise<string> {
  const found = await readMarker(stack, node, VERIFY_TIMEOUT_SECONDS);
  if (found === markerOf(record) || (!found && !record.hosts[node]?.marked)) return `${node} has its pinned host key`;
  throw new Refusal(
    `${node} does not belong to the stack ${stack.name}: expected the marker "${markerOf(record)}" in ${MARKER_PATH}, ` +
      `found ${found ? `"${found}"` : "none"}. If it should, run \`nestor stack adopt -s ${stack.name}\`.`,
  );
}

interface HostChecks {
  /** Of the record that the hosts were compared with. */
  readonly digest: string;
  readonly verdicts: Verdict[];
}

function bindingDigest({ stack, id, hosts }: IdentityRecord): string {
  return digestOf([stack, id, hosts]);
}

async function checkHosts(stack: Stack, record: IdentityRecord): Promise<HostChecks> {
  const check = (node: string): Promise<Verdict> =>
    verdictOf(`identity/${node}`, () => verifyHost(stack, record, node));
  return { digest: bindingDigest(record), verdicts: await Promise.all(Object.keys(record.hosts).map(check)) };
}

/** For the CLI: the program and each task of its run then share its SSH sessions. Every request is a new check. */
export function serveHostChecks(stack: Stack, runFolder: string): Server {
  const answer = async (): Promise<string> => JSON.stringify(await checkHosts(stack, requireRecord(stack)));
  const server = createServer((socket) => {
    socket.on("error", () => undefined);
    answer().then(
      (text) => socket.end(text),
      () => socket.destroy(),
    );
  });
  return server.listen(path.join(runFolder, HOSTS_SOCKET));
}

/** With no answer from the CLI, as under bare `pulumi` or where it met a refusal, this process checks for itself. */
async function verifyHosts(stack: Stack, record: IdentityRecord): Promise<Verdict[]> {
  const { NESTOR_RUN: folder } = process.env;
  if (folder && Object.keys(record.hosts).length > 0) {
    const socket = connect(path.join(folder, HOSTS_SOCKET));
    socket.setTimeout(2 * VERIFY_TIMEOUT_SECONDS * 1000, () => socket.destroy());
    const given = (await json(socket).catch(() => undefined)) as HostChecks | undefined;
    if (given?.digest === bindingDigest(record)) return given.verdicts;
  }
  return (await checkHosts(stack, record)).verdicts;
}

function refuseOtherFile(stack: Stack, record: IdentityRecord): void {
  refuseChangedDriver(stack, record);
  if (!isProdExample(stack)) return;
  throw new Refusal(
    `${stack.name} is bound to servers, and ${stack.file} is only the example. Restore topologies/${stack.name}.yaml.`,
  );
}

/**
 * Verifies that the cluster and the hosts that answer are the ones the stack is bound to, and refuses if not.
 * What does not answer is `skip`: the pinned CA and host keys still keep every later call from a foreign cluster or host.
 */
export async function verifyIdentity(stack: Stack): Promise<Verdict[]> {
  const record = readRecord(stack);
  if (!record) {
    const hint = stack.topology.kind === "prod" && !isProdExample(stack) ? `. ${recoveryHint(stack.name)}` : "";
    return [{ id: "identity", status: "skip", detail: `the stack ${stack.name} is bound to nothing yet${hint}` }];
  }
  refuseOtherFile(stack, record);
  const { fingerprint } = record;
  if (!fingerprint) refuseForeignCredentials(stack, undefined);
  const cluster = fingerprint ? verdictOf(CLUSTER_CHECK, () => verifyCluster(stack, fingerprint)) : [];
  return (await Promise.all([cluster, verifyHosts(stack, record)])).flat();
}

export function clusterIsVerified(identity: readonly Verdict[]): boolean {
  return identity.some(({ id, status }) => id === CLUSTER_CHECK && status === "ok");
}

/** Targets that are known not to answer, or not to be the stack's, each with the reason. They are not dialled. */
export interface Unconfirmed {
  readonly cluster?: string;
  readonly hosts?: Readonly<Record<string, string>>;
}

export function unreachableIn(identity: readonly Verdict[]): Unconfirmed {
  const skips = identity.filter(({ status }) => status === "skip");
  const hosts = skips.filter(({ id }) => id !== CLUSTER_CHECK).map(({ id, detail }) => [id.split("/")[1], detail]);
  return {
    cluster: skips.find(({ id }) => id === CLUSTER_CHECK)?.detail,
    hosts: Object.fromEntries(hosts) as Record<string, string>,
  };
}

/** Refuses if another host answers, and throws `Unreachable` if none does. It needs no other node, and no API. */
export async function verifyNode(stack: Stack, node: string): Promise<void> {
  const record = requireRecord(stack);
  refuseOtherFile(stack, record);
  await verifyHost(stack, record, node);
}

/** The stack's cluster, once it has answered. Refuses if another does, and throws `Unreachable` if none does. */
export async function verifiedCluster(stack: Stack): Promise<Kubectl> {
  const kubectl = await clusterOf(stack);
  const record = requireRecord(stack);
  refuseOtherFile(stack, record);
  await verifyCluster(stack, record.fingerprint ?? "");
  return kubectl;
}
