// What a running cluster can't be given.
import { parse } from "yaml";
import { Refusal } from "../common/errors";
import { COMPONENT_NAMES, DEFAULT_DOMAIN, isUnset } from "../topology/tuning";
import type { Topology } from "../topology/types";
import { fieldAt } from "../upstream/objects";
import { componentSection, namesLocalFile, siteFlagsIn } from "./component-flags";
import { certificateNames } from "./kubeadm-settings";
import { keyOfPart, type Part } from "./node-settings";
import { ENFORCER } from "./policy-enforcer";
import type { ApiView, HostsView } from "./state";

export type FixedView = Pick<ApiView, "configuration" | "ciliumConfig"> & { readonly cni?: string };

/** The kubelet keeps what these have handed out in a file, and does not start with another. */
const KUBELET_POLICIES = { cpuManagerPolicy: "none", memoryManagerPolicy: "None" };

export function refuseChange(key: string, actual: unknown, wanted: unknown): void {
  if (actual === undefined || actual === wanted) return;
  const remedy = actual === "none" ? "Take it out" : `Set it back to ${actual}`;
  throw new Refusal(`${key} can't change on a running cluster, from ${actual} to ${wanted}. ${remedy}.`);
}

export function cniAmong(daemonSets: readonly string[]): string | undefined {
  if (daemonSets.includes("cilium")) return "cilium";
  return daemonSets.includes(ENFORCER) ? "bridge" : undefined;
}

/** `actual` is undefined where the cluster does not show it. */
type FixedSetting = [key: string, actual: string | undefined, wanted: string];

/** What a cluster keeps for life, and so also through a restore. */
export function fixedSettings(
  { network, tuning }: Topology,
  { configuration, cni, ciliumConfig }: FixedView,
): FixedSetting[] {
  const { networking, controlPlaneEndpoint } = configuration;
  // Cilium needs no podSubnet of kubeadm's.
  const ofCilium = [ciliumConfig?.["cluster-pool-ipv4-cidr"], ciliumConfig?.["cluster-pool-ipv6-cidr"]];
  const [pods, podsV6 = "none"] = networking?.podSubnet?.split(",") ?? ofCilium;
  const [services, servicesV6 = "none"] = networking?.serviceSubnet?.split(",") ?? [];
  return [
    ["network.pod_cidr", pods, network.podCidr],
    ["network.service_cidr", services, network.serviceCidr],
    ["network.pod_cidr_v6", podsV6, tuning.podCidrV6 ?? "none"],
    ["network.service_cidr_v6", servicesV6, tuning.serviceCidrV6 ?? "none"],
    ["network.control_plane_port", controlPlaneEndpoint?.split(":")[1], String(network.controlPlanePort)],
    ["network.cni", cni, network.cni],
    ["network.cluster_domain", networking?.dnsDomain, tuning.clusterDomain ?? DEFAULT_DOMAIN],
  ];
}

export function refuseFixedChange(topology: Topology, view: FixedView): void {
  for (const setting of fixedSettings(topology, view)) refuseChange(...setting);
}

/** Judged on what the members' kubelets run with, which a first mount has before any record. */
export function refuseOtherKubeletPolicy({ topology: { tuning }, nodes }: HostsView): void {
  for (const { tuned } of [...nodes.values()].filter(({ member, tuned }) => member && tuned.kubelet)) {
    const running = parse(tuned.kubelet) as unknown;
    for (const [field, usual] of Object.entries(KUBELET_POLICIES))
      refuseChange(`kubernetes.kubelet.${field}`, fieldAt(running, field) ?? usual, tuning.kubelet[field] ?? usual);
  }
}

function refuseLoss(part: Part, what: string, remedy: string): never {
  throw new Refusal(
    `${keyOfPart(part)} would drop ${what}, which nestor did not set. ${remedy}, or take it out of the ConfigMap kubeadm-config.`,
  );
}

/** The file's flags and names take the place of all that kubeadm has, and no file can say "this path of the node". */
export function refuseLostFlags(view: HostsView & FixedView): void {
  const { configuration, topology, settings, nodes } = view;
  const { tuning } = topology;
  // Once nestor has set a part, what is missing from the file may have been taken out of it.
  const isNew = (part: Part): boolean => ![...nodes.values()].some(({ tuned }) => tuned.lastApplied[part]);
  for (const component of COMPONENT_NAMES.filter((one) => !isUnset(tuning.flags[one]))) {
    const stored = configuration[component] ?? {};
    const kept = siteFlagsIn(componentSection(tuning, component, stored), component);
    for (const [name, [value = ""]] of Object.entries(siteFlagsIn(stored, component))) {
      if (name in tuning.flags[component] || name in kept) continue;
      if (namesLocalFile(name, value))
        refuseLoss(component, `--${name}=${value}`, "Copy that file here and name it there");
      if (isNew(component)) refuseLoss(component, `--${name}`, "Add it there");
    }
  }
  const own = [...certificateNames(settings), ...Object.values(settings.addresses)];
  const lost = configuration.apiServer?.certSANs?.filter((name) => !own.includes(name)) ?? [];
  if (view.record.adopted && tuning.extraSans.length > 0 && isNew("names") && lost.length > 0)
    refuseLoss("names", lost.join(", "), "Add it there");
}
