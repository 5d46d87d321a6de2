// Putting the site's settings on a running cluster.
import { stringify } from "yaml";
import { whyForeign } from "../../model/cluster/adopted";
import { poolObjects, refuseForeignPool, SETTINGS_MANAGER } from "../../model/cluster/address-pool";
import { refuseFixedChange } from "../../model/cluster/fixed-settings";
import { controlMembers } from "../../model/cluster/hosts";
import { remarking } from "../../model/cluster/node-marks";
import { keyOfPart, type Part } from "../../model/cluster/node-settings";
import { refuseUnfitVersion } from "../../model/cluster/refusals";
import { settingChange, timeChange } from "../../model/cluster/setting-changes";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import { recordObject, SETTINGS_RECORD, wantedConfiguration } from "../../model/cluster/stored-settings";
import { SYSTEM } from "../../model/cluster/system-objects";
import { refOf } from "../../model/phase/kube-object";
import type { LiveNode } from "../../model/phase/live-objects";
import { runPlaybook } from "../ansible/run";
import { clusterOf } from "../kube/credentials";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { eventually } from "../system/wait";
import { awaitHealthyEtcd } from "./etcd";
import { readFlagFiles } from "./flag-files";
import { awaitNodes, readPoolNamesakes, readSystemObjects } from "./observe";
import { applyAll, insist, remove, type Session, type Work } from "./session";

/** For a preview: what `up` would stop at, once it had begun. */
export async function refuseUnfitSettings(stack: Stack, clusterAnswers: boolean): Promise<void> {
  const record = readRecord(stack);
  readFlagFiles(stack);
  const live = clusterAnswers && (await readSystemObjects(await clusterOf(stack)));
  refuseUnfitVersion(
    stack.topology,
    record,
    live ? live.configuration?.kubernetesVersion?.replace(/^v/, "") : undefined,
  );
  if (!live || !live.configuration) return;
  // Another pod network may have a DaemonSet with the name of our enforcer.
  const cni = record?.adopted && whyForeign(live) ? undefined : live.cni;
  refuseFixedChange(stack.topology, { ...live, cni, configuration: live.configuration });
  const { tuning } = stack.topology;
  if (tuning.addressPool.length > 0) refuseForeignPool(tuning, await readPoolNamesakes(await clusterOf(stack)));
}

export async function markNodes({ kubectl, progress }: Session, view: ClusterView): Promise<void> {
  progress("labelling and tainting the nodes");
  for (const declared of view.topology.nodes.filter(({ name }) => view.unmarked.some(({ node }) => node === name))) {
    await eventually(`the labels and taints of ${declared.name}`, 90, async () => {
      const live = await kubectl.get<LiveNode>({ resource: "node", name: declared.name });
      const patch = live && remarking(live, declared)?.patch;
      if (patch) await kubectl.patch({ resource: "node", name: declared.name }, patch);
    });
  }
}

/** The node puts a setting back by itself if its program does not come up with it, and then this throws. */
export async function tuneNode(session: Session, view: ClusterView, node: string, part: Part): Promise<void> {
  const { stack, log, progress } = session;
  progress(`applying ${keyOfPart(part)} on ${node}`);
  if (part === "time") {
    await runPlaybook(stack, "time", { limit: [node], vars: { time: timeChange(view) }, log });
    return;
  }
  const hasPeers = controlMembers(view).length > 1;
  if (part === "apiServer" && hasPeers) await awaitHealthyEtcd(session, view);
  await runPlaybook(stack, "settings", { limit: [node], vars: { setting: settingChange(view, node, part) }, log });
  if (view.liveNodes.some(({ name, ready }) => name === node && ready))
    await awaitNodes(session, [node], "Ready", ({ ready }) => ready);
}

/** Needs no API, which may be down for that very reason. Returns the nodes that it changed. */
export async function putBackHalfApplied({ stack, log, progress }: Work, hosts: HostsView): Promise<string[]> {
  const limit = [...hosts.nodes].filter(([, { member, tuned }]) => member && tuned.halfApplied).map(([name]) => name);
  if (limit.length === 0) return limit;
  progress(`putting back a setting that was left half applied on ${limit.join(", ")}`);
  await runPlaybook(stack, "settings", { limit, log });
  return limit;
}

export async function storeSettings(session: Session, view: ClusterView): Promise<void> {
  const wanted = wantedConfiguration(view);
  if (wanted !== view.configuration) {
    const data = { ClusterConfiguration: stringify(wanted, { version: "1.1", directives: false }) };
    await insist(session, (client) =>
      client.patch({ resource: "configmap", namespace: SYSTEM, name: "kubeadm-config" }, { data }),
    );
  }
  const record = recordObject(view.settings.tuning);
  if (record) await applyAll(session, [record], SETTINGS_MANAGER);
  else await remove(session, { resource: "configmap", namespace: SYSTEM, name: SETTINGS_RECORD });
}

export async function setAddressPool(session: Session, { settings, pool }: ClusterView): Promise<void> {
  refuseForeignPool(settings.tuning, await eventually("the API", 90, () => readPoolNamesakes(session.kubectl)));
  session.progress("setting the pool of LoadBalancer addresses");
  const items = poolObjects(settings.tuning);
  if (items.length > 0) await applyAll(session, items, SETTINGS_MANAGER);
  else for (const object of pool) await remove(session, refOf(object));
}
