import { isUnset, settingsByKey } from "../topology/tuning";
import type { Topology } from "../topology/types";
import { poolIsCurrent } from "./address-pool";
import { namesOf } from "./hosts";
import { departuresOf } from "./node-settings";
import type { ClusterView } from "./state";
import { unstoredKeys } from "./stored-settings";

/** All that the site sets on the cluster and its nodes. Undefined if that is nothing. */
export function siteSettings({ tuning, nodes }: Topology): object | undefined {
  const marks = nodes
    .filter(({ labels, taints }) => !isUnset(labels) || !isUnset(taints))
    .map(({ name, labels, taints }) => ({ name, labels, taints }))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
  const settings = settingsByKey(tuning);
  return isUnset(marks) && isUnset(settings) ? undefined : { marks, settings };
}

function networkFindings(view: ClusterView): string[] {
  const { tuning, cni } = view.settings;
  const mtus = cni === "cilium" ? [view.ciliumMtu] : [...view.nodes.values()].map(({ podMtu }) => podMtu);
  return [
    ...view.tweaks.flatMap(({ key }) => (key ? `cluster DNS differs from ${key}` : [])),
    ...(tuning.mtu && mtus.some((mtu) => mtu !== tuning.mtu) ? ["the pod network differs from network.mtu"] : []),
    ...(poolIsCurrent(tuning, view.pool) ? [] : ["the address pool differs from network.load_balancer"]),
  ];
}

/** What `up` would set, one line each. */
export function unmetSettings(view: ClusterView): string[] {
  const found = [
    ...view.unmarked.map(({ finding }) => finding),
    ...namesOf(view.topology.nodes).flatMap((name) => departuresOf(view, name).map(({ finding }) => finding)),
    ...networkFindings(view),
  ];
  const unstored = unstoredKeys(view).filter((key) => !found.some((finding) => finding.includes(key)));
  return [...found, ...unstored.map((key) => `the cluster has stored another ${key}`)];
}
