// What nestor must know of a cluster that another tool made, before it treats it as one of its own.
import { Refusal } from "../common/errors";
import type { KubeObject } from "../phase/kube-object";
import { asksToLeave } from "../topology/versions";
import { CILIUM_LABEL, ciliumVersionOf } from "./cilium";
import { refuseChange } from "./fixed-settings";
import { namesOf, nodesWhere } from "./hosts";
import { API_NAME } from "./kubeadm-settings";
import { HASH_ANNOTATION } from "./network";
import type { ClusterConfiguration, ClusterView } from "./state";

export interface NetworkObjects {
  readonly configuration?: ClusterConfiguration;
  /** The DaemonSets. */
  readonly cilium?: KubeObject;
  readonly enforcer?: KubeObject;
  readonly ciliumConfig?: Readonly<Record<string, string>>;
}

/** What pods would not outlive a change of, by key of cilium-config: nestor's value, and Cilium's default. */
const DATAPATH = {
  ipam: ["cluster-pool", "cluster-pool"],
  "cluster-pool-ipv4-mask-size": ["24", "24"],
  "routing-mode": ["tunnel", "tunnel"],
  "tunnel-protocol": ["vxlan", "vxlan"],
  "kube-proxy-replacement": ["true", "false"],
};

/** Why nestor's pod network can't take the place of an adopted cluster's, which is then left to its owner. */
export function whyForeign({ configuration, cilium, enforcer, ciliumConfig = {} }: NetworkObjects): string | undefined {
  if (!cilium)
    return enforcer?.metadata.annotations?.[HASH_ANNOTATION] ? undefined : "it is neither Cilium nor nestor's bridge";
  if (cilium.metadata.labels?.[CILIUM_LABEL]) return undefined;
  if (!ciliumVersionOf(cilium)) return "Cilium's image does not say its version";
  if (configuration?.controlPlaneEndpoint?.split(":")[0] !== API_NAME) return `the API is not known as ${API_NAME}`;
  const pool = ciliumConfig["cluster-pool-ipv4-cidr"];
  if (pool !== (configuration.networking?.podSubnet?.split(",")[0] ?? pool))
    return `Cilium's pool, ${pool}, is not kubeadm's podSubnet`;
  const others = Object.entries(DATAPATH).flatMap(([key, [ours, usual]]) =>
    (ciliumConfig[key] ?? usual) === ours ? [] : `${key}: ${ciliumConfig[key] ?? usual}`,
  );
  return others.length > 0 ? `Cilium runs with ${others.join(", ")}` : undefined;
}

function refuseNetworkSettings({ foreignNetwork, topology: { tuning, network, chartValues } }: ClusterView): void {
  const given = {
    "network.mtu": tuning.mtu,
    "network.load_balancer": tuning.addressPool.length,
    "network.cilium.version": network.cilium.version,
    "charts.cilium": chartValues.cilium,
  };
  const keys = Object.entries(given).flatMap(([key, value]) => (value ? key : []));
  if (!foreignNetwork || keys.length === 0) return;
  throw new Refusal(
    `nestor leaves this cluster's pod network alone, since ${foreignNetwork}. Take ${keys.join(", ")} out of the topology.`,
  );
}

/** The pods that run would be cut off from those that start. */
function refuseOtherCiliumCluster({ ciliumConfig, ciliumHash, foreignNetwork, topology }: ClusterView): void {
  if (!ciliumConfig || ciliumHash || foreignNetwork) return;
  const { clusterName = "default", clusterId = 0 } = topology.network.cilium;
  refuseChange("network.cilium.cluster_name", ciliumConfig["cluster-name"], clusterName);
  refuseChange("network.cilium.cluster_id", ciliumConfig["cluster-id"], String(clusterId));
}

/** Running containers, or the pods that ask for them, depend on these. */
const VITAL_RUNTIME_SETTING =
  /^(root|state|snapshotter|default_runtime_name|SystemdCgroup|imports|config_path) |\.(runtimes|mirrors|configs)\./;

function refuseLostRuntimeSettings(view: ClusterView): void {
  for (const name of namesOf(view.topology.nodes)) {
    const vital = view.nodes.get(name)?.runtimeSettings?.filter((line) => VITAL_RUNTIME_SETTING.test(line)) ?? [];
    if (vital.length === 0) continue;
    throw new Refusal(
      `nestor writes containerd's config.toml anew, and that of ${name} would lose ${vital.join(", ")}. Move that to a ` +
        "file in /etc/containerd/conf.d, with `version = 3`. A registry's mirror or login goes in site.registries, " +
        "and SystemdCgroup must be true.",
    );
  }
}

/** A version that the file happens to name must not turn a take-over into an upgrade. */
function refuseUpgradeAtTakeOver(view: ClusterView): void {
  const { topology, liveNodes, version, ciliumVersion } = view;
  if (nodesWhere(view, namesOf(topology.nodes), ({ member, supply }) => member && !supply).length === 0) return;
  const kubernetes = [version, ...liveNodes.map(({ kubeletVersion }) => kubeletVersion)];
  const [key, running] =
    ciliumVersion && ciliumVersion !== topology.ciliumVersion
      ? ["network.cilium.version", ciliumVersion]
      : ["kubernetes.version", kubernetes.find((one) => asksToLeave(topology, one))];
  if (!running) return;
  throw new Refusal(
    `a take-over changes no version, and the cluster runs ${running} where ${key} asks for another. ` +
      "Take that key out and run `nestor up`. Then put it back to upgrade.",
  );
}

export function refuseUnfitAdoption(view: ClusterView): void {
  refuseNetworkSettings(view);
  refuseOtherCiliumCluster(view);
  refuseLostRuntimeSettings(view);
  refuseUpgradeAtTakeOver(view);
}
