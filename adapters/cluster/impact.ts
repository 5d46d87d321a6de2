// Reads what `bootstrap` would read and refuses what it would refuse, with no change to any node.
import {
  changesCilium,
  describeImpact,
  describeNetwork,
  failOnUnreachableNodes,
  fatesOf,
  withNewcomers,
  type NodeImpact,
} from "../../model/cluster/impact";
import { namesOf, unreachableNodes, stoppedMembers } from "../../model/cluster/hosts";
import { leavingNodes } from "../../model/cluster/moves";
import { planOpening, refuseUnsafeGoal } from "../../model/cluster/plan";
import type { Volume } from "../../model/cluster/removal";
import { removedApisIn } from "../../model/cluster/removed-apis";
import { settingsDiff } from "../../model/cluster/settings-diff";
import type { DiffEntry } from "../../model/engine/diff";
import type { ClusterView } from "../../model/cluster/state";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import { checkHosts } from "../hosts/register";
import { clusterOf } from "../kube/credentials";
import { driverOf } from "../machines/driver";
import { requireRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import { failOnFirmBudget } from "./drain";
import { removableMember } from "./etcd";
import { refuseLastCopies } from "./leave";
import { observeCluster, observeHosts } from "./observe";
import { ciliumDiff } from "./pod-network";
import type { Session } from "./session";

/** A reading that fails must not block the run that would fix its cause. */
function whyUnread(error: unknown): string {
  if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
  return `what happens to the nodes is unconfirmed: ${messageOf(error)}`;
}

/** The dead go first. A member that is about to be started would pass for one. */
async function refuseQuorumLoss(session: Session, view: ClusterView, leaving: readonly string[]): Promise<void> {
  const [first] = leaving.toSorted((a, b) => Number(view.nodes.has(a)) - Number(view.nodes.has(b)));
  const revives =
    stoppedMembers(view).length > 0 || (view.topology.kind === "bench" && unreachableNodes(view).length > 0);
  if (first && !revives) await removableMember(session, view, first).catch(whyUnread);
}

function removedApis({ kubectl }: Session, version: string): Promise<string[]> {
  return kubectl.raw("/metrics").then(
    (metrics) => removedApisIn(metrics, version),
    (error: unknown) => [`whether removed APIs are still called is unconfirmed: ${messageOf(error)}`],
  );
}

export async function clusterImpact(
  stack: Stack,
  clusterAnswers: boolean,
  onSettings: (entry: DiffEntry) => void,
): Promise<string[]> {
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
  const impacts = fatesOf(view);
  const where = (impact: NodeImpact): string[] =>
    [...impacts].flatMap(([node, own]) => (own.includes(impact) ? node : []));
  failOnUnreachableNodes(view, impacts);
  await refuseQuorumLoss(session, view, where("unseated"));
  for (const node of where("drained")) await failOnFirmBudget(session, node);
  settingsDiff(view).forEach(onSettings);
  const cilium = changesCilium(view) ? await ciliumDiff(session, view).catch(whyUnread) : [];
  if (typeof cilium !== "string") cilium.forEach(onSettings);
  const volumes = impacts.size > 0 ? await session.kubectl.list<Volume>("persistentvolumes") : [];
  const { kubernetesVersion } = view.topology;
  const upgrade =
    kubernetesVersion === view.version
      ? []
      : [
          `upgrade Kubernetes ${view.version} → ${kubernetesVersion}: the control plane's pods restart, and so may those of cluster DNS and kube-proxy`,
          ...(await removedApis(session, kubernetesVersion)),
        ];
  return [
    ...upgrade,
    ...describeNetwork(view),
    ...(typeof cilium === "string" ? [cilium] : []),
    ...describeImpact(view, impacts, volumes),
  ];
}
