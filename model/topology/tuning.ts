// What a site changes of the cluster that nestor would otherwise make.

/** By their names in kubeadm's configuration. */
export const COMPONENTS = {
  apiServer: { key: "api_server", program: "kube-apiserver" },
  controllerManager: { key: "controller_manager", program: "kube-controller-manager" },
  scheduler: { key: "scheduler", program: "kube-scheduler" },
} as const;
export type Component = keyof typeof COMPONENTS;
export const COMPONENT_NAMES = Object.keys(COMPONENTS) as Component[];

export const DEFAULT_DOMAIN = "cluster.local";
export const DEFAULT_DRAIN_SECONDS = 300;
export const CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane";
export const DEDICATED_TAINT = `${CONTROL_PLANE_ROLE}:NoSchedule`;

/** By name, with no dashes in front. A flag may be given several times. */
export type Flags = Readonly<Record<string, readonly string[]>>;

export interface Taint {
  readonly key: string;
  readonly value?: string;
  readonly effect: string;
}

/** What the file leaves out is undefined or empty, and nestor then leaves it alone. */
export interface Tuning {
  readonly flags: Readonly<Record<Component, Flags>>;
  readonly extraSans: readonly string[];
  /** Fields of KubeletConfiguration. */
  readonly kubelet: Readonly<Record<string, unknown>>;
  readonly clusterDomain?: string;
  /** With both, pods and Services have addresses of the two families. */
  readonly podCidrV6?: string;
  readonly serviceCidrV6?: string;
  readonly upstreamDns: readonly string[];
  readonly ntpServers: readonly string[];
  readonly mtu?: number;
  /** Ranges, as `first-last` or in CIDR notation. */
  readonly addressPool: readonly string[];
  readonly poolInterface?: string;
  readonly drainSeconds?: number;
  readonly parallelUpgrades?: number;
}

/** As `kubectl taint` takes it: `key[=value]:effect`. */
export function parseTaint(text: string): Taint {
  const [, key = "", value, effect = ""] = /^([^=:]*)(?:=([^:]*))?:(.*)$/.exec(text) ?? [];
  return { key, ...(value ? { value } : {}), effect };
}

export function taintText({ key, value, effect }: Taint): string {
  return `${key}${value ? `=${value}` : ""}:${effect}`;
}

/** Whether a pod that tolerates only these keys may be placed there. */
export function takesPods({ taints }: { readonly taints: readonly Taint[] }, ...tolerated: string[]): boolean {
  return taints.every(({ key, effect }) => effect === "PreferNoSchedule" || tolerated.includes(key));
}

/** As kubeadm takes them, IPv4 first. */
export function bothFamilies(ipv4: string, ipv6: string | undefined): string {
  return ipv6 ? `${ipv4},${ipv6}` : ipv4;
}

export function isUnset(value: unknown): boolean {
  return value === undefined || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
}

/** By their keys in the file, and as the file spells them. Only those that are set. */
export function settingsByKey(tuning: Tuning): Record<string, unknown> {
  const spelt = (flags: Flags): object =>
    Object.fromEntries(Object.entries(flags).map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
  const all = {
    ...Object.fromEntries(
      COMPONENT_NAMES.map((one) => [`kubernetes.${COMPONENTS[one].key}.args`, spelt(tuning.flags[one])]),
    ),
    "kubernetes.api_server.extra_sans": tuning.extraSans,
    "kubernetes.kubelet": tuning.kubelet,
    "kubernetes.drain_timeout": tuning.drainSeconds && `${tuning.drainSeconds}s`,
    "kubernetes.parallel_upgrades": tuning.parallelUpgrades,
    "network.cluster_domain": tuning.clusterDomain,
    "network.pod_cidr_v6": tuning.podCidrV6,
    "network.service_cidr_v6": tuning.serviceCidrV6,
    "network.upstream_dns": tuning.upstreamDns,
    "network.ntp_servers": tuning.ntpServers,
    "network.mtu": tuning.mtu,
    "network.load_balancer.pool": tuning.addressPool,
    "network.load_balancer.interface": tuning.poolInterface,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => !isUnset(value)));
}
