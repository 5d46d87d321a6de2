import { randomBytes } from "node:crypto";
import { ciliumVersionOf } from "../../model/cluster/cilium";
import { internalAddressOf } from "../../model/contract/names";
import { NestorError, Refusal } from "../../model/common/errors";
import { isOfNamesake, recoveryHint } from "../../model/hosts/identity";
import { fingerprintOf, shortFingerprint, type Credentials } from "../../model/hosts/kubeconfig";
import type { HostFacts } from "../../model/hosts/preflight";
import { controlNodes } from "../../model/topology/nodes";
import { credentialsPath, kubectlOn } from "../kube/credentials";
import { surveyHosts } from "../hosts/survey";
import { bindHosts } from "../hosts/register";
import { forgetHost, updateRecord } from "../stack/identity-record";
import type { LiveNode } from "../../model/phase/live-objects";
import { apiRoute } from "../kube/api-route";
import { credentialsIn } from "../stack/kubeconfig/read";
import type { Stack } from "../stack";
import { closeTunnel } from "../hosts/tunnel";
import { readSystemObjects, type SystemObjects } from "./observe";

/** A running cluster and its hosts, seen but not yet bound. */
export interface Candidate {
  readonly fingerprint: string;
  readonly server: string;
  readonly version?: string;
  readonly ciliumVersion?: string;
  readonly members: readonly { readonly name: string; readonly version: string }[];
  readonly hosts: readonly HostFacts[];
  /** Retired nodes at whose address something else now answers, such as the same server reinstalled. */
  readonly replaced: readonly string[];
}

function offeredCredentials(stack: Stack): Credentials {
  const file = credentialsPath(stack);
  const all = credentialsIn([file]);
  const isOneCluster = new Set(all.map(({ cluster }) => fingerprintOf(cluster))).size === 1;
  const chosen = all.find(({ context }) => context === stack.name) ?? (isOneCluster ? all[0] : undefined);
  if (chosen) return { cluster: chosen.cluster, user: chosen.user };
  throw new NestorError(
    all.length
      ? `${file} holds several clusters. Name the context of the one to adopt ${stack.name}.`
      : `${file} holds no cluster. Copy /etc/kubernetes/admin.conf from a control node to it, or set \`kubeconfig:\`. ` +
          recoveryHint(stack.name),
  );
}

function mismatchesOf(stack: Stack, nodes: readonly LiveNode[], hosts: readonly HostFacts[]): string[] {
  const declared = [...stack.topology.nodes, ...stack.topology.retiredNodes].map(({ name }) => name);
  const undeclared = nodes.map(({ metadata }) => metadata.name).filter((name) => !declared.includes(name));
  return [
    ...undeclared.map((name) => `the cluster has a node ${name}, and the topology has none`),
    ...nodes.flatMap(({ metadata, status }) => {
      const [runtime] = status?.nodeInfo?.containerRuntimeVersion?.split(":") ?? [];
      return runtime && runtime !== "containerd" ? `${metadata.name} runs ${runtime}, and nestor needs containerd` : [];
    }),
    ...hosts.flatMap(({ node, marker, machineId, runsKubernetes }) => {
      const expected = nodes.find(({ metadata }) => metadata.name === node)?.status?.nodeInfo?.machineID;
      if (marker && marker.split(" ")[0] !== stack.name) return `${node} belongs to another stack: found "${marker}"`;
      if (expected === undefined) return runsKubernetes ? `${node} is a member of another cluster` : [];
      // A member that was reinstalled is bare, and `up` joins it again.
      if (expected === machineId || !runsKubernetes) return [];
      return `${node} is not the cluster's ${node}: expected the machine id ${expected}, found ${machineId}`;
    }),
  ];
}

function unfit({ file }: Stack, problems: readonly string[]): Refusal {
  const list = problems.map((problem) => `\n  ${problem}`).join("");
  return new Refusal(`this cluster can't be adopted as ${file} describes it:${list}\nNothing was changed.`);
}

/** The hosts are not bound yet, so a tunnel through them is one of its own, under the keys that they have just shown. */
async function readThrough(
  stack: Stack,
  credentials: Credentials,
  seen: readonly HostFacts[],
): Promise<[system: SystemObjects, nodes: LiveNode[]]> {
  const hosts = Object.fromEntries(
    seen.map(({ node, hostKeys, address }) => [node, { hostKeys, address, marked: false }]),
  );
  const carriers = { id: randomBytes(8).toString("hex"), hosts };
  const route = await apiRoute(stack, credentials, carriers);
  const kubectl = kubectlOn(stack, route);
  try {
    return [await readSystemObjects(kubectl), await kubectl.list<LiveNode>("nodes")];
  } finally {
    if (route.tunnel) await closeTunnel(carriers);
  }
}

/** Reads the cluster in the stack's kubeconfig and the hosts in its topology, and refuses unless they are one. */
export async function examine(stack: Stack, boundTo: string | undefined): Promise<Candidate> {
  const credentials = offeredCredentials(stack);
  const fingerprint = fingerprintOf(credentials.cluster);
  if (boundTo && boundTo !== fingerprint) {
    throw new Refusal(
      `the stack ${stack.name} describes another cluster: expected ${shortFingerprint(boundTo)}, found ` +
        `${shortFingerprint(fingerprint)} in ${credentialsPath(stack)}. Give that one a topology with a new name.`,
    );
  }
  const [{ hosts: kept, unreachable }, retired] = await Promise.all([
    surveyHosts(stack, { pinned: false }),
    surveyHosts(stack, { pinned: false, nodes: stack.topology.retiredNodes }),
  ]);
  // The API may lie behind a control node's SSH, and dialling it from here would then hide the real fault.
  const deadControls = unreachable.filter(({ node }) => controlNodes(stack.topology).some(({ name }) => name === node));
  if (deadControls.length === controlNodes(stack.topology).length)
    throw unfit(
      stack,
      unreachable.map(({ reason }) => reason),
    );
  const [{ find, configuration, cilium }, nodes] = await readThrough(stack, credentials, kept);
  const isMember = ({ node, machineId, runsKubernetes }: HostFacts): boolean =>
    runsKubernetes &&
    nodes.some(({ metadata, status }) => metadata.name === node && status?.nodeInfo?.machineID === machineId);
  const hosts = [...kept, ...retired.hosts.filter(isMember)];
  const problems = [
    ...(find("ConfigMap", "kubeadm-config") ? [] : ["kubeadm did not create this cluster"]),
    ...unreachable.map(({ reason }) => reason),
    ...hosts.filter(({ hasSudo }) => !hasSudo).map(({ node }) => `${node} has no sudo without a password`),
    ...mismatchesOf(stack, nodes, hosts),
  ];
  if (problems.length) throw unfit(stack, problems);
  const addressOf = (host: HostFacts): string =>
    internalAddressOf(nodes.find(({ metadata }) => metadata.name === host.node)) ?? host.address;
  return {
    fingerprint,
    replaced: retired.hosts.filter((host) => !isMember(host)).map(({ node }) => node),
    server: credentials.cluster.server,
    version: configuration?.kubernetesVersion?.replace(/^v/, ""),
    ciliumVersion: ciliumVersionOf(cilium),
    members: nodes.map(({ metadata, status }) => ({
      name: metadata.name,
      version: status?.nodeInfo?.kubeletVersion ?? "",
    })),
    hosts: hosts.map((host) => ({ ...host, address: addressOf(host) })),
  };
}

/** A cluster counts as adopted unless a stack of this name created it, and then lost its record or its state. */
export async function bindCandidate(
  stack: Stack,
  { fingerprint, version, ciliumVersion, hosts, replaced }: Candidate,
): Promise<void> {
  await updateRecord(stack, (record) => {
    const isOwnWork = hosts.every(({ runsKubernetes, origin }) => !runsKubernetes || isOfNamesake(origin, stack.name));
    const adopted = record.fingerprint ? record.adopted : !isOwnWork;
    return { ...record, fingerprint, kubernetesVersion: version, ciliumVersion, adopted };
  });
  for (const node of replaced) await forgetHost(stack, node);
  await bindHosts(stack, hosts);
}
