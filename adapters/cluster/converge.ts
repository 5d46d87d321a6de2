import { namesOf } from "../../model/cluster/hosts";
import { leavingNodes } from "../../model/cluster/moves";
import {
  judgeResult,
  nodesOf,
  planOpening,
  planStep,
  refuseUnsafeGoal,
  type Opening,
  type Step,
} from "../../model/cluster/plan";
import { enforcerObjects } from "../../model/cluster/policy-enforcer";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import { runPlaybook } from "../ansible/run";
import { updateRecord } from "../identity-record";
import { ciliumChart } from "../sources/cilium";
import { runOnNode } from "../ssh";
import { ensureFirstPackages } from "../supply/first-packages";
import { configureMembers, followApi } from "./api-address";
import { installCilium } from "./cilium";
import { connect } from "./connect";
import { uncordon } from "./drain";
import { createCluster, joinControl, joinWorkers, prepareNewcomers } from "./join";
import { forgetStale, leaveCluster, refuseLastCopies, releaseHost } from "./leave";
import { awaitNodes, observeCluster, observeHosts } from "./observe";
import { insist, type Session, type Work } from "./session";
import { stockOwnMirror, supplyMember } from "./supply";
import { upgradeNode } from "./upgrade";

/** Makes the cluster what the topology says, from whatever state it is in. The decisions are model/cluster/plan.ts's. */
export async function convergeCluster(work: Work): Promise<void> {
  const { stack, log, progress } = work;
  await stockOwnMirror(work);
  await ensureFirstPackages(work, namesOf(stack.topology.nodes));

  progress("reading the nodes");
  let hosts = await observeHosts(work);
  const opening = planOpening(hosts);
  const prepared = new Set<string>();
  hosts = await observeHosts(work, hosts, await open(work, hosts, opening, prepared));

  let session = await connect(work, hosts);
  if (opening.kind === "start") session = await followApi(session, hosts);
  // The record may have gained its fingerprint since the hosts were read.
  let view = await observeCluster(session, await observeHosts(work, hosts));
  refuseUnsafeGoal(view);
  await refuseLastCopies(session, view, leavingNodes(view));
  if (opening.kind === "start") await stockOwnMirror(work, view);

  // Were the file put back after a failed step, nothing else would tell the next run to come here.
  await updateRecord(stack, (record) => ({ ...record, converging: true }));
  for (let step = planStep(view); step; step = planStep(view, step)) {
    log(`${new Date().toISOString()} ${step.kind} ${nodesOf(step).join(", ")}`);
    await takeStep(session, view, step, prepared);
    hosts = await observeHosts(session, view, nodesOf(step));
    if (step.kind === "configure") session = await followApi(session, hosts);
    view = await observeCluster(session, hosts);
  }
  await updateRecord(stack, (record) => ({ ...record, converging: undefined }));

  const remark = judgeResult(view);
  if (remark) log(remark);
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
async function takeStep(session: Session, view: ClusterView, step: Step, prepared: Set<string>): Promise<unknown> {
  const { stack, log, progress } = session;
  const prepare = (nodes: readonly string[]): Promise<void> => {
    const unprepared = nodes.filter((node) => !prepared.has(node));
    return prepareNewcomers(session, view, unprepared);
  };
  switch (step.kind) {
    case "forget-stale":
      prepared.delete(step.node);
      return forgetStale(session, view, step.node);
    case "leave":
      prepared.delete(step.node);
      await leaveCluster(session, view, step.node, { bare: !step.rejoin });
      return step.rejoin || releaseHost(session, step.node, view.nodes.has(step.node));
    case "supply":
      return supplyMember(session, view, step.node);
    case "configure":
      return configureMembers(session, view, step.nodes);
    case "register":
      // A kubelet creates its Node only when it starts.
      for (const node of step.nodes) await runOnNode(stack, node, ["systemctl", "restart", "kubelet"], { sudo: true });
      return awaitNodes(session, step.nodes, "registered", ({ podSubnet }) => podSubnet !== undefined);
    case "await-subnets":
      return awaitNodes(session, step.nodes, "given a pod subnet", ({ podSubnet }) => podSubnet !== undefined);
    case "tweak":
      return Promise.all(
        step.tweaks.map(({ resource, name, patch }) =>
          insist(session, ["patch", resource, name, "-n", "kube-system", "--type=merge", "-p", JSON.stringify(patch)]),
        ),
      );
    case "join-workers":
      await prepare(step.nodes);
      return joinWorkers(session, view, step.nodes);
    case "join-control":
      await prepare([step.node]);
      return joinControl(session, view, step.node);
    case "bridge":
      progress("routing the pod network");
      return runPlaybook(stack, "network", { limit: nodesOf(step), vars: { bridge_tables: step.tables }, log });
    case "policies": {
      const objects = { apiVersion: "v1", kind: "List", items: enforcerObjects(view.settings) };
      return insist(
        session,
        ["apply", "--server-side", "--force-conflicts", "--validate=false", "-f", "-"],
        JSON.stringify(objects),
      );
    }
    case "cilium":
      return installCilium(session, view, step.stamp);
    case "snapshots":
      return runPlaybook(stack, "etcd-snapshots", { limit: step.nodes, log });
    case "upgrade":
      return upgradeNode(session, view, step.node, step.first);
    case "uncordon":
      return uncordon(session, step.node);
  }
}
