import { NestorError } from "../../model/errors";
import { leavingNodes, nextMove, type Move } from "../../model/cluster/moves";
import { namesOf, nodeToInit, refuseForeignMembers, silentNodes, stoppedMembers } from "../../model/cluster/hosts";
import { enforcerObjects } from "../../model/cluster/policy-enforcer";
import { refuseUnsafeChange } from "../../model/cluster/refusals";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import { refuseUnreachableGoal } from "../../model/cluster/unreachable-goals";
import { runPlaybook } from "../ansible/run";
import { updateRecord } from "../identity-record";
import { runOnNode } from "../ssh";
import { ensureFirstPackages } from "../supply/first-packages";
import { configureMembers, followApi } from "./api-address";
import { ciliumChart, installCilium } from "./cilium";
import { connect } from "./connect";
import { uncordon } from "./drain";
import { createCluster, joinControl, joinWorkers, prepareNewcomers } from "./join";
import { forgetStale, leaveCluster, refuseLastCopies, releaseHost } from "./leave";
import { awaitNodes, observeCluster, observeHosts } from "./observe";
import { insist, type Session, type Work } from "./session";
import { stockOwnMirror, supplyMember } from "./supply";
import { upgradeNode } from "./upgrade";

async function startServices(work: Work, hosts: HostsView): Promise<HostsView> {
  const stopped = stoppedMembers(hosts);
  if (stopped.length === 0) return hosts;
  const nodes = stopped.map(({ node }) => node);
  work.progress(`starting the services of ${nodes.join(", ")}`);
  const services = Object.fromEntries(
    stopped.map(({ node, services: names }) => [node, names.map((name) => ({ name }))]),
  );
  await runPlaybook(work.stack, "start", { limit: nodes, vars: { stopped_services: services }, log: work.log });
  return observeHosts(work, hosts, nodes);
}

async function makeMove(session: Session, view: ClusterView, move: Move, prepared: Set<string>): Promise<unknown> {
  const { stack, log, progress } = session;
  const prepare = (nodes: readonly string[]): Promise<void> => {
    const unprepared = nodes.filter((node) => !prepared.has(node));
    return prepareNewcomers(session, view, unprepared);
  };
  switch (move.kind) {
    case "forget-stale":
      prepared.delete(move.node);
      return forgetStale(session, view, move.node);
    case "leave":
      prepared.delete(move.node);
      await leaveCluster(session, view, move.node, { bare: !move.rejoin });
      return move.rejoin || releaseHost(session, move.node, view.nodes.has(move.node));
    case "supply":
      return supplyMember(session, view, move.node);
    case "configure":
      return configureMembers(session, view, move.nodes);
    case "register":
      // A kubelet creates its Node only when it starts.
      for (const node of move.nodes) await runOnNode(stack, node, ["systemctl", "restart", "kubelet"], { sudo: true });
      return awaitNodes(session, move.nodes, "registered", ({ podSubnet }) => podSubnet !== undefined);
    case "tweak":
      return Promise.all(
        move.tweaks.map(({ resource, name, patch }) =>
          insist(session, ["patch", resource, name, "-n", "kube-system", "--type=merge", "-p", JSON.stringify(patch)]),
        ),
      );
    case "join-workers":
      await prepare(move.nodes);
      return joinWorkers(session, view, move.nodes);
    case "join-control":
      await prepare([move.node]);
      return joinControl(session, view, move.node);
    case "bridge":
      progress("routing the pod network");
      return runPlaybook(stack, "network", { limit: nodesOf(move), vars: { bridge_tables: move.tables }, log });
    case "policies": {
      const objects = { apiVersion: "v1", kind: "List", items: enforcerObjects(view.settings) };
      return insist(
        session,
        ["apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"],
        JSON.stringify(objects),
      );
    }
    case "cilium":
      return installCilium(session, view, move.stamp);
    case "snapshots":
      return runPlaybook(stack, "etcd-snapshots", { limit: move.nodes, log });
    case "upgrade":
      return upgradeNode(session, view, move.node, move.first);
    case "uncordon":
      return uncordon(session, move.node);
  }
}

function nodesOf(move: Move): readonly string[] {
  if (move.kind === "bridge") return Object.keys(move.tables);
  return "node" in move ? [move.node] : "nodes" in move ? move.nodes : [];
}

/** Routes can't be written for a node until the controller manager has given it a subnet. */
async function awaitSubnets(session: Session, view: ClusterView): Promise<ClusterView> {
  const waiting = view.liveNodes.filter(({ podSubnet }) => !podSubnet).map(({ name }) => name);
  if (waiting.length === 0 || view.record.adopted || view.settings.cni !== "bridge") return view;
  await awaitNodes(session, waiting, "given a pod subnet", ({ podSubnet }) => podSubnet !== undefined);
  return observeCluster(session, view);
}

async function makeMoves(session: Session, view: ClusterView, prepared: Set<string>): Promise<ClusterView> {
  for (let previous = ""; ;) {
    // Workers can join while the first node still waits for its subnet.
    if (!["tweak", "policies", "join-workers"].includes(nextMove(view)?.kind ?? ""))
      view = await awaitSubnets(session, view);
    const move = nextMove(view);
    if (!move) return view;
    const described = JSON.stringify(move);
    const nodes = nodesOf(move);
    if (described === previous) throw new NestorError(`The step ${move.kind} had no effect. ${nodes.join(", ")}`);
    previous = described;
    session.log(`${new Date().toISOString()} ${move.kind} ${nodes.join(", ")}`);
    await makeMove(session, view, move, prepared);
    const hosts = await observeHosts(session, view, nodes);
    if (move.kind === "configure") session = await followApi(session, hosts);
    view = await observeCluster(session, hosts);
  }
}

function failOnSilentNodes({ log }: Work, view: ClusterView): void {
  const behind = view.liveNodes.filter(({ kubeletVersion }) => kubeletVersion !== view.settings.version);
  if (view.record.adopted && behind.length > 0)
    log(`The cluster is adopted, so it is not moved to ${view.settings.version}.`);
  // An adopted cluster's members need nothing from us, as long as they are Ready.
  const excused = (name: string): boolean =>
    view.record.adopted === true && view.liveNodes.some((node) => node.name === name && node.ready);
  const silent = silentNodes(view).filter((name) => !excused(name));
  if (silent.length === 0) return;
  throw new NestorError(
    `${silent.join(", ")} does not answer over SSH. The other nodes are as the topology says. ` +
      "Bring it back, or take it out of the topology, and run `nestor up` again.",
  );
}

/** Makes the cluster what the topology says, from whatever state it is in. */
export async function convergeCluster(work: Work): Promise<void> {
  const { topology } = work.stack;
  await stockOwnMirror(work);
  await ensureFirstPackages(work, namesOf(topology.nodes));
  work.progress("reading the nodes");
  let hosts = await observeHosts(work);
  refuseUnsafeChange(hosts.topology, hosts.record, undefined);
  refuseForeignMembers(hosts);
  const first = nodeToInit(hosts);
  if (first && topology.network.cni === "cilium") await ciliumChart(topology);
  const prepared = new Set(first ? await createCluster(work, hosts, first) : []);
  hosts = first ? await observeHosts(work, hosts, [first]) : await startServices(work, hosts);

  let session = await connect(work, hosts);
  if (!first) session = await followApi(session, hosts);
  // The record may have gained its fingerprint since the hosts were read.
  const view = await observeCluster(session, await observeHosts(work, hosts));
  refuseUnsafeChange(view.topology, view.record, { nodes: view.liveNodes, controlPlane: view.version });
  refuseUnreachableGoal(view);
  await refuseLastCopies(session, view, leavingNodes(view));
  if (!first) await stockOwnMirror(work, view);

  // Were the file put back after a failed move, nothing else would tell the next run to come here.
  await updateRecord(work.stack, (record) => ({ ...record, converging: true }));
  const settled = await makeMoves(session, view, prepared);
  await updateRecord(work.stack, (record) => ({ ...record, converging: undefined }));
  failOnSilentNodes(work, settled);
}
