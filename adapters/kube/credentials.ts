import fs from "node:fs";
import path from "node:path";
import { operatorHome } from "../system/project";
import { digestOf } from "../../model/common/digest";
import { messageOf, NestorError, Refusal, Unreachable } from "../../model/common/errors";
import { API_NAME } from "../../model/cluster/kubeadm-settings";
import { urlOf } from "../../model/contract/names";
import {
  fingerprintOf,
  kubeconfigOf,
  opensTunnel,
  shortFingerprint,
  type Credentials,
} from "../../model/hosts/kubeconfig";
import { recoveryHint } from "../../model/hosts/identity";
import { controlNodes } from "../../model/topology/nodes";
import { readIfPresent, writeAtomically } from "../system/files";
import { readRecord, requireRecord, updateRecord } from "../stack/identity-record";
import { mergeContext, removeContext } from "../stack/kubeconfig/edit";
import { credentialsIn, credentialsInTexts, type NamedCredentials } from "../stack/kubeconfig/read";
import { apiRoute, selfOpening, serverOf, sparedFromProxy, type ApiRoute } from "./api-route";
import { Kubectl } from "./kubectl";
import { driverOf } from "../machines/driver";
import type { Stack } from "../stack";

export function credentialsPath({ root, folder, topology }: Stack): string {
  return topology.kubeconfig ? path.resolve(root, topology.kubeconfig) : path.join(folder, "kubeconfig");
}

function operatorKubeconfig(): string {
  return path.join(operatorHome(), ".kube", "config");
}

function isSameFile(...files: [string, string]): boolean {
  const [one, other] = files.map((file) => (fs.existsSync(file) ? fs.realpathSync(file) : file));
  return one === other;
}

function verifiedCopies(stack: Stack): string {
  return path.join(stack.folder, "proved");
}

function pick(stack: Stack, candidates: NamedCredentials[], fingerprint: string): NamedCredentials | undefined {
  const ours = candidates.filter(({ cluster }) => fingerprintOf(cluster) === fingerprint);
  return ours.find(({ context }) => context === stack.name) ?? ours[0];
}

function exportedCredentials(stack: Stack, fingerprint: string): NamedCredentials | undefined {
  const files = (process.env.KUBECONFIG ?? "").split(path.delimiter).filter(Boolean);
  try {
    return pick(stack, credentialsIn(files), fingerprint);
  } catch {
    return undefined;
  }
}

/** Says so when an exported KUBECONFIG is passed over. */
export function exportedKubeconfigNotice(stack: Stack): string | undefined {
  if (!process.env.KUBECONFIG) return undefined;
  const fingerprint = readRecord(stack)?.fingerprint;
  if (fingerprint && exportedCredentials(stack, fingerprint)) return undefined;
  return `KUBECONFIG does not hold the cluster of the stack ${stack.name}, so it is passed over.`;
}

/** Refuses when the stack's own kubeconfig holds clusters, and none is the one that the stack is bound to. */
export function refuseForeignCredentials(stack: Stack, fingerprint: string | undefined): void {
  const file = credentialsPath(stack);
  const found = credentialsIn([file]).map(({ cluster }) => ({ ...cluster, fingerprint: fingerprintOf(cluster) }));
  if (found.length === 0 || found.some((cluster) => cluster.fingerprint === fingerprint)) return;
  const names = found.map((cluster) => `${shortFingerprint(cluster.fingerprint)} at ${cluster.server}`).join(", ");
  throw new Refusal(
    fingerprint
      ? `${file} is not the kubeconfig of the stack ${stack.name}: expected the cluster ${shortFingerprint(fingerprint)}, ` +
          `found ${names}. Put the right file back, or move this one away and \`nestor up\` fetches it again.`
      : `the stack ${stack.name} has no cluster yet, but ${file} holds ${names}. ` +
          `Run \`nestor stack adopt -s ${stack.name}\` to bind to that cluster, or move the file away to create a new one. ` +
          recoveryHint(stack.name),
  );
}

/** Credentials whose CA is the one that the stack is bound to, so TLS lets them reach no other cluster. */
export function verifiedCredentials(stack: Stack): Credentials {
  const fingerprint = readRecord(stack)?.fingerprint;
  if (!fingerprint)
    throw new Unreachable(
      `the stack ${stack.name} has no cluster yet. Run \`nestor up -s ${stack.name}\`. ${recoveryHint(stack.name)}`,
    );
  const file = credentialsPath(stack);
  const exported = exportedCredentials(stack, fingerprint);
  // The context that we publish for a tunnel holds no login of its own.
  const credentials = exported && !opensTunnel(exported) ? exported : pick(stack, credentialsIn([file]), fingerprint);
  if (credentials) return { cluster: credentials.cluster, user: credentials.user };
  refuseForeignCredentials(stack, fingerprint);
  throw new Unreachable(`the credentials in ${file} are missing. \`nestor up -s ${stack.name}\` fetches them again.`);
}

export function verifiedRoute(stack: Stack): Promise<ApiRoute> {
  return apiRoute(stack, verifiedCredentials(stack), readRecord(stack));
}

/** What state holds. The provider runs in the project's folder. */
export async function providerKubeconfig(stack: Stack): Promise<string> {
  return JSON.stringify(kubeconfigOf(stack.name, selfOpening(stack, await verifiedRoute(stack), ".")));
}

/** kubectl reads a private copy of what was verified, so swapping a file after the check changes nothing. */
function verifiedCopy(stack: Stack, credentials: Credentials): string {
  const text = JSON.stringify(kubeconfigOf(stack.name, credentials));
  const kubeconfig = path.join(verifiedCopies(stack), digestOf(text));
  if (readIfPresent(kubeconfig) !== text) writeAtomically(kubeconfig, text);
  return kubeconfig;
}

/** For a program that starts kubectl itself, and may restart the node that carries the tunnel. */
export async function kubectlEnvironment(stack: Stack): Promise<NodeJS.ProcessEnv> {
  const verified = verifiedCredentials(stack);
  const route = await apiRoute(stack, verified, readRecord(stack));
  return {
    KUBECONFIG: verifiedCopy(stack, selfOpening(stack, route, stack.root, verifiedCopy(stack, verified))),
    NO_PROXY: sparedFromProxy(serverOf(route.credentials).host),
  };
}

export function kubectlOn(stack: Stack, { credentials, tunnel }: ApiRoute): Kubectl {
  const kubeconfig = verifiedCopy(stack, credentials);
  return new Kubectl({ kubeconfig, context: stack.name }, stack.root, { host: serverOf(credentials).host, tunnel });
}

export async function kubectlWith(stack: Stack, credentials: Credentials): Promise<Kubectl> {
  return kubectlOn(stack, await apiRoute(stack, credentials, readRecord(stack)));
}

export async function clusterOf(stack: Stack): Promise<Kubectl> {
  return kubectlWith(stack, verifiedCredentials(stack));
}

export async function serverUrl(stack: Stack): Promise<string> {
  const { network } = stack.topology;
  const driver = await driverOf(stack);
  const { hosts } = requireRecord(stack);
  const endpoint = network.controlPlaneEndpoint;
  // Behind a balancer, the stack must outlive any one node.
  const isOneNode = stack.topology.nodes
    .concat(stack.topology.retiredNodes)
    .some(({ name, address }) => endpoint === name || endpoint === address);
  const declared = stack.topology.kind === "prod" && endpoint !== API_NAME && !(network.balancer && isOneNode);
  const address =
    (declared ? endpoint : undefined) ??
    (await driver.virtualAddress(stack)) ??
    controlNodes(stack.topology).flatMap(({ name }) => hosts[name]?.address ?? [])[0];
  if (!address) throw new NestorError(`No control node of the stack ${stack.name} is bound yet. Run \`nestor up\`.`);
  return urlOf("https", await driver.reach(stack, { host: address, port: network.controlPlanePort }));
}

/** The context is a convenience, so trouble with the operator's file comes back as a notice and stops nothing. */
export async function publishContext(stack: Stack): Promise<string | undefined> {
  // An exported copy may be out of date, or lead through a tunnel.
  const own = pick(stack, credentialsIn([credentialsPath(stack)]), requireRecord(stack).fingerprint ?? "");
  const { cluster, user } = own ?? verifiedCredentials(stack);
  const route = await apiRoute(stack, { cluster, user }, readRecord(stack));
  // Where the two files are one, it has the only copy of the login.
  const isOnlyCopy = isSameFile(credentialsPath(stack), operatorKubeconfig());
  const published = isOnlyCopy ? { cluster, user } : selfOpening(stack, route, stack.root);
  return mergeContext(operatorKubeconfig(), stack.name, published).then(
    () => undefined,
    (error: unknown) => `The context ${stack.name} was not written. ${messageOf(error)}`,
  );
}

/** Binds the stack to the cluster of a node's admin.conf, and keeps its credentials under the stack's name. */
export async function storeCredentials(stack: Stack, adminConf: string): Promise<void> {
  const [admin] = credentialsInTexts([{ file: "admin.conf", text: adminConf }]);
  if (!admin) throw new NestorError("The node's admin.conf holds no cluster. Run `nestor up` again.");
  const fingerprint = fingerprintOf(admin.cluster);
  const serverName = new URL(admin.cluster.server).hostname;
  const cluster = { ...admin.cluster, server: await serverUrl(stack), "tls-server-name": serverName };
  await updateRecord(stack, (record) => {
    // In one write, since a fingerprint with no version is taken for that of release 0.2.0.
    if (!record.fingerprint) return { ...record, fingerprint, kubernetesVersion: stack.topology.kubernetesVersion };
    if (record.fingerprint === fingerprint) return record;
    throw new Refusal(
      `the control node runs another cluster than the stack ${stack.name}: expected ` +
        `${shortFingerprint(record.fingerprint)}, found ${shortFingerprint(fingerprint)}. See \`nestor stack adopt\`.`,
    );
  });
  await mergeContext(credentialsPath(stack), stack.name, { cluster, user: admin.user }, true);
  await publishContext(stack);
}

/** Takes the login alone from a node's admin.conf. The address may be the user's own, and lead through a tunnel. */
export async function storeLogin(stack: Stack, adminConf: string): Promise<void> {
  const fingerprint = requireRecord(stack).fingerprint ?? "";
  const own = pick(stack, credentialsIn([credentialsPath(stack)]), fingerprint);
  const admin = pick(stack, credentialsInTexts([{ file: "admin.conf", text: adminConf }]), fingerprint);
  if (!own || !admin) return storeCredentials(stack, adminConf);
  await mergeContext(credentialsPath(stack), stack.name, { cluster: own.cluster, user: admin.user }, true);
  await publishContext(stack);
}

/** For a cluster that is known to be gone: drops its contexts and credentials, and unbinds the stack from it. */
export async function forgetCluster(stack: Stack): Promise<void> {
  const fingerprint = readRecord(stack)?.fingerprint;
  if (!fingerprint) return;
  const file = credentialsPath(stack);
  // A damaged or locked file of the operator's must not keep a bench alive.
  await removeContext(operatorKubeconfig(), stack.name, fingerprint).catch(() => undefined);
  await removeContext(file, stack.name, fingerprint);
  if (file !== operatorKubeconfig() && credentialsIn([file]).length === 0) fs.rmSync(file, { force: true });
  fs.rmSync(verifiedCopies(stack), { recursive: true, force: true });
  await updateRecord(stack, (record) => ({
    ...record,
    fingerprint: undefined,
    kubernetesVersion: undefined,
    ciliumVersion: undefined,
    adopted: undefined,
    leftovers: undefined,
    mounted: undefined,
    converging: undefined,
  }));
}
