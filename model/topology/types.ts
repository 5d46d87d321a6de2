import type { Addon } from "./addons";
import type { KeepingSettings } from "./keeping-settings";
import type { PlatformSettings } from "./platform-settings";
import type { Taint, Tuning } from "./tuning";

export const HARDENING_TAGS = ["os", "alert", "audit", "detection", "smart", "ufw", "upgrade"] as const;

export type Kind = "bench" | "prod";
export type DriverName = "lima" | "sandbox" | "existing";
export type Backend = "local-path" | "ceph";
export type Role = "control" | "worker" | "storage";
export type Exposition = "nodeport" | "hostport" | "none";
export type Persistence = "full" | "bounded" | "ephemeral";
export type HardeningTag = (typeof HARDENING_TAGS)[number];

/** Which defaults apply. `bundle` is the sandbox's: what can be had with no registry, and images named by tag. */
export type Supply = "internet" | "bundle";

/** What is left out comes from the operator's own SSH configuration. */
export interface SshSettings {
  readonly user?: string;
  readonly port?: number;
  /** Absolute, or relative to the project. */
  readonly key?: string;
  /** `[user@]host[:port]`, or an alias from the operator's SSH configuration. */
  readonly bastion?: string;
}

export interface Disk {
  /** A device name (`vdb`) or a path (`/dev/disk/by-id/…`). */
  readonly name: string;
  readonly role: "data" | "metadata";
  readonly bytes: number;
}

export interface NodeResources {
  readonly cpus: number;
  readonly memoryBytes: number;
  readonly diskBytes: number;
}

export interface TopologyNode {
  readonly name: string;
  readonly roles: readonly Role[];
  /** An IP address or a host name. Without it, an existing host is reached by its name. */
  readonly address?: string;
  /** Its address in the cluster. */
  readonly privateAddress?: string;
  readonly resources: NodeResources;
  readonly disks: readonly Disk[];
  readonly ssh: SshSettings;
  readonly labels: Readonly<Record<string, string>>;
  /** With that of a dedicated control node. */
  readonly taints: readonly Taint[];
}

interface ControlPlaneBalancer {
  readonly mode: "keepalived" | "external";
  /** Declared on prod; a bench's driver derives it. */
  readonly vip?: string;
  readonly interface?: string;
}

interface CiliumSettings {
  readonly clusterName?: string;
  readonly clusterId?: number;
  readonly hubbleUi: boolean;
}

export interface Network {
  readonly cni: "cilium" | "bridge";
  readonly podCidr: string;
  readonly serviceCidr: string;
  /** A host, or `none`. */
  readonly egressProbe?: string;
  readonly controlPlaneEndpoint?: string;
  readonly controlPlanePort: number;
  readonly balancer?: ControlPlaneBalancer;
  readonly cilium: CiliumSettings;
}

export interface RegistrySettings {
  readonly mirror?: string;
  readonly username?: string;
  /** Absolute, or relative to the project. */
  readonly passwordFile?: string;
}

/** Its URLs end with no slash. */
export interface Site {
  readonly proxy?: string;
  readonly noProxy: readonly string[];
  /** Absolute, or relative to the project. */
  readonly caFile?: string;
  readonly mirror?: string;
  /** Whether a bundle may hold what nestor assembles in upstream's place. */
  readonly standIns?: boolean;
  readonly apt: { readonly kubernetes?: string; readonly containerd?: string };
  readonly registries: Readonly<Record<string, RegistrySettings>>;
}

export interface Storage {
  readonly backend: Backend;
  readonly osdExpected: number;
  /** A device name or a path: `ceph.nvme_block_device`, or else the first declared metadata disk. */
  readonly metadataDevice?: string;
  readonly dataDeviceGlob?: string;
}

export interface Hardening {
  readonly enabled: boolean;
  readonly tags: readonly HardeningTag[];
  /** Who gets root's mail. */
  readonly rootMail?: string;
  /** `host[:port]`. */
  readonly relayHost?: string;
  readonly relayUser?: string;
  /** A file that holds the relay's password. Absolute, or relative to the project. */
  readonly relayPasswordFile?: string;
  readonly passwordMaxDays?: number;
  /** What the firewall lets in on every port. */
  readonly clusterCidr?: string;
  /** What the firewall lets in on SSH. */
  readonly adminCidr?: string;
}

export interface GiteaSettings {
  readonly namespace: string;
  readonly argocdNamespace: string;
  readonly adminUser: string;
  readonly adminEmail: string;
  readonly serviceUrl: string;
  readonly organisation: string;
  readonly repository: string;
  /** Where prod's app-of-apps lives. */
  readonly appsOrganisation: string;
  readonly appsRepository: string;
  readonly pushEndpoint?: string;
}

/** A topology file after validation, with every default applied and every old spelling resolved. */
export interface Topology extends PlatformSettings, KeepingSettings {
  readonly stack: string;
  readonly kind: Kind;
  readonly disposable: boolean;
  readonly driver: DriverName;
  readonly supply: Supply;
  readonly site: Site;
  /** The cluster's members, in file order. Nodes marked `retire` are not among them. */
  readonly nodes: readonly TopologyNode[];
  readonly retiredNodes: readonly TopologyNode[];
  /** As declared, or as the profile implies: phases and aliases. */
  readonly layers: readonly string[];
  /** In file order. */
  readonly addons: readonly Addon[];
  /** Always `major.minor.patch`. */
  readonly kubernetesVersion: string;
  readonly network: Network;
  readonly tuning: Tuning;
  readonly storage: Storage;
  readonly exposition: Exposition;
  readonly persistence: Persistence;
  /** Overrides what `persistence` gives. */
  readonly databaseBackupDays?: number;
  readonly hardening: Hardening;
  /** Absolute, or relative to the project. */
  readonly kubeconfig?: string;
  readonly gitea: GiteaSettings;
  /** The namespaces of the site's own applications. */
  readonly applications: { readonly namespaces: readonly string[]; readonly databaseClients: readonly string[] };
  readonly portalAccessHost?: string;
  /** The user's overrides of chart values, by chart name. */
  readonly chartValues: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
  /** Replica counts that differ from a brick's default, by brick name. */
  readonly replicas: Readonly<Record<string, number>>;
  /** The age past which a recorded run no longer counts as proof. */
  readonly freshnessDays?: number;
}
