import { namesOf } from "../../model/cluster/hosts";
import { NestorError } from "../../model/common/errors";
import { neverYields, selectorOf, type Budget } from "../../model/cluster/removal";
import type { HostsView } from "../../model/cluster/state";
import { DEFAULT_DRAIN_SECONDS } from "../../model/topology/tuning";
import type { Outcome } from "../system/process";
import { awaitHealthyEtcd } from "./etcd";
import { awaitNodes, DRAINED_ANNOTATION } from "./observe";
import { insist, type Session } from "./session";

const DRAIN_TRIES = 3;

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

/** Finds a budget that would block the drain for good, before a single pod is evicted. */
export async function failOnFirmBudget(session: Session, node: string): Promise<void> {
  const items = await insist(session, (client) => client.list<Budget>("poddisruptionbudget.policy"));
  for (const budget of items.filter(neverYields)) {
    const { namespace, name } = budget.metadata;
    // Operators such as CloudNativePG and Rook move their pods, or lift the budget, when they see the cordon.
    if (budget.metadata.ownerReferences?.length) continue;
    const filter = {
      namespace,
      selector: selectorOf(budget),
      fieldSelector: `spec.nodeName=${node},status.phase=Running`,
    };
    const pods = await insist(session, (client) => client.list("pod", filter));
    if (pods.length === 0) continue;
    throw blocked(
      node,
      `The disruption budget ${namespace}/${name} allows no eviction of ${pods.map(({ metadata }) => `pod/${metadata.name}`).join(", ")}. ` +
        "Add a replica or relax the budget, then run the command again.",
    );
  }
}

/** kubectl exits 1 whatever the cause. A drain that ends early may have met a restarting API server, so it is tried again. */
async function evict(session: Session, node: string, flags: readonly string[]): Promise<Outcome & { isLate: boolean }> {
  const { drainSeconds = DEFAULT_DRAIN_SECONDS } = session.stack.topology.tuning;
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
export async function drain(session: Session, node: string, { force = false } = {}): Promise<void> {
  session.progress(`draining ${node}`);
  if (!force) await failOnFirmBudget(session, node);
  await setDrained(session, node, true);
  const flags = ["--ignore-daemonsets", "--delete-emptydir-data", ...(force ? ["--force", "--disable-eviction"] : [])];
  const { exitCode, stderr, isLate } = await evict(session, node, flags);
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
