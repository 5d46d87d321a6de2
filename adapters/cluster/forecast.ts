// Reads what `bootstrap` would read and refuses what it would refuse, with no change to any node.
import { describeFates, failOnSilentNodes, fatesOf, withNewcomers, type Fate } from "../../model/cluster/forecast";
import { namesOf, silentNodes, stoppedMembers } from "../../model/cluster/hosts";
import { leavingNodes } from "../../model/cluster/moves";
import { planOpening, refuseUnsafeGoal } from "../../model/cluster/plan";
import type { Volume } from "../../model/cluster/removal";
import type { ClusterView } from "../../model/cluster/state";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import { checkHosts } from "../hosts/claim";
import { clusterOf } from "../kube/credentials";
import { driverOf } from "../machines/driver";
import { requireRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import { failOnFirmBudget } from "./drain";
import { removableMember } from "./etcd";
import { refuseLastCopies } from "./leave";
import { observeCluster, observeHosts } from "./observe";
import type { Session } from "./session";

/** A reading that fails must not block the run that would mend its cause. */
function whyUnread(error: unknown): string {
  if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
  return `what happens to the nodes is unconfirmed: ${messageOf(error)}`;
}

/** The dead go first. A member that is about to be started would pass for one. */
async function refuseQuorumLoss(session: Session, view: ClusterView, leaving: readonly string[]): Promise<void> {
  const [first] = leaving.toSorted((a, b) => Number(view.nodes.has(a)) - Number(view.nodes.has(b)));
  const revives = stoppedMembers(view).length > 0 || (view.topology.kind === "bench" && silentNodes(view).length > 0);
  if (first && !revives) await removableMember(session, view, first).catch(whyUnread);
}

export async function forecastCluster(stack: Stack, clusterAnswers: boolean): Promise<string[]> {
  // A bench's newcomers don't exist yet.
  if (stack.topology.kind === "prod") await checkHosts(stack, requireRecord(stack));
  if (!requireRecord(stack).fingerprint || requireRecord(stack).resetting) return [];
  if (!clusterAnswers) return ["what happens to the nodes is unconfirmed: the API does not answer"];
  const quiet = (): void => undefined;
  const session = { stack, log: quiet, progress: quiet, kubectl: await clusterOf(stack) };
  const machines = await (await driverOf(stack)).provisioner?.list(stack);
  const absent = namesOf(stack.topology.nodes).filter((name) => machines?.every(({ node }) => node !== name));
  const hosts = await observeHosts(session).then((seen) => withNewcomers(seen, absent), whyUnread);
  if (typeof hosts === "string") return [hosts];
  if (hosts.nodes.size === 0) return [];
  planOpening(hosts);
  const view = await observeCluster(session, hosts).catch(whyUnread);
  if (typeof view === "string") return [view];
  refuseUnsafeGoal(view);
  await refuseLastCopies(session, view, leavingNodes(view));
  const fates = fatesOf(view);
  const where = (fate: Fate): string[] => [...fates].flatMap(([node, own]) => (own.includes(fate) ? node : []));
  failOnSilentNodes(view, fates);
  await refuseQuorumLoss(session, view, where("unseated"));
  for (const node of where("drained")) await failOnFirmBudget(session, node);
  return describeFates(view, fates, fates.size > 0 ? await session.kubectl.list<Volume>("persistentvolumes") : []);
}
