import { NestorError, Refusal } from "../common/errors";
import { markerOf } from "../hosts/identity";
import { fingerprintOf } from "../hosts/kubeconfig";
import { refuseTooOldToCreate } from "./refusals";
import type { HostsView, NodeState } from "./state";
import { controlNodes } from "../topology/nodes";
import type { TopologyNode } from "../topology/types";

/** Sorted, so that the order of the file decides nothing. */
export function namesOf(nodes: readonly Pick<TopologyNode, "name">[]): string[] {
  return nodes.map(({ name }) => name).sort();
}

export function nodesWhere(
  view: HostsView,
  names: readonly string[],
  test: (node: NodeState, name: string) => boolean,
): string[] {
  return names.filter((name) => {
    const node = view.nodes.get(name);
    return node !== undefined && test(node, name);
  });
}

export function unreachableNodes(view: HostsView): string[] {
  return namesOf(view.topology.nodes).filter((name) => !view.nodes.has(name));
}

/** The control nodes that answer and belong to the cluster, those that the topology keeps first. */
export function controlMembers(view: HostsView): string[] {
  const names = new Set([...namesOf(controlNodes(view.topology)), ...[...view.nodes.keys()].sort()]);
  return nodesWhere(view, [...names], ({ member, control }) => member && control);
}

/** The VIP that nestor's keepalived has on the node, or else empty. */
export function carriedVip({ balancer }: NodeState): string {
  return balancer.split(" ")[0] ?? "";
}

function clusterFingerprint({ authority }: NodeState): string {
  return fingerprintOf({ server: "", "certificate-authority-data": Buffer.from(authority).toString("base64") });
}

export function refuseForeignMembers(view: HostsView): void {
  const { record } = view;
  const foreign = nodesWhere(view, [...view.nodes.keys()].sort(), (node) => {
    if (!node.member) return false;
    return record.fingerprint ? clusterFingerprint(node) !== record.fingerprint : node.origin !== markerOf(record);
  });
  if (foreign.length > 0) {
    throw new Refusal(
      `${foreign.join(", ")}: in a cluster that is not that of the stack ${record.stack}. Nothing was changed. ` +
        `Reset it with kubeadm or, if that is the cluster you mean, run \`nestor stack adopt -s ${record.stack}\`.`,
    );
  }
  const [damaged] = nodesWhere(view, namesOf(view.topology.nodes), (n) => n.control && !n.member && !n.unfinished);
  if (damaged) {
    throw new Refusal(
      `${damaged} holds a control plane's data but has no /etc/kubernetes/kubelet.conf, and nestor wipes no such node ` +
        "unasked. Put that file back, or run `kubeadm init phase kubeconfig kubelet` there. A reset would erase its etcd.",
    );
  }
}

/** The node to create the cluster on, or undefined if there is, or ever was, a cluster. */
export function nodeToInit(view: HostsView): string | undefined {
  const { record, nodes, topology } = view;
  if (record.fingerprint || record.adopted || [...nodes.values()].some(({ member }) => member)) return undefined;
  refuseTooOldToCreate(topology, record);
  const controls = namesOf(controlNodes(topology));
  const unreachable = controls.filter((name) => !nodes.has(name));
  if (unreachable.length > 0) {
    throw new NestorError(
      `No cluster is created while a control node might hold one: ${unreachable.join(", ")} does not answer over SSH.`,
    );
  }
  return nodesWhere(view, controls, ({ unfinished }) => unfinished === "init")[0] ?? controls[0];
}

function membersWhere(view: HostsView, test: (node: NodeState) => boolean): string[] {
  return nodesWhere(view, namesOf(view.topology.nodes), (node) => node.member && test(node));
}

/** The member came with an adopted cluster, so something else may lead it to the API, such as kube-vip. */
function hasOwnWayToApi({ record }: HostsView, node: NodeState): boolean {
  return record.adopted === true && node.origin !== markerOf(record) && node.balancer === "";
}

/** Members with a service down. The API may depend on them, so they come before any call to it. */
export function stoppedMembers(view: HostsView): { readonly node: string; readonly services: string[] }[] {
  const down = ({ running, balancer }: NodeState): string[] =>
    ["containerd", "kubelet", ...(balancer ? ["keepalived"] : [])].filter((service) => !running.includes(service));
  const stopped = membersWhere(view, (node) => down(node).length > 0);
  return stopped.map((node) => ({
    node,
    services: down(view.nodes.get(node) as NodeState),
  }));
}

/** Members whose packages, registries, proxy or CA are not those that a newcomer would get. */
export function outdatedSources(view: HostsView): string[] {
  return membersWhere(view, (node) => node.supply !== view.sourcesHash);
}

/** Members whose way to the API, or whose part in the VIP, is no longer what the topology says. */
export function outdatedMembers(view: HostsView): string[] {
  const { apiAddress, keepalived } = view.settings;
  return membersWhere(view, (node) => {
    const moves = node.apiAddress !== apiAddress;
    const rebalances = node.control && node.balancer !== (keepalived?.summary ?? "");
    if (!hasOwnWayToApi(view, node)) return node.unapplied || moves || rebalances;
    const hasBalancer = view.topology.network.balancer !== undefined;
    return moves && hasBalancer && node.apiAddress !== "";
  });
}

export const CONTROL_TIMERS: readonly string[] = ["etcd-snapshot.timer", "nestor-certificates.timer"];

/** Control nodes that have no snapshot of etcd, or a timer that is stopped, missing or set to another time. */
export function outdatedSnapshotTimers(view: HostsView): string[] {
  const isOutdated = ({ running, snapshots, snapshotTime }: NodeState, name: string): boolean =>
    snapshots === 0 ||
    !CONTROL_TIMERS.every((timer) => running.includes(timer)) ||
    snapshotTime !== view.settings.snapshotTimes[name];
  const controls = namesOf(controlNodes(view.topology));
  return nodesWhere(view, controls, (node, name) => node.member && node.control && isOutdated(node, name));
}
