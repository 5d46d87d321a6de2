import { allowRule } from "../../model/cluster/hardening";
import { controlMembers, namesOf, nodesWhere } from "../../model/cluster/hosts";
import type { ClusterView, HostsView, NodeState } from "../../model/cluster/state";
import { changeNode } from "../hosts/change";
import { applyAll, type Session, type Work } from "./session";
import { randomInt } from "node:crypto";
import { discoveryConfig, initConfig, joinConfig, patchFiles } from "../../model/cluster/kubeadm-config";
import { NestorError } from "../../model/common/errors";
import { newcomerFiles } from "../../model/cluster/node-settings";
import { refOf } from "../../model/phase/kube-object";
import { firstImages } from "../../model/upstream/images/cluster";
import { runPlaybook } from "../ansible/run";
import { verifiedCredentials } from "../kube/credentials";
import { fetchCredentials } from "./connect";
import { awaitHealthyEtcd, removeEtcdMember } from "./etcd";
import { awaitNodes, observeHosts } from "./observe";

/** `hardening` comes after `bootstrap`, which is too late for a newcomer that the members' firewalls shut out. */
export async function allowThroughFirewalls(
  { stack }: Work,
  view: HostsView,
  newcomers: readonly string[],
): Promise<void> {
  const walled = nodesWhere(view, [...view.nodes.keys()], ({ hardening }) => hardening.includes("ufw"));
  // A newcomer may have kept its own firewall from an earlier stay, and not know the present members.
  const sourcesFor = (node: string): string[] =>
    Object.entries(view.settings.addresses).flatMap(([name, address]) =>
      newcomers.includes(node) || newcomers.includes(name) ? address : [],
    );
  await Promise.all(
    walled.map(async (node) => {
      for (const source of sourcesFor(node)) {
        const command = ["ufw", "prepend", ...allowRule(source).split(" "), "comment", "nestor"];
        await changeNode(stack, node, { name: "allow-newcomer", command });
      }
    }),
  );
}

/** A worker's packages and images may be downloaded within it. */
const TOKEN_LIFE_MS = 60 * 60_000;

function networkOf(
  { settings, foreignNetwork }: HostsView & Partial<ClusterView>,
  version: string,
): { images: string[]; bridge: boolean } {
  if (foreignNetwork) return { images: [], bridge: false };
  return { images: firstImages(version, settings), bridge: settings.cni === "bridge" };
}

/** Creates the cluster on `first`, while the other nodes are prepared. Returns those that were. */
export async function createCluster(work: Work, hosts: HostsView, first: string): Promise<string[]> {
  const { stack, log, progress } = work;
  const others = namesOf(stack.topology.nodes).filter((name) => name !== first && hosts.nodes.has(name));
  const configs = { [first]: initConfig(hosts.settings, first, hosts.nodes.get(first) as NodeState) };
  const patches = { [first]: { ...patchFiles(hosts.settings, first), ...newcomerFiles(hosts, true) } };
  progress(`creating the cluster on ${first}`);
  const kubeadm = { configs, patches, ...networkOf(hosts, hosts.settings.version) };
  await runPlaybook(stack, "init", { limit: [first, ...others], vars: { kubeadm }, log });
  await fetchCredentials(work, first);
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

/** The `unprepared` ones are prepared in the same task. They get the cluster's version, even if an upgrade follows. */
export async function join(
  session: Session,
  view: ClusterView,
  nodes: readonly string[],
  { unprepared, donor }: { readonly unprepared?: readonly string[]; readonly donor?: string },
): Promise<void> {
  const { stack, log, progress } = session;
  progress(`joining ${nodes.join(", ")}`);
  await allowThroughFirewalls(session, view, nodes);
  const authority = Buffer.from(verifiedCredentials(stack).cluster["certificate-authority-data"] ?? "", "base64");
  const discovery = discoveryConfig(view.endpoint, authority.toString());
  await withJoinToken(session, (token) => {
    const configs = Object.fromEntries(nodes.map((node) => [node, joinConfig(view.settings, node, !!donor, token)]));
    const files = newcomerFiles(view, !!donor);
    const patches = Object.fromEntries(
      nodes.map((node) => [node, { ...patchFiles(view.settings, node, view.configuration), ...files }]),
    );
    const kubeadm = { configs, patches, discovery, token, donor, ...networkOf(view, view.version) };
    return runPlaybook(stack, "join", {
      limit: nodes,
      vars: { kubeadm, unprepared, install_version: view.version },
      log,
    });
  });
  const needsSubnet = view.settings.cni === "bridge" && !view.foreignNetwork;
  await awaitNodes(session, nodes, "registered", ({ podSubnet }) => !needsSubnet || podSubnet !== undefined);
}

/** A node resets itself when kubeadm fails, whereas a failure after kubeadm leaves a sound member. */
async function dropMemberIfReset(session: Session, view: ClusterView, node: string): Promise<void> {
  const state = (await observeHosts(session, view, [node])).nodes.get(node);
  if (state && !state.control) await removeEtcdMember(session, view, node);
}

export async function joinControl(
  session: Session,
  view: ClusterView,
  node: string,
  isPrepared: boolean,
): Promise<void> {
  const { stack, log, progress } = session;
  // Apart from the join, so that etcd's health is judged just before its members change.
  if (!isPrepared) {
    progress(`preparing ${node}`);
    await runPlaybook(stack, "prepare", { limit: [node], vars: { install_version: view.version }, log });
  }
  const [donor] = controlMembers(view);
  if (!donor) throw new NestorError(`${node} needs the control plane's keys, and no control node answers over SSH.`);
  // A join that was killed may have got as far as etcd.
  await removeEtcdMember(session, view, node);
  await awaitHealthyEtcd(session, view);
  try {
    await join(session, view, [node], { donor });
  } catch (error) {
    await dropMemberIfReset(session, view, node).catch((cleanup: unknown) => log(String(cleanup)));
    throw error;
  }
  await awaitHealthyEtcd(session, view);
}
