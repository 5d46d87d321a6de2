import type { Verdict } from "../../model/phase/checks";
import { messageOf, Refusal, TimedOut, Unreachable } from "../../model/common/errors";
import { MARKER_PATH, markerOf, type IdentityRecord } from "../../model/hosts/identity";
import { shortFingerprint } from "../../model/hosts/kubeconfig";
import { skipped } from "../../model/verdicts/health/live";
import { clusterOf, kubectlOn, provedCredentials, provedRoute, refuseForeignCredentials } from "./credentials";
import { readRecord, refuseChangedDriver, requireRecord } from "../stack/identity-record";
import type { Kubectl } from "./kubectl";
import { driverOf } from "../machines/driver";
import { ApiError, ConnectionError } from "./connection";
import { isFromAnotherCa } from "./server-certificate";
import { attemptOnNode } from "../hosts/ssh";
import { isProdExample, type Stack } from "../stack";

export const CLUSTER_PROOF = "identity/cluster";
const PROOF_TIMEOUT_SECONDS = 8;

async function verdictOf(id: string, proof: () => Promise<string>): Promise<Verdict> {
  try {
    return { id, status: "ok", detail: await proof() };
  } catch (error) {
    if (error instanceof Unreachable) return { id, ...skipped(error) };
    throw error;
  }
}

async function proveCluster(stack: Stack, fingerprint: string): Promise<string> {
  await (await driverOf(stack)).reconnect?.(stack);
  const route = await provedRoute(stack);
  try {
    await kubectlOn(stack, route).handshake(PROOF_TIMEOUT_SECONDS);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    if (error instanceof ApiError && error.status === 504) throw new TimedOut(error.message);
    const isForeign = error instanceof ConnectionError && (await isFromAnotherCa(route.credentials, error.code));
    // Credentials that have expired, or a server that is starting, say nothing against its identity.
    if (!isForeign) throw error instanceof Unreachable ? error : new Unreachable(messageOf(error));
    throw new Refusal(
      `another cluster answers at ${provedCredentials(stack).cluster.server}: expected ${shortFingerprint(fingerprint)}, that of the ` +
        `stack ${stack.name}, found a certificate from another CA. Check that address, and any tunnel or forward to it.`,
    );
  }
  return `the cluster is ${shortFingerprint(fingerprint)}`;
}

async function proveHost(stack: Stack, record: IdentityRecord, node: string): Promise<string> {
  const read = await attemptOnNode(stack, node, ["cat", MARKER_PATH], { timeoutSeconds: PROOF_TIMEOUT_SECONDS });
  const found = read.stdout.trim();
  if (found === markerOf(record) || (!found && !record.hosts[node]?.marked)) return `${node} has its pinned host key`;
  throw new Refusal(
    `${node} does not belong to the stack ${stack.name}: expected the marker "${markerOf(record)}" in ${MARKER_PATH}, ` +
      `found ${found ? `"${found}"` : "none"}. If it should, run \`nestor stack adopt -s ${stack.name}\`.`,
  );
}

function refuseOtherFile(stack: Stack, record: IdentityRecord): void {
  refuseChangedDriver(stack, record);
  if (!isProdExample(stack)) return;
  throw new Refusal(
    `${stack.name} is bound to servers, and ${stack.file} is only the example. Restore topologies/${stack.name}.yaml.`,
  );
}

/**
 * Proves that the cluster and the hosts that answer are the ones the stack is bound to, and refuses if not.
 * What does not answer is `skip`: the pinned CA and host keys still keep every later call from a stranger.
 */
export async function proveIdentity(stack: Stack): Promise<Verdict[]> {
  const record = readRecord(stack);
  if (!record) return [{ id: "identity", status: "skip", detail: `the stack ${stack.name} is bound to nothing yet` }];
  refuseOtherFile(stack, record);
  const { fingerprint } = record;
  if (!fingerprint) refuseForeignCredentials(stack, undefined);
  return Promise.all([
    ...(fingerprint ? [verdictOf(CLUSTER_PROOF, () => proveCluster(stack, fingerprint))] : []),
    ...Object.keys(record.hosts).map((node) => verdictOf(`identity/${node}`, () => proveHost(stack, record, node))),
  ]);
}

export function clusterIsProved(proof: readonly Verdict[]): boolean {
  return proof.some(({ id, status }) => id === CLUSTER_PROOF && status === "ok");
}

/** Targets that are known not to answer, or not to be the stack's, each with the reason. They are not dialled. */
export interface Unconfirmed {
  readonly cluster?: string;
  readonly hosts?: Readonly<Record<string, string>>;
}

export function unreachableIn(proof: readonly Verdict[]): Unconfirmed {
  const skips = proof.filter(({ status }) => status === "skip");
  const hosts = skips.filter(({ id }) => id !== CLUSTER_PROOF).map(({ id, detail }) => [id.split("/")[1], detail]);
  return {
    cluster: skips.find(({ id }) => id === CLUSTER_PROOF)?.detail,
    hosts: Object.fromEntries(hosts) as Record<string, string>,
  };
}

/** The stack's cluster, once it has answered. Refuses if another does, and throws `Unreachable` if none does. */
export async function provedCluster(stack: Stack): Promise<Kubectl> {
  const kubectl = await clusterOf(stack);
  const record = requireRecord(stack);
  refuseOtherFile(stack, record);
  await proveCluster(stack, record.fingerprint ?? "");
  return kubectl;
}
