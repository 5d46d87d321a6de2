// All that converging a cluster decides, in the order in which it decides it.
import { NestorError } from "../errors";
import { nodeToInit, refuseForeignMembers, silentNodes, stoppedMembers } from "./hosts";
import { nextMove, type Move } from "./moves";
import { refuseUnsafeChange } from "./refusals";
import type { ClusterView, HostsView } from "./state";
import { refuseUnreachableGoal } from "./unreachable-goals";

/** What must happen before there is an API to ask. */
export type Opening =
  | { readonly kind: "create"; readonly node: string }
  | { readonly kind: "start"; readonly stopped: ReturnType<typeof stoppedMembers> };

export type Step = Move | { readonly kind: "await-subnets"; readonly nodes: readonly string[] };

/** Workers can join while the first node still waits for its subnet. */
const NEED_NO_SUBNET: readonly string[] = ["tweak", "policies", "join-workers"];

/** From what SSH shows. Refuses hosts that are not the stack's to change. */
export function planOpening(hosts: HostsView): Opening {
  refuseUnsafeChange(hosts.topology, hosts.record, undefined);
  refuseForeignMembers(hosts);
  const node = nodeToInit(hosts);
  return node ? { kind: "create", node } : { kind: "start", stopped: stoppedMembers(hosts) };
}

/** From what the API shows, before the first step. */
export function refuseUnsafeGoal(view: ClusterView): void {
  refuseUnsafeChange(view.topology, view.record, { nodes: view.liveNodes, controlPlane: view.version });
  refuseUnreachableGoal(view);
}

/** The nodes that a step changes, which have to be read again after it. */
export function nodesOf(step: Step): readonly string[] {
  if (step.kind === "bridge") return Object.keys(step.tables);
  return "node" in step ? [step.node] : "nodes" in step ? step.nodes : [];
}

/** Undefined once there is nothing left to do. A step that comes twice in a row would come for ever. */
export function planStep(view: ClusterView, previous?: Step): Step | undefined {
  const move = nextMove(view);
  // Routes can't be written for a node until the controller manager has given it a subnet.
  const nodes = view.liveNodes.filter(({ podSubnet }) => !podSubnet).map(({ name }) => name);
  const routes = view.settings.cni === "bridge" && !view.record.adopted && !NEED_NO_SUBNET.includes(move?.kind ?? "");
  const step: Step | undefined = routes && nodes.length > 0 ? { kind: "await-subnets", nodes } : move;
  if (!step || JSON.stringify(step) !== JSON.stringify(previous)) return step;
  throw new NestorError(`The step ${step.kind} had no effect. ${nodesOf(step).join(", ")}`);
}

/** After the last step: what the log should say of the result. Fails if a node was out of reach. */
export function judgeResult(view: ClusterView): string | undefined {
  const { record, liveNodes, settings } = view;
  // An adopted cluster's members need nothing from us, as long as they are Ready.
  const excused = liveNodes.filter(({ ready }) => ready && record.adopted).map(({ name }) => name);
  const silent = silentNodes(view).filter((name) => !excused.includes(name));
  if (silent.length > 0) {
    throw new NestorError(
      `${silent.join(", ")} does not answer over SSH. The other nodes are as the topology says. ` +
        "Bring it back, or take it out of the topology, and run `nestor up` again.",
    );
  }
  const isBehind = record.adopted && liveNodes.some(({ kubeletVersion }) => kubeletVersion !== settings.version);
  return isBehind ? `The cluster is adopted, so it is not moved to ${settings.version}.` : undefined;
}
