// What converging the cluster will do to each node and volume, told before the first move.
import semver from "semver";
import { NestorError } from "../common/errors";
import { controlNodes } from "../topology/nodes";
import { asksToLeave } from "../topology/versions";
import { CILIUM_VERSION } from "../upstream/images/cluster";
import { ciliumHash } from "./cilium";
import {
  namesOf,
  nodesWhere,
  outdatedMembers,
  outdatedSnapshotTimers,
  outdatedSources,
  unreachableNodes,
  stoppedMembers,
} from "./hosts";
import { demoted, expelled, leavingNodes, promoted } from "./moves";
import { membersWithStrayPorts, membersWithUnkeptRoutes } from "./network";
import { departuresOf } from "./node-settings";
import { CONTAINERD_MINOR } from "./package-sources/packages";
import { volumesOnlyOn, type Volume } from "./removal";
import type { ClusterView, HostsView, NodeState } from "./state";

const FATES = {
  started: "has its stopped services started",
  emptied: "has its OSDs, if any, emptied and purged",
  drained: "is drained",
  unseated: "leaves etcd",
  stopped: "has its kubelet stopped",
  reset: "is reset",
  removed: "is deleted from the cluster",
  deleted: "has its machine deleted",
  supplied: "gets nestor's packages and has containerd restarted, while its pods run on",
  configured: "has its way to the API rewritten",
  retuned: "has its kubelet restarted with new settings, while its pods run on",
  rescheduled: "has its timers set, for etcd's snapshots and to renew its certificates",
  guarded: "gets a service that keeps its routes to the other nodes' pods",
  confined: "has its node ports and host ports answer on the cluster's addresses only",
  rewired: "has Cilium's agent restarted, with node ports and host ports on the cluster's addresses only",
  joined: "joins the cluster",
  upgraded: "is upgraded, and has its kubelet restarted",
} as const;

export type NodeImpact = keyof typeof FATES;
export type NodeImpacts = ReadonlyMap<string, readonly NodeImpact[]>;

/** A node that is not bound yet, or whose machine is `absent`, will be a blank one when `bootstrap` reads it. */
export function withNewcomers<View extends HostsView>(view: View, absent: readonly string[] = []): View {
  const [known] = view.nodes.values();
  const fresh = namesOf(view.topology.nodes).filter((name) => !view.record.hosts[name] || absent.includes(name));
  if (!known) return view;
  const blank: NodeState = { ...known, member: false, control: false, unfinished: "", apiAddress: "", balancer: "" };
  return { ...view, nodes: new Map([...view.nodes, ...fresh.map((name) => [name, blank] as const)]) };
}

function behind({ topology, liveNodes, version }: ClusterView, joining: readonly string[]): string[] {
  const runs = (name: string): string | undefined =>
    joining.includes(name) ? version : liveNodes.find((node) => node.name === name)?.kubeletVersion;
  return namesOf(topology.nodes).filter((name) => asksToLeave(topology, runs(name) ?? topology.kubernetesVersion));
}

/** Whether a Cilium that runs is installed again. */
export function changesCilium(view: ClusterView): boolean {
  return view.ciliumHash !== undefined && !view.foreignNetwork && view.ciliumHash !== ciliumHash(view);
}

/** By node, in the order in which they come. */
export function fatesOf(view: ClusterView): NodeImpacts {
  const { topology, record, liveNodes, nodes } = view;
  const impacts = new Map<string, NodeImpact[]>();
  const add = (names: readonly string[], impact: NodeImpact): void =>
    names.forEach((name) => impacts.set(name, [...(impacts.get(name) ?? []), impact]));
  const live = (name: string): ClusterView["liveNodes"][number] | undefined => liveNodes.find((it) => it.name === name);
  const declared = namesOf(topology.nodes);
  const blank = nodesWhere(view, declared, ({ member }) => !member);
  const gone = leavingNodes(view);
  const rejoining = [...new Set([...demoted(view), ...expelled(view), ...promoted(view)])];
  const leaving = [...gone, ...rejoining];
  const staying = (names: string[]): string[] => names.filter((name) => !rejoining.includes(name));
  const controls = namesOf(controlNodes(topology));
  // Their addresses are not known yet, and will be among the VIP's peers.
  const hasNewPeer = view.settings.keepalived !== null && controls.some((name) => !record.hosts[name]);
  const peers = hasNewPeer ? nodesWhere(view, controls, ({ control }) => control) : [];
  const upgraded = behind(view, [...blank, ...rejoining]);

  add(
    stoppedMembers(view).map(({ node }) => node),
    "started",
  );
  add(topology.storage.backend === "ceph" ? gone : [], "emptied");
  add(
    leaving.filter((name) => live(name)?.ready && (nodes.get(name)?.member ?? true)),
    "drained",
  );
  add(
    leaving.filter((name) => nodes.get(name)?.control || live(name)?.control),
    "unseated",
  );
  add(
    leaving.filter((name) => nodes.has(name)),
    record.adopted ? "stopped" : "reset",
  );
  add([...leaving, ...blank].filter(live), "removed");
  add(topology.kind === "bench" ? gone : [], "deleted");
  add(staying(outdatedSources(view)), "supplied");
  add(staying([...new Set([...outdatedMembers(view), ...peers])]), "configured");
  const hasNewKubelet = (name: string): boolean => departuresOf(view, name).some(({ part }) => part === "kubelet");
  add(staying(declared.filter(hasNewKubelet)), "retuned");
  add(staying(outdatedSnapshotTimers(view)), "rescheduled");
  add(staying(membersWithUnkeptRoutes(view)), "guarded");
  add(staying(membersWithStrayPorts(view)), "confined");
  add(changesCilium(view) ? staying(nodesWhere(view, declared, ({ member }) => member)) : [], "rewired");
  add([...blank, ...rejoining], "joined");
  add(declared.length > 1 ? upgraded : [], "drained");
  add(upgraded, "upgraded");
  return impacts;
}

/** What would otherwise fail halfway. On a bench, `machines` first starts what does not answer. */
export function failOnUnreachableNodes(view: ClusterView, impacts: NodeImpacts): void {
  const unreachable = view.topology.kind === "bench" ? [] : unreachableNodes(view);
  if (unreachable.length > 0 && [...impacts.values()].flat().includes("upgraded"))
    throw new NestorError(`An upgrade needs every node, and ${unreachable.join(", ")} does not answer over SSH.`);
  const stuck = leavingNodes(view).find(
    (name) => !view.nodes.has(name) && view.record.hosts[name] && impacts.get(name)?.includes("drained"),
  );
  if (!stuck) return;
  throw new NestorError(
    `${stuck} is Ready but does not answer over SSH, so it can't be stopped. Fix its SSH access, or power it off ` +
      "and wait for it to show as NotReady.",
  );
}

function describeRuntime(name: string, node: NodeState | undefined, impacts: readonly NodeImpact[]): string[] {
  if (!node?.member) return [];
  const { containerdVersion, runtimeSettings = [] } = node;
  // Its configuration can't be written for 1.x, so that one moves at once.
  const floor = impacts.includes("upgraded") ? CONTAINERD_MINOR : impacts.includes("supplied") ? "2.0" : "0.0";
  const moves = containerdVersion !== "" && semver.lt(containerdVersion, `${floor}.0`);
  return [
    ...(moves ? [`containerd on ${name} goes from ${containerdVersion} to ${CONTAINERD_MINOR}`] : []),
    ...runtimeSettings.map(
      (line) => `containerd on ${name} loses ${line}, unless that is moved to /etc/containerd/conf.d`,
    ),
  ];
}

/** A node that nestor did not join gets kubeadm's patches with its first upgrade or kubelet setting. */
function isNarrowed({ nodes, settings }: ClusterView, name: string, impacts: readonly NodeImpact[]): boolean {
  const kubelet = nodes.get(name)?.tuned.kubelet;
  const isRewritten = impacts.includes("upgraded") || impacts.includes("retuned");
  return isRewritten && !!kubelet && !kubelet.includes(`address: ${settings.addresses[name]}\n`);
}

export function describeImpact(view: ClusterView, impacts: NodeImpacts, volumes: readonly Volume[]): string[] {
  const controls = view.liveNodes.filter(({ control }) => control).map(({ name }) => name);
  return [...impacts.keys()].sort().flatMap((node) => {
    const own = impacts.get(node) ?? [];
    const isAway = own.includes("drained") || own.includes("reset");
    const isLost = !isAway && own.includes("removed") && own.includes("joined");
    const impact = isAway ? `is kept, and its pods wait until ${node} is back` : `is lost if ${node} is a new machine`;
    const onlyApi = own.includes("upgraded") && controls.join() === node;
    return [
      `node ${node} ${own.map((one) => FATES[one]).join(", ")}`,
      ...describeRuntime(node, view.nodes.get(node), own),
      ...(isNarrowed(view, node, own)
        ? [
            `from then on, the kubelet of ${node} and its control plane's metrics listen on its address in the cluster alone`,
          ]
        : []),
      ...(onlyApi ? [`the API is interrupted while ${node}, its only server, is upgraded`] : []),
      ...(isAway || isLost
        ? volumesOnlyOn([node], volumes).map((volume) => `${describeVolume(volume)} ${impact}`)
        : []),
    ];
  });
}

export function describeNetwork({ foreignNetwork, ciliumVersion: running, topology }: ClusterView): string[] {
  if (foreignNetwork) return [`the pod network is left as it is, since ${foreignNetwork}`];
  if (!running) return [];
  if (running !== topology.ciliumVersion) return [`move Cilium ${running} → ${topology.ciliumVersion}`];
  if (semver.gte(running, CILIUM_VERSION)) return [];
  return [`Cilium stays at ${running} (nestor has ${CILIUM_VERSION}) until network.cilium.version names another`];
}

export function describeVolume({ metadata, spec: { claimRef } }: Volume): string {
  return `volume ${metadata.name}, of the claim ${claimRef?.namespace}/${claimRef?.name},`;
}
