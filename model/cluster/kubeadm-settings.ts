import type { IdentityRecord } from "../hosts/identity";
import { isPublic } from "../topology/addresses";
import { controlNodes } from "../topology/nodes";
import type { Taint, Tuning } from "../topology/tuning";
import type { Network, Supply, Topology } from "../topology/types";
import { snapshotTimes } from "./timetable";

/** The name under which every node knows the API. Only its line in /etc/hosts changes when the control plane does. */
export const API_NAME = "cluster-api";
export const API_SERVER_PORT = 6443;

export interface KeepalivedSettings {
  readonly vip: string;
  /** Empty for the interface that holds the node's address. */
  readonly interface: string;
  readonly peers: readonly string[];
  /** All of the above on one line, which a node keeps so that a change shows. */
  readonly summary: string;
}

/** The topology as the nodes see it, with the addresses that the stack is bound to. */
export interface ClusterSettings extends Pick<Network, "cni" | "podCidr" | "serviceCidr"> {
  readonly stack: string;
  readonly version: string;
  readonly ciliumVersion: string;
  readonly supply: Supply;
  readonly addresses: Readonly<Record<string, string>>;
  /** Empty until the hosts are claimed. */
  readonly apiAddress: string;
  readonly apiPort: number;
  readonly keepalived: KeepalivedSettings | null;
  /** The VIP, if node ports answer on it as they do on each node's address. A public one needs `allow_from`. */
  readonly portsVip?: string;
  readonly tuning: Tuning;
  /** When each control node takes its snapshot of etcd. */
  readonly snapshotTimes: Readonly<Record<string, string>>;
  /** By node, for those that have any. */
  readonly taints: Readonly<Record<string, readonly Taint[]>>;
}

/** Those of the API server's certificate, besides the ones that kubeadm always gives. */
export function certificateNames({ apiAddress, tuning }: ClusterSettings): string[] {
  return [...new Set([API_NAME, apiAddress, ...tuning.extraSans])];
}

export function clusterSettings(
  topology: Topology,
  record: IdentityRecord | undefined,
  vip: string | undefined,
): ClusterSettings {
  const { cni, podCidr, serviceCidr, balancer, controlPlanePort } = topology.network;
  const addresses = Object.fromEntries(Object.entries(record?.hosts ?? {}).map(([name, host]) => [name, host.address]));
  const peers = controlNodes(topology)
    .flatMap(({ name }) => addresses[name] ?? [])
    .sort();
  const device = balancer?.interface ?? "";
  return {
    stack: topology.stack,
    version: topology.kubernetesVersion,
    ciliumVersion: topology.ciliumVersion,
    supply: topology.supply,
    cni,
    podCidr,
    serviceCidr,
    addresses,
    apiAddress: vip ?? peers[0] ?? "",
    apiPort: controlPlanePort,
    keepalived:
      vip && balancer?.mode === "keepalived"
        ? { vip, interface: device, peers, summary: [vip, device || "auto", ...peers].join(" ") }
        : null,
    portsVip: vip && balancer?.mode === "keepalived" && (topology.allowFrom || !isPublic(vip)) ? vip : undefined,
    tuning: topology.tuning,
    snapshotTimes: snapshotTimes(topology),
    taints: Object.fromEntries(topology.nodes.flatMap(({ name, taints }) => (taints.length ? [[name, taints]] : []))),
  };
}
