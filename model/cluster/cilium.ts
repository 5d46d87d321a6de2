import { digestOf } from "../common/digest";
import type { KubeObject } from "../phase/kube-object";
import { mapMappings } from "../upstream/objects";
import { namesImagesByTag } from "../upstream/images";
import { CILIUM_VERSION } from "../upstream/images/cluster";
import type { IdentityRecord } from "../hosts/identity";
import type { LiveDeployment } from "../phase/live-objects";
import { CONTROL_PLANE_ROLE, takesPods } from "../topology/tuning";
import type { Topology } from "../topology/types";
import { API_NAME, type ClusterSettings } from "./kubeadm-settings";
import { API_ADDRESS_ANNOTATION } from "./network";
import type { HostsView } from "./state";
import { fromPod } from "./system-objects";

/** On the objects that nestor has installed, with the hash of their settings. */
export const CILIUM_LABEL = "nestor/cilium";
/** What every cluster ran whose record is from before it had versions. */
const FIRST_CILIUM = "1.19.4";

export function ciliumVersionOf(daemonSet: KubeObject | undefined): string | undefined {
  const containers = (daemonSet?.spec as LiveDeployment["spec"] | undefined)?.template.spec?.containers;
  return /:v?(\d+\.\d+\.\d+)/.exec(containers?.find(({ name }) => name === "cilium-agent")?.image ?? "")?.[1];
}

export function recordedCilium(record: IdentityRecord | undefined): string | undefined {
  return record?.fingerprint && !record.kubernetesVersion ? FIRST_CILIUM : record?.ciliumVersion;
}

/** With the version that runs, unless the file asks for another. */
export function keepingCilium(topology: Topology, running: string | undefined): Topology {
  return { ...topology, ciliumVersion: topology.network.cilium.version ?? running ?? CILIUM_VERSION };
}

/** Every pod's identity holds the cluster's name and id, so a file that gives none keeps those in cilium-config. */
export function keepingClusterName(topology: Topology, config: Readonly<Record<string, string>> = {}): Topology {
  const { network } = topology;
  const { clusterName = config["cluster-name"], clusterId = Number(config["cluster-id"] ?? 0) } = network.cilium;
  return { ...topology, network: { ...network, cilium: { ...network.cilium, clusterName, clusterId } } };
}

/** What the agent is granted where it may neither load modules, raise limits nor read the kernel's log. */
export const CONTAINER_CAPABILITIES = [
  ...["CHOWN", "KILL", "NET_ADMIN", "NET_RAW", "IPC_LOCK", "SYS_ADMIN"],
  ...["DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID"],
];

export interface CiliumSettings extends Pick<ClusterSettings, "podCidr" | "apiAddress" | "apiPort" | "portsVip"> {
  readonly cluster: { readonly name: string; readonly id: number };
  readonly hubbleUi: boolean;
  readonly operators: number;
  /** That of the nodes' own network. Left to itself, Cilium takes the smallest that it finds, such as a VPN's. */
  readonly mtu?: number;
  /** The nodes are containers. */
  readonly contained: boolean;
  /** Always, unless the nodes are containers on a kernel with no WireGuard, which they can't load. */
  readonly encrypted: boolean;
  /** It answers ARP for the addresses of LoadBalancer Services. */
  readonly announces?: true;
  readonly clusterDomain?: string;
  readonly podCidrV6?: string;
}

export function ciliumSettings(
  topology: Topology,
  { podCidr, apiAddress, apiPort, addresses, portsVip }: ClusterSettings,
  nodes: HostsView["nodes"] = new Map(),
): CiliumSettings {
  const { clusterName, clusterId, hubbleUi } = topology.network.cilium;
  const containers = [...nodes.values()].filter(({ container }) => container);
  const { mtu, addressPool, clusterDomain, podCidrV6 } = topology.tuning;
  const hosts = topology.nodes.filter((node) => takesPods(node, CONTROL_PLANE_ROLE));
  const mtus = [...nodes].flatMap(([name, node]) => node.mtus[addresses[name] ?? ""] ?? []);
  return {
    podCidr,
    apiAddress,
    apiPort,
    portsVip,
    cluster: { name: clusterName ?? "default", id: clusterId ?? 0 },
    hubbleUi,
    // Each needs a node of its own.
    operators: hosts.length > 1 ? 2 : 1,
    mtu: mtu ?? (mtus.length > 0 ? Math.min(...mtus) : undefined),
    contained: containers.length > 0,
    encrypted: containers.every(({ wireguard }) => wireguard),
    announces: addressPool.length > 0 || undefined,
    clusterDomain,
    podCidrV6,
  };
}

const IN_A_CONTAINER = {
  securityContext: {
    capabilities: { ciliumAgent: CONTAINER_CAPABILITIES, cleanCiliumState: ["NET_ADMIN", "SYS_ADMIN"] },
  },
  // Cilium would take a container's interfaces for those of pods.
  devices: "eth+",
  // Envoy has no stand-in, and no phase has a policy above TCP.
  l7Proxy: false,
  envoy: { enabled: false },
};

/** The values of Cilium's chart. */
export function ciliumValues(settings: CiliumSettings): Record<string, unknown> {
  const podAnnotations = { [API_ADDRESS_ANNOTATION]: settings.apiAddress };
  const ofIpv6 = settings.podCidrV6 && {
    clusterPoolIPv6PodCIDRList: [settings.podCidrV6],
    clusterPoolIPv6MaskSize: 64,
  };
  return {
    // The default pool is all of 10.0.0.0/8, which would swallow the nodes' own network.
    ipam: { mode: "cluster-pool", operator: { clusterPoolIPv4PodCIDRList: [settings.podCidr], ...ofIpv6 } },
    ipv6: ofIpv6 && { enabled: true },
    encryption: { enabled: settings.encrypted, type: "wireguard" },
    hubble: {
      enabled: true,
      // Nothing renews them between two installs.
      tls: { auto: { certValidityDuration: 3650 } },
      relay: { enabled: true, rollOutPods: true },
      ui: { enabled: settings.hubbleUi },
      peerService: settings.clusterDomain && { clusterDomain: settings.clusterDomain },
    },
    tls: { ca: { certValidityDuration: 3650 } },
    MTU: settings.mtu,
    kubeProxyReplacement: true,
    k8sServiceHost: API_NAME,
    k8sServicePort: settings.apiPort,
    cluster: settings.cluster,
    podAnnotations,
    // Running agents don't read their ConfigMap again.
    rollOutCiliumPods: true,
    operator: { podAnnotations, replicas: settings.operators, rollOutPods: true, prometheus: { enabled: false } },
    l2announcements: settings.announces && { enabled: true },
    ...(settings.contained && IN_A_CONTAINER),
  };
}

const NODE_ADDRESS = "NESTOR_NODE_ADDRESS";

function portsFlag({ portsVip }: Pick<CiliumSettings, "portsVip">): string {
  return `--nodeport-addresses=$(${NODE_ADDRESS})/32${portsVip ? `,${portsVip}/32` : ""}`;
}

/**
 * Keeps node ports and host ports to each node's own address, unless the site has set `nodePort.addresses`. That value
 * is one list for all nodes, so with it every agent would restart whenever a node comes or goes.
 */
export function withConfinedPorts(objects: KubeObject[], settings: CiliumSettings): KubeObject[] {
  // By default the chart writes that key, empty.
  if (objects.some(({ data }) => (data as Record<string, string> | undefined)?.["nodeport-addresses"])) return objects;
  return mapMappings(objects, (one) => {
    if (one.name !== "cilium-agent" || !one.image) return one;
    const { args = [], env = [] } = one as { args?: string[]; env?: object[] };
    return { ...one, args: [...args, portsFlag(settings)], env: [...env, fromPod(NODE_ADDRESS, "status.hostIP")] };
  });
}

export function ciliumHash({ topology, settings, nodes }: HostsView): string {
  const values = ciliumValues(ciliumSettings(topology, settings, nodes));
  const own = topology.chartValues.cilium;
  return digestOf([topology.ciliumVersion, values, own, namesImagesByTag(topology), portsFlag(settings)]);
}
