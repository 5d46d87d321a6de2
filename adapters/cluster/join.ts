import { randomInt } from "node:crypto";
import { discoveryConfig, initConfig, joinConfig, patchFiles } from "../../model/cluster/kubeadm-config";
import { NestorError } from "../../model/common/errors";
import { controlMembers, namesOf } from "../../model/cluster/hosts";
import { newcomerFiles } from "../../model/cluster/node-settings";
import type { ClusterView, HostsView, NodeState } from "../../model/cluster/state";
import { refOf } from "../../model/phase/kube-object";
import { runPlaybook } from "../ansible/run";
import { provedCredentials } from "../kube/credentials";
import { fetchCredentials } from "./connect";
import { awaitHealthyEtcd, removeEtcdMember } from "./etcd";
import { admitThroughFirewalls } from "./firewall";
import { awaitNodes, observeHosts } from "./observe";
import { applyAll, type Session, type Work } from "./session";

const TOKEN_LIFE_MS = 15 * 60_000;

/** Creates the cluster on `first`, while the other nodes are prepared. Returns those that were. */
export async function createCluster(work: Work, hosts: HostsView, first: string): Promise<string[]> {
  const { stack, log, progress } = work;
  const others = namesOf(stack.topology.nodes).filter((name) => name !== first && hosts.nodes.has(name));
  const configs = { [first]: initConfig(hosts.settings, first, hosts.nodes.get(first) as NodeState) };
  const patches = { [first]: { ...patchFiles(hosts.settings, first), ...newcomerFiles(hosts, true) } };
  progress(`creating the cluster on ${first}`);
  const outcomes = await Promise.allSettled([
    runPlaybook(stack, "init", { limit: [first], vars: { kubeadm: { configs, patches } }, log }).then(() =>
      fetchCredentials(work, first),
    ),
    others.length > 0 && runPlaybook(stack, "prepare", { limit: others, log }),
  ]);
  for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
  return others;
}

function randomText(length: number): string {
  return Array.from({ length }, () => randomInt(36).toString(36)).join("");
}

/** A token lives for one join. If we are killed, it expires by itself. */
async function withJoinToken(session: Session, join: (token: string) => Promise<unknown>): Promise<void> {
  const [id, secret] = [randomText(6), randomText(16)];
  const metadata = { name: `bootstrap-token-${id}`, namespace: "kube-system" };
  const stringData = {
    "token-id": id,
    "token-secret": secret,
    expiration: new Date(Date.now() + TOKEN_LIFE_MS).toISOString(),
    "usage-bootstrap-authentication": "true",
    "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
  };
  const token = { apiVersion: "v1", kind: "Secret", type: "bootstrap.kubernetes.io/token", metadata, stringData };
  await applyAll(session, [token]);
  try {
    await join(`${id}.${secret}`);
  } finally {
    await session.kubectl
      .within(() => 10)
      .delete(refOf(token))
      .catch(() => undefined);
  }
}

/** A newcomer gets the version that the cluster runs, even if an upgrade follows. */
export async function prepareNewcomers(
  { stack, log, progress }: Work,
  view: ClusterView,
  nodes: string[],
): Promise<void> {
  if (nodes.length === 0) return;
  progress(`preparing ${nodes.join(", ")}`);
  await runPlaybook(stack, "prepare", { limit: nodes, vars: { install_version: view.version }, log });
}

export async function join(
  session: Session,
  view: ClusterView,
  nodes: readonly string[],
  donor?: string,
): Promise<void> {
  const { stack, log, progress } = session;
  progress(`joining ${nodes.join(", ")}`);
  await admitThroughFirewalls(session, view, nodes);
  const authority = Buffer.from(provedCredentials(stack).cluster["certificate-authority-data"] ?? "", "base64");
  const discovery = discoveryConfig(view.endpoint, authority.toString());
  await withJoinToken(session, (token) => {
    const configs = Object.fromEntries(nodes.map((node) => [node, joinConfig(view.settings, node, !!donor, token)]));
    const files = newcomerFiles(view, !!donor);
    const patches = Object.fromEntries(nodes.map((node) => [node, { ...patchFiles(view.settings, node), ...files }]));
    const kubeadm = { configs, patches, discovery, token, donor };
    return runPlaybook(stack, "join", { limit: nodes, vars: { kubeadm }, log });
  });
  const needsSubnet = view.settings.cni === "bridge" && !view.record.adopted;
  await awaitNodes(session, nodes, "registered", ({ podSubnet }) => !needsSubnet || podSubnet !== undefined);
}

/** A node resets itself when kubeadm fails, whereas a failure after kubeadm leaves a sound member. */
async function dropMemberIfReset(session: Session, view: ClusterView, node: string): Promise<void> {
  const state = (await observeHosts(session, view, [node])).nodes.get(node);
  if (state && !state.control) await removeEtcdMember(session, view, node);
}

export async function joinControl(session: Session, view: ClusterView, node: string): Promise<void> {
  const [donor] = controlMembers(view);
  if (!donor) throw new NestorError(`${node} needs the control plane's keys, and no control node answers over SSH.`);
  // A join that was killed may have got as far as etcd.
  await removeEtcdMember(session, view, node);
  await awaitHealthyEtcd(session, view);
  try {
    await join(session, view, [node], donor);
  } catch (error) {
    await dropMemberIfReset(session, view, node).catch((cleanup: unknown) => session.log(String(cleanup)));
    throw error;
  }
  await awaitHealthyEtcd(session, view);
}
