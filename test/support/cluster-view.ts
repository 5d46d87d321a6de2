import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import { enforcerHash } from "../../model/cluster/policy-enforcer";
import { fingerprintOf } from "../../model/hosts/kubeconfig";
import type { IdentityRecord } from "../../model/hosts/identity";
import type { ClusterView, NodeSummary, NodeState } from "../../model/cluster/state";
import { topologyOf } from "./topology";

export const VIP = "192.0.2.100";
const AUTHORITY = "our authority";

export const BLANK: NodeState = {
  member: false,
  control: false,
  unfinished: "",
  origin: "",
  authority: "",
  container: false,
  kubeletVersion: "",
  containerdVersion: "",
  running: [],
  unapplied: false,
  apiAddress: "",
  balancer: "",
  podSubnet: "",
  routes: {},
  portAddresses: "",
  snapshots: 0,
  snapshotTime: "",
  hardening: [],
  mtus: {},
  wireguard: false,
  supply: "",
  podMtu: 0,
  installedBridgeMtu: null,
  tuned: {
    lastApplied: {},
    manifests: {},
    files: {},
    certificate: "",
    kubelet: "",
    timeServers: [],
    halfApplied: false,
  },
};

/** Names that start with `cp` are control nodes. */
export function topologyWith(names: string[], file: Record<string, any> = {}) {
  const nodes = names.map((name) => ({ name, roles: [name.startsWith("cp") ? "control" : "worker"] }));
  const several = names.filter((name) => name.startsWith("cp")).length > 1;
  const network = { cni: "bridge", ...(several && { control_plane_lb: { mode: "keepalived" } }), ...file.network };
  return topologyOf({ disposable: true, kubernetes: { version: "1.34.3" }, nodes, ...file, network });
}

const numberOf = (name: string) => Number(name.at(-1)) + (name.startsWith("cp") ? 0 : 10);
const addressOf = (name: string) => `192.0.2.${numberOf(name)}`;
const subnetOf = (name: string) => `10.244.${numberOf(name)}.0/24`;

export interface Scene {
  /** The members of a sound cluster. */
  running: string[];
  /** The topology's nodes, if they are others. Those that don't run are blank. */
  wanted?: string[];
  file?: Record<string, any>;
  record?: Partial<IdentityRecord>;
  /** `null` for a node that does not answer. */
  nodes?: Record<string, Partial<NodeState> | null>;
  live?: Record<string, Partial<NodeSummary> | null>;
  api?: Partial<ClusterView>;
}

export function viewOf({
  running,
  wanted = running,
  file,
  record: changes,
  nodes = {},
  live = {},
  api,
}: Scene): ClusterView {
  const names = [...new Set([...running, ...wanted])];
  const authority = { server: "", "certificate-authority-data": Buffer.from(AUTHORITY).toString("base64") };
  const record: IdentityRecord = {
    format: 1,
    stack: "test",
    id: "0123456789abcdef",
    fingerprint: running.length > 0 ? fingerprintOf(authority) : undefined,
    hosts: Object.fromEntries(names.map((name) => [name, { hostKeys: [], address: addressOf(name), marked: true }])),
    ...changes,
  };
  const settingsFor = (topology: ReturnType<typeof topologyWith>) =>
    clusterSettings(topology, record, topology.network.balancer && VIP);
  const before = settingsFor(topologyWith(running.length > 0 ? running : wanted));
  const topology = topologyWith(wanted, file);
  const member = (name: string): NodeState => ({
    ...BLANK,
    member: true,
    control: name.startsWith("cp"),
    origin: "test 0123456789abcdef",
    authority: AUTHORITY,
    kubeletVersion: "1.34.3",
    running: [
      "containerd",
      "kubelet",
      "keepalived",
      "nestor-bridge",
      "nestor-routes",
      "etcd-snapshot.timer",
      "nestor-certificates.timer",
    ],
    apiAddress: before.apiAddress,
    balancer: (name.startsWith("cp") && before.keepalived?.summary) || "",
    podSubnet: subnetOf(name),
    routes: Object.fromEntries(running.filter((other) => other !== name).map((o) => [subnetOf(o), addressOf(o)])),
    portAddresses: [addressOf(name), before.portsVip].filter(Boolean).join(),
    snapshots: 1,
    snapshotTime: settingsFor(topology).snapshotTimes[name] ?? "",
    supply: "current",
  });
  return {
    topology,
    record,
    settings: settingsFor(topology),
    sourcesHash: "current",
    enforcerHash: enforcerHash(settingsFor(topology)),
    pinnedImages: [],
    nodes: new Map(
      names
        .filter((name) => nodes[name] !== null)
        .map((name) => [name, { ...(running.includes(name) ? member(name) : BLANK), ...nodes[name] }]),
    ),
    liveNodes: running
      .filter((name) => live[name] !== null)
      .map((name) => ({
        name,
        kubeletVersion: "1.34.3",
        ready: true,
        control: name.startsWith("cp"),
        address: addressOf(name),
        podSubnet: subnetOf(name),
        drained: false,
        ...live[name],
      })),
    version: "1.34.3",
    endpoint: "cluster-api:6443",
    hasEndpoint: true,
    configuration: {
      kubernetesVersion: "v1.34.3",
      controlPlaneEndpoint: "cluster-api:6443",
      networking: { podSubnet: "10.244.0.0/16", serviceSubnet: "10.96.0.0/12", dnsDomain: "cluster.local" },
    },
    recorded: {},
    unmarked: [],
    pool: [],
    tweaks: [],
    expelled: [],
    ...api,
  };
}
