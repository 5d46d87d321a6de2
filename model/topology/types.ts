import type { Addon } from "./addons";
import type { AlertSettings } from "./alerts";
import type { KeepingSettings } from "./backups";
import type { Taint, Tuning } from "./tuning";

/** What a stateful service is given. A field that is left out takes the service's default. */
export interface Size {
  readonly storageBytes?: number;
  /** Its limit. */
  readonly memoryBytes?: number;
  /** Its request, as Kubernetes spells it. */
  readonly cpu?: string;
}

export interface PlatformSettings {
  /** The parts of phases that are left out. */
  readonly without: readonly string[];
  /** By service. */
  readonly sizes: Readonly<Record<string, Size>>;
}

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
  /** As the file has it. */
  readonly version?: string;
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
  /** That of the platform's claims, if it is not the backend's own. */
  readonly className?: string;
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
  /** The repository that `GITEA_PUSH_URL` names. */
  readonly application: { readonly organisation: string; readonly repository: string };
  /** Argo CD may apply what the app-of-apps held before it was seeded. */
  readonly syncsExistingApps: boolean;
  /** Where prod's app-of-apps lives. */
  readonly appsOrganisation: string;
  readonly appsRepository: string;
  readonly pushEndpoint?: string;
}

/** A topology file after validation, with every default applied and every old spelling resolved. */
export interface Topology extends PlatformSettings, KeepingSettings, AlertSettings {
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
  /** The phases and add-ons under `retire`. Neither the sequence nor `addons` has them. */
  readonly retiredPhases?: readonly string[];
  /** The present name of each retired add-on, by its former ones, which state may still have. */
  readonly retiredAs?: Readonly<Record<string, string>>;
  /** In file order. */
  readonly addons: readonly Addon[];
  /** Always `major.minor.patch`. */
  readonly kubernetesVersion: string;
  /** As the file has it, which may be a minor alone. */
  readonly namedVersion?: string;
  /** The one that the file names, or else the one that runs, or else that of a new cluster. */
  readonly ciliumVersion: string;
  readonly network: Network;
  readonly tuning: Tuning;
  readonly storage: Storage;
  readonly exposition: Exposition;
  /** The ranges that may reach the exposed ports. Without it, whoever has a route to them. Never on a bench. */
  readonly allowFrom?: readonly string[];
  /** The ids of the endpoints that get no password from nestor. */
  readonly openEndpoints: readonly string[];
  readonly persistence: Persistence;
  /** Overrides what `persistence` gives. */
  readonly databaseBackupDays?: number;
  readonly hardening: Hardening;
  /** Absolute, or relative to the project. */
  readonly kubeconfig?: string;
  readonly gitea: GiteaSettings;
  /** The namespaces of the site's own applications. */
  readonly applications: {
    readonly namespaces: readonly string[];
    readonly databaseClients: readonly string[];
    readonly imageBuilders: readonly string[];
  };
  readonly portalAccessHost?: string;
  /** The user's overrides of chart values, by chart name. */
  readonly chartValues: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
  /** Replica counts that differ from a brick's default, by brick name. */
  readonly replicas: Readonly<Record<string, number>>;
  /** The age past which a recorded run no longer counts. */
  readonly freshnessDays?: number;
}
