import { namesOf } from "../../model/cluster/hosts";
import { leavingNodes, type Move } from "../../model/cluster/moves";
import {
  failIfUnreached,
  nodesOf,
  planOpening,
  planMove,
  refuseUnsafeGoal,
  type Opening,
} from "../../model/cluster/plan";
import { enforcerObjects } from "../../model/cluster/policy-enforcer";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import type { IdentityRecord } from "../../model/hosts/identity";
import { runPlaybook } from "../ansible/run";
import { updateRecord } from "../stack/identity-record";
import { ciliumChart } from "../upstream/sources/cilium";
import { changeNode } from "../hosts/change";
import { ensureFirstPackages } from "./first-packages";
import { configureMembers, followApi } from "./api-address";
import { installCilium, routeBridge } from "./pod-network";
import { connect } from "./connect";
import { uncordon } from "./drain";
import { createCluster, join, joinControl } from "./join";
import { forgetStale, leaveCluster, refuseLastCopies, releaseHost } from "./leave";
import { awaitNodes, observeCluster, observeHosts } from "./observe";
import { applyAll, insist, type Session, type Work } from "./session";
import { readFlagFiles } from "./flag-files";
import { markNodes, putBackHalfApplied, setAddressPool, storeSettings, tuneNode } from "./settings";
import { fillOwnMirror, updatePackageSources } from "./package-sources";
import { upgradeNode, upgradeWorkers } from "./upgrade";

/** Makes the cluster what the topology says, from whatever state it is in. The decisions are model/cluster/plan.ts's. */
export async function convergeCluster(work: Work): Promise<void> {
  const { stack, log, progress } = work;
  await fillOwnMirror(work);
  await ensureFirstPackages(work, namesOf(stack.topology.nodes));

  progress("reading the nodes");
  let hosts: HostsView = { ...(await observeHosts(work)), flagFiles: readFlagFiles(stack) };
  const opening = planOpening(hosts);
  const prepared = new Set<string>();
  hosts = await observeHosts(work, hosts, await open(work, hosts, opening, prepared));
  hosts = await observeHosts(work, hosts, await putBackHalfApplied(work, hosts));

  let session = await connect(work, hosts);
  if (opening.kind === "start") session = await followApi(session, hosts);
  // The record may have gained its fingerprint since the hosts were read.
  let view = await observeCluster(session, await observeHosts(work, hosts));
  refuseUnsafeGoal(view);
  await refuseLastCopies(session, view, leavingNodes(view));
  if (opening.kind === "start") await fillOwnMirror(work, view);

  // Were the file put back after a failed move, nothing else would tell the next run to come here.
  await updateRecord(stack, (record) => ({ ...record, converging: true, ...versionsOf(view) }));
  for (let move = planMove(view); move; move = planMove(view, move)) {
    log(`${new Date().toISOString()} ${move.kind} ${nodesOf(move).join(", ")}`);
    await makeMove(session, view, move, prepared);
    hosts = await observeHosts(session, view, nodesOf(move));
    if (move.kind === "configure") session = await followApi(session, hosts);
    view = await observeCluster(session, hosts);
  }
  await updateRecord(stack, (record) => ({ ...record, converging: undefined, ...versionsOf(view) }));
  failIfUnreached(view);
}

function versionsOf({ version, ciliumVersion }: ClusterView): Partial<IdentityRecord> {
  return { kubernetesVersion: version, ciliumVersion };
}

/** Returns the nodes that it changed. */
async function open(work: Work, hosts: HostsView, opening: Opening, prepared: Set<string>): Promise<string[]> {
  const { stack, log, progress } = work;
  if (opening.kind === "create") {
    if (stack.topology.network.cni === "cilium") await ciliumChart(stack.topology);
    for (const node of await createCluster(work, hosts, opening.node)) prepared.add(node);
    return [opening.node];
  }
  const limit = opening.stopped.map(({ node }) => node);
  if (limit.length === 0) return limit;
  progress(`starting the services of ${limit.join(", ")}`);
  const services = opening.stopped.map(({ node, services: names }) => [node, names.map((name) => ({ name }))]);
  await runPlaybook(stack, "start", { limit, vars: { stopped_services: Object.fromEntries(services) }, log });
  return limit;
}

/** `prepared` holds the newcomers that this run has made ready to join. */
async function makeMove(session: Session, view: ClusterView, move: Move, prepared: Set<string>): Promise<unknown> {
  const { stack, log } = session;
  const unprepared = nodesOf(move).filter((node) => !prepared.has(node));
  switch (move.kind) {
    case "forget-stale":
      prepared.delete(move.node);
      return forgetStale(session, view, move.node);
    case "leave":
      prepared.delete(move.node);
      await leaveCluster(session, view, move.node, { bare: !move.rejoin, forGood: !move.rejoin });
      return move.rejoin || releaseHost(session, move.node, view.nodes.has(move.node));
    case "supply":
      return updatePackageSources(session, view, move.node);
    case "configure":
      return configureMembers(session, view, move.nodes);
    case "register":
      // A kubelet creates its Node only when it starts.
      for (const node of move.nodes)
        await changeNode(stack, node, { name: "restart-kubelet", command: ["systemctl", "restart", "kubelet"] });
      return awaitNodes(session, move.nodes, "registered", ({ podSubnet }) => podSubnet !== undefined);
    case "await-subnets":
      return awaitNodes(session, move.nodes, "given a pod subnet", ({ podSubnet }) => podSubnet !== undefined);
    case "tweak":
      return Promise.all(
        move.tweaks.map(({ resource, name, patch }) =>
          insist(session, (client) => client.patch({ resource, namespace: "kube-system", name }, patch)),
        ),
      );
    case "mark":
      return markNodes(session, view);
    case "tune":
      return tuneNode(session, view, move.node, move.part);
    case "store-settings":
      return storeSettings(session, view);
    case "address-pool":
      return setAddressPool(session, view);
    case "join-workers":
      return join(session, view, move.nodes, { unprepared });
    case "join-control":
      return joinControl(session, view, move.node, unprepared.length === 0);
    case "bridge":
      return routeBridge(session, view, move.tables);
    case "policies":
      return applyAll(session, enforcerObjects(view.settings));
    case "cilium":
      return installCilium(session, view, move.hash);
    case "snapshots":
      return runPlaybook(stack, "etcd-snapshots", { limit: move.nodes, log });
    case "upgrade":
      return upgradeNode(session, view, move.node, move.first);
    case "upgrade-workers":
      return upgradeWorkers(session, view, move.nodes);
    case "uncordon":
      return uncordon(session, move.node);
  }
}
