import { DEDICATED_TAINT, DEFAULT_DOMAIN, parseTaint, type Flags, type Taint, type Tuning } from "../topology/tuning";
import { secondsOf } from "./fields";
import type { NodeEntry, TopologyFile } from "./schema";

export function taintsOf({ roles = [], taints = [] }: NodeEntry, { kubernetes }: TopologyFile): Taint[] {
  const isDedicated = kubernetes?.dedicated_control_nodes && roles.includes("control") && !roles.includes("worker");
  return [...new Set([...taints, ...(isDedicated ? [DEDICATED_TAINT] : [])])].sort().map(parseTaint);
}

/** So that reordering the file runs nothing again. */
export function sortedByKey<T>(mapping: Readonly<Record<string, T>> = {}): Record<string, T> {
  return Object.fromEntries(Object.entries(mapping).sort(([one], [other]) => (one < other ? -1 : 1)));
}

export function tuningOf({ kubernetes = {}, network = {} }: TopologyFile): Tuning {
  const flags = (component?: { args?: Flags }): Flags => sortedByKey(component?.args);
  return {
    flags: {
      apiServer: flags(kubernetes.api_server),
      controllerManager: flags(kubernetes.controller_manager),
      scheduler: flags(kubernetes.scheduler),
    },
    extraSans: [...new Set(kubernetes.api_server?.extra_sans)].sort(),
    kubelet: sortedByKey(kubernetes.kubelet),
    clusterDomain: network.cluster_domain === DEFAULT_DOMAIN ? undefined : network.cluster_domain,
    podCidrV6: network.pod_cidr_v6,
    serviceCidrV6: network.service_cidr_v6,
    upstreamDns: [...new Set(network.upstream_dns)],
    ntpServers: [...new Set(network.ntp_servers)],
    mtu: network.mtu,
    addressPool: network.load_balancer?.pool ?? [],
    poolInterface: network.load_balancer?.interface,
    drainSeconds: kubernetes.drain_timeout === undefined ? undefined : secondsOf(kubernetes.drain_timeout),
    parallelUpgrades: kubernetes.parallel_upgrades,
  };
}
