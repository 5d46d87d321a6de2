// All that converging a cluster decides, in the order in which it decides it.
import { NestorError } from "../common/errors";
import { refuseCiliumJump, refuseMovedVip, refuseRoleChange, refuseUnsafeChange } from "./refusals";
import { nodeToInit, refuseForeignMembers, unreachableNodes, stoppedMembers } from "./hosts";
import { nextMove, type Move } from "./moves";
import type { ClusterView, HostsView } from "./state";
import { refuseUnreachableGoal } from "./unreachable-goals";

/** What must happen before there is an API to ask. */
export type Opening =
  | { readonly kind: "create"; readonly node: string }
  | { readonly kind: "start"; readonly stopped: ReturnType<typeof stoppedMembers> };

/** Workers can join while the first node still waits for its subnet. */
const NEED_NO_SUBNET: readonly string[] = ["tweak", "mark", "tune", "store-settings", "policies", "join-workers"];

/** From what SSH shows. Refuses hosts that are not the stack's to change. */
export function planOpening(hosts: HostsView): Opening {
  refuseUnsafeChange(hosts.topology, hosts.record, undefined);
  refuseForeignMembers(hosts);
  const node = nodeToInit(hosts);
  return node ? { kind: "create", node } : { kind: "start", stopped: stoppedMembers(hosts) };
}

/** From what the API shows, before the first move. */
export function refuseUnsafeGoal(view: ClusterView): void {
  refuseUnsafeChange(view.topology, view.record, { nodes: view.liveNodes, controlPlane: view.version });
  refuseUnreachableGoal(view);
  refuseRoleChange(view);
  refuseMovedVip(view);
  refuseCiliumJump(view);
}

/** The nodes that a move changes, which have to be read again after it. */
export function nodesOf(move: Move): readonly string[] {
  if (move.kind === "bridge") return Object.keys(move.tables);
  return "node" in move ? [move.node] : "nodes" in move ? move.nodes : [];
}

/** Undefined once there is nothing left to do. A move that comes twice in a row would come for ever. */
export function planMove(view: ClusterView, previous?: Move): Move | undefined {
  const next = nextMove(view);
  // Routes can't be written for a node until the controller manager has given it a subnet.
  const nodes = view.liveNodes.filter(({ podSubnet }) => !podSubnet).map(({ name }) => name);
  const routes = view.settings.cni === "bridge" && !view.foreignNetwork && !NEED_NO_SUBNET.includes(next?.kind ?? "");
  const move: Move | undefined = routes && nodes.length > 0 ? { kind: "await-subnets", nodes } : next;
  if (!move || JSON.stringify(move) !== JSON.stringify(previous)) return move;
  throw new NestorError(`The step ${move.kind} had no effect. ${nodesOf(move).join(", ")}`);
}

/** After the last move. */
export function failIfUnreached(view: ClusterView): void {
  const unreachable = unreachableNodes(view);
  if (unreachable.length === 0) return;
  throw new NestorError(
    `${unreachable.join(", ")} does not answer over SSH. The other nodes are as the topology says. ` +
      "Bring it back, or take it out of the topology, and run `nestor up` again.",
  );
}
