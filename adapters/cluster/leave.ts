import { NestorError } from "../../model/common/errors";
import { MARKER_PATH } from "../../model/hosts/identity";
import { namesOf } from "../../model/cluster/hosts";
import { refuseDataLoss, type Volume } from "../../model/cluster/removal";
import type { ClusterView } from "../../model/cluster/state";
import type { TopologyNode } from "../../model/topology/types";
import { effectiveHealth, type CephCluster } from "../../model/verdicts/health/storage";
import { emptyCephHost, osdHosts } from "../kube/ceph";
import { runPlaybook } from "../ansible/run";
import { forgetHost, updateRecord } from "../stack/identity-record";
import { changeNode } from "../hosts/change";
import { closeConnections } from "../hosts/ssh";
import type { Stack } from "../stack";
import { drain } from "./drain";
import { removableMember, removeEtcdMember } from "./etcd";
import { remove, type Session, type Work } from "./session";

const CEPH = { namespace: "rook-ceph" };

/** A bench's node may be gone from the file, and must still be in the inventory that resets it. */
function withRetired(stack: Stack, names: readonly string[]): Stack {
  const { topology } = stack;
  const listed = [...topology.nodes, ...topology.retiredNodes].map(({ name }) => name);
  const unlisted = names
    .filter((name) => !listed.includes(name))
    .map((name): TopologyNode => ({ ...(topology.nodes[0] as TopologyNode), name, address: undefined }));
  return { ...stack, topology: { ...topology, retiredNodes: [...topology.retiredNodes, ...unlisted] } };
}

/** With `bare`, also removes all that bootstrap installed. */
export async function resetNodes(
  { stack, log, progress }: Work,
  nodes: readonly string[],
  bare: boolean,
): Promise<void> {
  progress(`resetting ${nodes.join(", ")}`);
  await runPlaybook(withRetired(stack, nodes), "reset", { limit: nodes, vars: { reset: { nodes, bare } }, log });
}

export async function refuseLastCopies(
  { kubectl }: Session,
  view: ClusterView,
  leaving: readonly string[],
): Promise<void> {
  if (leaving.length === 0) return;
  const [volumes, hosts, [ceph]] = await Promise.all([
    kubectl.list<Volume>("persistentvolumes"),
    osdHosts(kubectl),
    kubectl.list<CephCluster>("cephclusters.ceph.rook.io", CEPH),
  ]);
  // The Deployments of a host that left earlier stay until its OSDs are purged.
  const present = namesOf(view.liveNodes).filter((name) => hosts.includes(name));
  refuseDataLoss(leaving, volumes, { osdHosts: present, health: effectiveHealth(ceph?.status?.ceph) });
}

function hasControlPlane(view: ClusterView, node: string): boolean {
  return view.nodes.get(node)?.control || view.liveNodes.some(({ name, control }) => name === node && control);
}

async function deleteNode(session: Session, node: string): Promise<void> {
  await remove(session, { resource: "node", name: node });
}

export async function forgetStale(session: Session, view: ClusterView, node: string): Promise<void> {
  session.progress(`forgetting the earlier ${node}`);
  if (hasControlPlane(view, node)) await removeEtcdMember(session, view, node);
  // Its kubelet may be running, from a join that was cut short, and would register again.
  if (view.nodes.get(node)?.unfinished) await resetNodes(session, [node], false);
  await deleteNode(session, node);
}

export interface LeaveOptions {
  readonly bare: boolean;
  /** Evicts every pod, whatever its budget. */
  readonly force?: boolean;
  /** It will not join again, so its OSDs go too. */
  readonly forGood?: boolean;
}

/** Drains the node, takes it out of etcd, resets it and deletes it. Each step may be repeated. */
export async function leaveCluster(
  session: Session,
  view: ClusterView,
  node: string,
  options: LeaveOptions,
): Promise<void> {
  const live = view.liveNodes.find(({ name }) => name === node);
  const state = view.nodes.get(node);
  if (!state && live?.ready && view.record.hosts[node]) {
    throw new NestorError(
      `${node} is Ready but does not answer over SSH, so it can't be stopped. Fix its SSH access, or power it off ` +
        "and wait for it to show as NotReady.",
    );
  }
  const inEtcd = hasControlPlane(view, node) && (await removableMember(session, view, node));
  const purgeOsds = options.forGood ? await emptyCephHost(session.kubectl, node, session.progress) : undefined;
  // A node that is down ends none of its pods; they go with the Node object.
  if (live?.ready && (state?.member ?? true)) await drain(session, node, options);
  await purgeOsds?.();
  // Before etcd, or the VIP would stay for seconds with an API server that has lost its store.
  if (state?.control && state.running.includes("keepalived")) {
    const command = ["systemctl", "disable", "--now", "keepalived"];
    await changeNode(session.stack, node, { name: "stop-keepalived", command });
  }
  if (inEtcd) await removeEtcdMember(session, view, node);
  if (state && view.record.adopted) {
    const options = { limit: [node], vars: { stopping: node }, log: session.log };
    await runPlaybook(withRetired(session.stack, [node]), "stop-member", options);
  } else if (state) {
    await resetNodes(session, [node], options.bare);
  }
  await deleteNode(session, node);
}

/** Frees a host that has left, so that any stack may claim it. */
export async function releaseHost({ stack }: Work, node: string, reachable: boolean): Promise<void> {
  if (reachable) {
    // First, since a marked host without its marker fails the identity check.
    await updateRecord(stack, (record) => {
      const host = record.hosts[node];
      return host ? { ...record, hosts: { ...record.hosts, [node]: { ...host, marked: false } } } : record;
    });
    await changeNode(stack, node, { name: "remove-marker", command: ["rm", "-f", MARKER_PATH] });
  }
  await closeConnections(stack, node);
  await forgetHost(stack, node);
}
