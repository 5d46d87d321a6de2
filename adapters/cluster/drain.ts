import { namesOf } from "../../model/cluster/hosts";
import { NestorError } from "../../model/common/errors";
import { DRAINED_ANNOTATION, neverYields, selectorOf, type Budget } from "../../model/cluster/removal";
import type { HostsView } from "../../model/cluster/state";
import { CEPH_NAMESPACE } from "../../model/topology/storage";
import { DEFAULT_DRAIN_SECONDS } from "../../model/topology/tuning";
import { osdHosts, whyOsdsAreNeeded } from "../kube/ceph";
import type { Outcome } from "../system/process";
import { poll } from "../system/wait";
import { awaitHealthyEtcd } from "./etcd";
import { awaitNodes } from "./observe";
import { insist, type Session } from "./session";

const DRAIN_TRIES = 3;
const BUDGETS = "poddisruptionbudget.policy";
/** A host's restarted disks can take many minutes to catch up. */
const CEPH_PACE = { seconds: 1800, pauseMs: 500, growth: 1.2, longestPauseMs: 5000 };
/** Rook lets emptied OSDs go one at a time, each after a minute's hold. */
const SECONDS_PER_EMPTIED_OSD = 90;

async function setDrained(session: Session, node: string, drained: boolean): Promise<void> {
  const mark = drained || null;
  const patch = { metadata: { annotations: { [DRAINED_ANNOTATION]: mark && "true" } }, spec: { unschedulable: mark } };
  await insist(session, (client) => client.patch({ resource: "node", name: node }, patch));
}

export function uncordon(session: Session, node: string): Promise<void> {
  return setDrained(session, node, false);
}

function blocked(node: string, cause: string): NestorError {
  return new NestorError(`${node} can't be drained, so it stays in the cluster as it was. ${cause}`);
}

/** The names of the pods that the budget covers on the node. */
async function podsUnder(session: Session, budget: Budget, node: string): Promise<string[]> {
  const { namespace } = budget.metadata;
  const filter = {
    namespace,
    selector: selectorOf(budget),
    fieldSelector: `spec.nodeName=${node},status.phase=Running`,
  };
  const pods = await insist(session, (client) => client.list("pod", filter));
  return pods.map(({ metadata }) => `pod/${metadata.name}`);
}

/** Rook shuts its budgets while an OSD is down or a monitor out of quorum, but not for every group that is unclean. */
async function awaitCeph(session: Session, node: string): Promise<void> {
  const look = async (): Promise<string | undefined> => {
    const budgets = await insist(session, (client) => client.list<Budget>(BUDGETS, { namespace: CEPH_NAMESPACE }));
    for (const budget of budgets.filter(({ status }) => status?.disruptionsAllowed === 0)) {
      const covers = (await podsUnder(session, budget, node)).length > 0;
      if (covers) return `the budget ${budget.metadata.name} allows no eviction`;
    }
    return insist(session, () => whyOsdsAreNeeded(session.kubectl, node));
  };
  const cause = await poll(CEPH_PACE, look, (found) => {
    if (found) session.progress(`waiting until Ceph can spare ${node}: ${found}`);
    return found === undefined;
  });
  if (!cause) return;
  throw blocked(
    node,
    `After ${CEPH_PACE.seconds / 60} min, Ceph still can't spare it: ${cause}. ` +
      `\`nestor status -s ${session.stack.name}\` shows what Ceph lacks. Run the command again once it is healthy.`,
  );
}

/** Finds a budget that would block the drain for good, before a single pod is evicted. */
export async function failOnFirmBudget(session: Session, node: string): Promise<void> {
  const items = await insist(session, (client) => client.list<Budget>(BUDGETS));
  for (const budget of items.filter(neverYields)) {
    const { namespace, name } = budget.metadata;
    // Operators such as CloudNativePG and Rook move their pods, or lift the budget, when they see the cordon.
    // That of Ceph's monitors is Rook's too, though it names no owner.
    if (budget.metadata.ownerReferences?.length || namespace === CEPH_NAMESPACE) continue;
    const pods = await podsUnder(session, budget, node);
    if (pods.length === 0) continue;
    throw blocked(
      node,
      `The disruption budget ${namespace}/${name} allows no eviction of ${pods.join(", ")}. ` +
        "Add a replica or relax the budget, then run the command again.",
    );
  }
}

/** kubectl exits 1 whatever the cause. A drain that ends early may have met a restarting API server, so it is tried again. */
async function evict(
  session: Session,
  node: string,
  flags: readonly string[],
  extraSeconds: number,
): Promise<Outcome & { isLate: boolean }> {
  const drainSeconds = (session.stack.topology.tuning.drainSeconds ?? DEFAULT_DRAIN_SECONDS) + extraSeconds;
  for (let tries = 1; ; tries++) {
    const deadline = Date.now() + drainSeconds * 1000;
    const outcome = await session.kubectl.attempt(["drain", node, ...flags, `--timeout=${drainSeconds}s`], {
      timeoutSeconds: drainSeconds + 30,
      onOutput: (text) => session.log(text),
    });
    const isLate = Date.now() >= deadline;
    if (outcome.exitCode === 0 || tries === DRAIN_TRIES || isLate) return { ...outcome, isLate };
    await insist(session, (client) => client.raw("/readyz"));
  }
}

/** Moves the node's pods away. If that fails, the node takes pods again and the error names the blocker. */
export async function drain(session: Session, node: string, { force = false, forGood = false } = {}): Promise<void> {
  session.progress(`draining ${node}`);
  if (!force) {
    await failOnFirmBudget(session, node);
    await awaitCeph(session, node);
  }
  const emptied = forGood ? (await insist(session, osdHosts)).filter((host) => host === node) : [];
  await setDrained(session, node, true);
  const flags = ["--ignore-daemonsets", "--delete-emptydir-data", ...(force ? ["--force", "--disable-eviction"] : [])];
  const { exitCode, stderr, isLate } = await evict(session, node, flags, emptied.length * SECONDS_PER_EMPTIED_OSD);
  if (exitCode === 0) return;
  await uncordon(session, node);
  const causes = new Set(stderr.split("\n").filter((line) => line && !line.startsWith("Warning:")));
  const remedy = isLate ? "If its pods need longer, raise kubernetes.drain_timeout. " : "";
  throw blocked(node, `${remedy}kubectl said:\n${[...causes].slice(0, 10).join("\n")}`);
}

/** For work that stops a node for a while. `meanwhile` runs once the cluster can spare it, before any pod moves. */
export async function takeOut(
  session: Session,
  view: HostsView,
  node: string,
  meanwhile?: () => Promise<unknown>,
): Promise<void> {
  // Two nodes out at once could take both replicas of a service, or etcd's quorum.
  const others = namesOf(view.topology.nodes).filter((name) => name !== node);
  await awaitNodes(session, others, "Ready", ({ ready }) => ready);
  if (view.nodes.get(node)?.control) await awaitHealthyEtcd(session, view);
  await meanwhile?.();
  // The pods of an only node have nowhere to go.
  if (others.length > 0) await drain(session, node);
}
