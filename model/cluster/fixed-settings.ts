// What a running cluster can't be given.
import { parse } from "yaml";
import { Refusal } from "../common/errors";
import { COMPONENT_NAMES, DEFAULT_DOMAIN, isUnset, settingsByKey } from "../topology/tuning";
import type { Topology } from "../topology/types";
import { fieldAt } from "../upstream/objects";
import { namesLocalFile, siteFlagsIn } from "./component-flags";
import { keyOfPart } from "./node-settings";
import { ENFORCER } from "./policy-enforcer";
import type { ApiView, HostsView } from "./state";

export type FixedView = Pick<ApiView, "configuration" | "recorded"> & { readonly cni?: string };

/** The kubelet keeps what these have handed out in a file, and does not start with another. */
const KUBELET_POLICIES = { cpuManagerPolicy: "none", memoryManagerPolicy: "None" };

function refuseChange(key: string, actual: unknown, wanted: unknown): void {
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
  { configuration, cni }: Omit<FixedView, "recorded">,
): FixedSetting[] {
  const { networking, controlPlaneEndpoint } = configuration;
  const [pods, podsV6 = "none"] = networking?.podSubnet?.split(",") ?? [];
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

/** The file's flags take the place of all that kubeadm has, and no file can say "this path of the node". */
export function refuseLostFlags({ tuning }: Topology, { configuration }: FixedView): void {
  for (const component of COMPONENT_NAMES.filter((one) => !isUnset(tuning.flags[one]))) {
    for (const [name, [value = ""]] of Object.entries(siteFlagsIn(configuration[component], component))) {
      if (name in tuning.flags[component] || !namesLocalFile(name, value)) continue;
      throw new Refusal(
        `${keyOfPart(component)} would drop --${name}=${value}, which was set by hand. Copy that file here and name ` +
          "it there, or take the flag out of the ConfigMap kubeadm-config.",
      );
    }
  }
}

/** These say how nestor works, and set nothing on the cluster. */
const OF_NESTOR = ["kubernetes.drain_timeout", "kubernetes.parallel_upgrades"];

/** The file of an adopted cluster may say what kubeadm already has, and no more. */
export function refuseTuningOfAdopted({ tuning }: Topology, { configuration }: FixedView): void {
  const flagsAreThere = COMPONENT_NAMES.filter((component) => {
    const stored = siteFlagsIn(configuration[component], component);
    return Object.entries(tuning.flags[component]).every(([name, values]) => String(stored[name]) === String(values));
  });
  const met = [
    ...OF_NESTOR,
    ...flagsAreThere.map(keyOfPart),
    tuning.extraSans.every((name) => configuration.apiServer?.certSANs?.includes(name)) && keyOfPart("names"),
    tuning.clusterDomain === configuration.networking?.dnsDomain && "network.cluster_domain",
  ];
  const unmet = Object.keys(settingsByKey(tuning)).filter((key) => !met.includes(key));
  if (unmet.length === 0) return;
  throw new Refusal(
    `the cluster is adopted, so nestor does not set its ${unmet.join(", ")}. Take that out of the topology.`,
  );
}
