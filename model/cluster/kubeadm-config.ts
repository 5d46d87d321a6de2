import { stringify } from "yaml";
import { bothFamilies } from "../topology/tuning";
import { componentSection, isScraped } from "./component-flags";
import { API_NAME, API_SERVER_PORT, certificateNames, type ClusterSettings } from "./kubeadm-settings";
import type { ClusterConfiguration, NodeState } from "./state";

const KUBEADM = "kubeadm.k8s.io/v1beta4";
/** Where step_member.py puts the text of `discoveryConfig`. */
const DISCOVERY_FILE = "/run/nestor-kubeadm/discovery.yaml";
const PATCHES = { directory: "/etc/kubernetes/patches" };

/** Kubernetes reads YAML 1.1, where a node named `no` needs quotes. */
function documents(...objects: object[]): string {
  return objects.map((object) => stringify(object, { version: "1.1", directives: false })).join("---\n");
}

function flags(values: Record<string, string | undefined>): object[] {
  return Object.entries(values).map(([name, value]) => ({ name, value }));
}

/** The address is explicit, since the default route may lead through an interface that other nodes can't reach. */
function registration(settings: ClusterSettings, name: string): object {
  return {
    name,
    criSocket: "unix:///run/containerd/containerd.sock",
    kubeletExtraArgs: flags({ "node-ip": settings.addresses[name] }),
    // With no list, kubeadm would taint every control node.
    taints: (Object.hasOwn(settings.taints, name) && settings.taints[name]) || [],
  };
}

function localEndpoint(settings: ClusterSettings, name: string): object {
  return { advertiseAddress: settings.addresses[name], bindPort: API_SERVER_PORT };
}

function clusterConfiguration(settings: ClusterSettings): object {
  const { tuning } = settings;
  return {
    apiVersion: KUBEADM,
    kind: "ClusterConfiguration",
    clusterName: settings.stack,
    kubernetesVersion: `v${settings.version}`,
    controlPlaneEndpoint: `${API_NAME}:${settings.apiPort}`,
    networking: {
      podSubnet: bothFamilies(settings.podCidr, tuning.podCidrV6),
      serviceSubnet: bothFamilies(settings.serviceCidr, tuning.serviceCidrV6),
      dnsDomain: tuning.clusterDomain,
    },
    apiServer: { certSANs: certificateNames(settings), ...componentSection(tuning, "apiServer") },
    controllerManager: componentSection(tuning, "controllerManager"),
    scheduler: componentSection(tuning, "scheduler"),
    etcd: { local: { extraArgs: flags({ "listen-metrics-urls": "http://0.0.0.0:2381" }) } },
  };
}

/** By path. kubeadm's configuration is the same for all nodes, so only these keep a port off a node's other networks. */
export function patchFiles(
  { addresses }: ClusterSettings,
  name: string,
  stored?: ClusterConfiguration,
): Record<string, string> {
  const address = addresses[name];
  // Of two such flags, the last one counts.
  const flag = (value: string): object => [{ op: "add", path: "/spec/containers/0/command/-", value }];
  const narrows = (component: "scheduler" | "controllerManager"): boolean => !stored || isScraped(stored[component]);
  const patches = {
    ...(narrows("scheduler") && { "kube-scheduler+json": flag(`--bind-address=${address}`) }),
    ...(narrows("controllerManager") && { "kube-controller-manager+json": flag(`--bind-address=${address}`) }),
    "etcd+json": flag(`--listen-metrics-urls=http://127.0.0.1:2381,http://${address}:2381`),
    "kubeletconfiguration+merge": { address },
  };
  return Object.fromEntries(
    Object.entries(patches).map(([file, patch]) => [`${PATCHES.directory}/${file}.json`, JSON.stringify(patch)]),
  );
}

/** A container sees its host's disk, swap, cgroup version and connection table, and can act on none of them. */
const CONTAINER_KUBELET = {
  failSwapOn: false,
  failCgroupV1: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
};
const CONTAINER_PROXY = { conntrack: { maxPerCore: 0 } };

function initConfiguration(settings: ClusterSettings, name: string): object {
  return {
    apiVersion: KUBEADM,
    kind: "InitConfiguration",
    nodeRegistration: registration(settings, name),
    localAPIEndpoint: localEndpoint(settings, name),
    patches: PATCHES,
  };
}

/** For one phase of `kubeadm init`, run again on a member. */
export function phaseConfig(settings: ClusterSettings, name: string, cluster: object): string {
  return documents(initConfiguration(settings, name), cluster);
}

export function initConfig(settings: ClusterSettings, name: string, node: NodeState): string {
  const proxy = { apiVersion: "kubeproxy.config.k8s.io/v1alpha1", kind: "KubeProxyConfiguration" };
  return documents(
    {
      ...initConfiguration(settings, name),
      // kubeadm always makes a token. Nothing uses this one: each join gets its own.
      bootstrapTokens: [{ ttl: "1m0s" }],
      skipPhases: settings.cni === "cilium" ? ["addon/kube-proxy"] : undefined,
    },
    clusterConfiguration(settings),
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      cgroupDriver: "systemd",
      featureGates: { ImageVolume: true },
      ...(node.container && CONTAINER_KUBELET),
    },
    ...(settings.cni === "bridge" ? [{ ...proxy, ...(node.container && CONTAINER_PROXY) }] : []),
  );
}

export function joinConfig(settings: ClusterSettings, name: string, control: boolean, token: string): string {
  return documents({
    apiVersion: KUBEADM,
    kind: "JoinConfiguration",
    nodeRegistration: registration(settings, name),
    patches: PATCHES,
    discovery: { file: { kubeConfigPath: DISCOVERY_FILE }, tlsBootstrapToken: token },
    controlPlane: control ? { localAPIEndpoint: localEndpoint(settings, name) } : undefined,
  });
}

/** Gives a joining node the CA outright, so that it can join no other cluster. */
export function discoveryConfig(endpoint: string, authority: string): string {
  const cluster = {
    server: `https://${endpoint}`,
    "certificate-authority-data": Buffer.from(authority).toString("base64"),
  };
  return documents({ apiVersion: "v1", kind: "Config", clusters: [{ name: "", cluster }] });
}

export function upgradeConfig(settings: ClusterSettings): string {
  return documents({
    apiVersion: KUBEADM,
    kind: "UpgradeConfiguration",
    apply: { kubernetesVersion: `v${settings.version}`, patches: PATCHES },
    node: { patches: PATCHES },
  });
}
