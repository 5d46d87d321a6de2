import { NestorError } from "../common/errors";
import {
  namesOf,
  nodesWhere,
  outdatedMembers,
  outdatedSnapshotTimers,
  outdatedSources,
  unreachableNodes,
} from "./hosts";
import { poolIsCurrent } from "./address-pool";
import { departuresOf, type Part } from "./node-settings";
import { unstoredKeys } from "./stored-settings";
import { cephDisksOf } from "../topology/ceph-disks";
import { asksToLeave } from "../topology/versions";
import { takesPods } from "../topology/tuning";
import { ciliumHash } from "./cilium";
import { outdatedBridgeTables } from "./network";
import { enforcerHash } from "./policy-enforcer";
import type { ClusterView, Tweak } from "./state";
import { controlNodes, workerNodes } from "../topology/nodes";

/** One move towards the topology. The cluster is read again after each, so any of them may be cut short. */
export type Move =
  /** The machine is blank, but the cluster remembers an earlier one of its name. */
  | { readonly kind: "forget-stale"; readonly node: string }
  /** With `rejoin`, the node comes back in its other role. */
  | { readonly kind: "leave"; readonly node: string; readonly rejoin: boolean }
  /** The member gets the site's settings and nestor's packages. Its pods keep running. */
  | { readonly kind: "supply"; readonly node: string }
  | { readonly kind: "configure"; readonly nodes: readonly string[] }
  | { readonly kind: "register"; readonly nodes: readonly string[] }
  | { readonly kind: "await-subnets"; readonly nodes: readonly string[] }
  | { readonly kind: "tweak"; readonly tweaks: readonly Tweak[] }
  | { readonly kind: "mark"; readonly findings: readonly string[] }
  /** One setting on one node, so that a bad one stops at the first. */
  | { readonly kind: "tune"; readonly node: string; readonly part: Part }
  | { readonly kind: "store-settings" }
  | { readonly kind: "address-pool" }
  | { readonly kind: "join-workers"; readonly nodes: readonly string[] }
  | { readonly kind: "join-control"; readonly node: string }
  | { readonly kind: "bridge"; readonly tables: Readonly<Record<string, string>> }
  | { readonly kind: "policies" }
  | { readonly kind: "cilium"; readonly hash: string }
  | { readonly kind: "snapshots"; readonly nodes: readonly string[] }
  | { readonly kind: "upgrade"; readonly node: string; readonly first: boolean }
  | { readonly kind: "upgrade-workers"; readonly nodes: readonly string[] }
  | { readonly kind: "uncordon"; readonly node: string };

/** Nodes that the stack is bound to, or that are retired and still in the cluster, and that the topology drops. */
export function leavingNodes({ topology, record, liveNodes }: ClusterView): string[] {
  const retired = namesOf(topology.retiredNodes).filter((name) => liveNodes.some((node) => node.name === name));
  const declared = namesOf(topology.nodes);
  return [...new Set([...Object.keys(record.hosts), ...retired])].filter((name) => !declared.includes(name)).sort();
}

export function promoted(view: ClusterView): string[] {
  return nodesWhere(view, namesOf(controlNodes(view.topology)), ({ member, control }) => member && !control);
}

export function demoted(view: ClusterView): string[] {
  return nodesWhere(view, namesOf(workerNodes(view.topology)), ({ member, control }) => member && control);
}

export function expelled({ topology, expelled: names }: ClusterView): string[] {
  return namesOf(controlNodes(topology)).filter((name) => names.includes(name));
}

function networkMove(view: ClusterView): Move | undefined {
  if (view.foreignNetwork) return undefined;
  if (view.settings.cni === "cilium") {
    const hash = ciliumHash(view);
    const { tuning } = view.settings;
    const hasMtu = !tuning.mtu || tuning.mtu === view.ciliumMtu;
    const pool = poolIsCurrent(tuning, view.pool) ? undefined : ({ kind: "address-pool" } as const);
    // A pool that is dropped goes first, while the agents still withdraw what they announce.
    if (pool && tuning.addressPool.length === 0) return pool;
    return hash === view.ciliumHash && hasMtu ? pool : { kind: "cilium", hash };
  }
  const tables = outdatedBridgeTables(view);
  return Object.keys(tables).length > 0 ? { kind: "bridge", tables } : undefined;
}

/** None while a control node is behind. Never all the nodes that take pods, which would have nowhere to go. */
function nextWorkers({ topology }: ClusterView, behind: readonly string[]): string[] {
  if (namesOf(controlNodes(topology)).some((name) => behind.includes(name))) return [];
  // Rook lets the OSDs of one host go at a time, so a second would be half drained when its time ran out.
  const [, ...laterWithOsds] = behind.filter((name) =>
    topology.nodes.some(
      (node) => node.name === name && topology.storage.backend === "ceph" && cephDisksOf(topology, node),
    ),
  );
  const batch = behind.filter((name) => !laterWithOsds.includes(name)).slice(0, topology.tuning.parallelUpgrades ?? 1);
  const hosts = namesOf(topology.nodes.filter((node) => takesPods(node)));
  return hosts.every((name) => batch.includes(name)) ? batch.filter((name) => name !== hosts.at(-1)) : batch;
}

/** Before any join, since a newcomer takes its flags from what the cluster stores. */
function* settingMoves(view: ClusterView): Generator<Move> {
  const { topology, unmarked } = view;
  if (unmarked.length > 0) yield { kind: "mark", findings: unmarked.map(({ finding }) => finding) };
  for (const node of [...namesOf(controlNodes(topology)), ...namesOf(workerNodes(topology))]) {
    for (const { part } of departuresOf(view, node)) yield { kind: "tune", node, part };
  }
  if (unstoredKeys(view).length > 0) yield { kind: "store-settings" };
}

function upgradeMove(view: ClusterView): Move | undefined {
  const { topology, liveNodes } = view;
  const order = [...namesOf(controlNodes(topology)), ...namesOf(workerNodes(topology))];
  const behind = liveNodes.filter(({ kubeletVersion }) => asksToLeave(topology, kubeletVersion));
  const node = order.find((name) => namesOf(behind).includes(name));
  if (!node) return undefined;
  const unreachable = unreachableNodes(view);
  if (unreachable.length > 0) {
    throw new NestorError(`An upgrade needs every node, and ${unreachable.join(", ")} does not answer over SSH.`);
  }
  const nodes = nextWorkers(
    view,
    order.filter((name) => namesOf(behind).includes(name)),
  );
  if (nodes.length > 1) return { kind: "upgrade-workers", nodes };
  return { kind: "upgrade", node, first: view.version !== topology.kubernetesVersion };
}

/** Lazy, since a later move's conditions matter only once the earlier ones are made. */
function* candidates(view: ClusterView): Generator<Move | undefined> {
  const { topology, liveNodes } = view;
  const declared = namesOf(topology.nodes);
  const live = namesOf(liveNodes);
  const blank = (names: string[]): string[] => nodesWhere(view, names, ({ member }) => !member);
  const leaving = leavingNodes(view);
  const isControl = (name: string): boolean =>
    view.nodes.get(name)?.control || liveNodes.some((node) => node.name === name && node.control);
  const onAll = (kind: "configure" | "register" | "join-workers" | "snapshots", nodes: string[]): Move | undefined =>
    nodes.length > 0 ? { kind, nodes } : undefined;

  for (const node of blank(declared)) if (live.includes(node)) yield { kind: "forget-stale", node };
  // Control nodes leave before the VIP's peers are rewritten, or they would claim it on their own. The dead go first,
  // since each of them counts against the quorum.
  const controls = leaving.filter(isControl).sort((a, b) => Number(view.nodes.has(a)) - Number(view.nodes.has(b)));
  for (const node of controls) yield { kind: "leave", node, rejoin: false };
  for (const node of [...demoted(view), ...expelled(view)]) yield { kind: "leave", node, rejoin: true };
  for (const node of outdatedSources(view)) yield { kind: "supply", node };
  yield onAll("configure", outdatedMembers(view));
  yield onAll(
    "register",
    nodesWhere(view, declared, ({ member }, name) => member && !live.includes(name)),
  );
  if (view.tweaks.length > 0) yield { kind: "tweak", tweaks: view.tweaks };
  yield* settingMoves(view);
  const lacksEnforcer = view.settings.cni === "bridge" && view.enforcerHash !== enforcerHash(view.settings);
  if (lacksEnforcer && !view.foreignNetwork) yield { kind: "policies" };
  yield onAll("join-workers", blank(namesOf(workerNodes(topology))));
  for (const node of blank(namesOf(controlNodes(topology)))) yield { kind: "join-control", node };
  yield networkMove(view);
  yield onAll("snapshots", outdatedSnapshotTimers(view));
  // Workers leave after the joins, so that their pods have somewhere to go.
  for (const node of promoted(view)) yield { kind: "leave", node, rejoin: true };
  for (const node of leaving) yield { kind: "leave", node, rejoin: false };
  for (const { name, drained, kubeletVersion } of liveNodes) {
    const done = !asksToLeave(topology, kubeletVersion);
    if (drained && done && declared.includes(name)) yield { kind: "uncordon", node: name };
  }
  yield upgradeMove(view);
}

/** Undefined when all that can be reached is as the topology says. */
export function nextMove(view: ClusterView): Move | undefined {
  for (const move of candidates(view)) if (move) return move;
  return undefined;
}
