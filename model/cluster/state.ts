import type { IdentityRecord } from "../hosts/identity";
import type { ClusterSettings } from "./kubeadm-settings";
import type { FieldChange } from "../engine/diff";
import type { KubeObject } from "../phase/kube-object";
import type { Component } from "../topology/tuning";
import type { ComponentSection } from "./component-flags";
import type { Topology } from "../topology/types";

/** What a node has of the settings that a site may change. A file that it lacks is empty. */
interface TunedState {
  /** The hash of each part that nestor has set. */
  readonly lastApplied: Readonly<Record<string, string>>;
  /** The static pods' manifests, by program. */
  readonly manifests: Readonly<Record<string, string>>;
  /** The SHA-256 of each file that a flag names. */
  readonly files: Readonly<Record<string, string>>;
  /** The API server's, in PEM. */
  readonly certificate: string;
  /** The kubelet's configuration. */
  readonly kubelet: string;
  readonly timeServers: readonly string[];
  /** A change was cut short, and what it replaced is still to be put back. */
  readonly halfApplied: boolean;
}

/** What a node says of itself: the output of artifacts/ansible/module_utils/node_state.py. */
export interface NodeState {
  /** Its init or join ran to the end. */
  readonly member: boolean;
  /** It holds an API server's manifest or etcd's data. */
  readonly control: boolean;
  /** `init`, `join` or `reset` if one was cut short, or else empty. */
  readonly unfinished: string;
  /** The marker of the stack that put it in its cluster. */
  readonly origin: string;
  /** Its cluster's CA certificate, in PEM. */
  readonly authority: string;
  readonly container: boolean;
  /** That of the interface of each of its addresses. */
  readonly mtus: Readonly<Record<string, number>>;
  /** The kernel has WireGuard loaded. */
  readonly wireguard: boolean;
  readonly kubeletVersion: string;
  readonly containerdVersion: string;
  readonly running: readonly string[];
  /** A service's configuration is written, but not yet in force. */
  readonly unapplied: boolean;
  readonly apiAddress: string;
  /** The summary of the keepalived settings that it has. */
  readonly balancer: string;
  readonly podSubnet: string;
  /** That of its bridge, or 0 where none is set. */
  readonly podMtu: number;
  /** That which its bridge's unit would set, or 0. Null until the bridge's script and units are installed. */
  readonly installedBridgeMtu: number | null;
  /** Gateways, by pod subnet. */
  readonly routes: Readonly<Record<string, string>>;
  /** Those to which its bridge confines node ports and host ports, between commas, or else empty. */
  readonly portAddresses: string;
  readonly snapshots: number;
  /** The OnCalendar of its timer for them, or else empty. */
  readonly snapshotTime: string;
  /** The hardening tags that nestor has applied. */
  readonly hardening: readonly string[];
  /** The hash of the supply that it last got whole, or else empty. */
  readonly supply: string;
  /** What a member's config.toml sets beyond containerd's defaults, until nestor has written its own. */
  readonly runtimeSettings?: readonly string[];
  readonly tuned: TunedState;
}

/** What is wanted, and what SSH shows. A bound node that is not in `nodes` does not answer. */
export interface HostsView {
  readonly topology: Topology;
  readonly record: IdentityRecord;
  readonly settings: ClusterSettings;
  readonly sourcesHash: string;
  /** What the files that flags name hold, by their paths on the nodes. Undefined if one can't be read. */
  readonly flagFiles?: Readonly<Record<string, string>>;
  readonly nodes: ReadonlyMap<string, NodeState>;
}

export interface NodeSummary {
  readonly name: string;
  readonly kubeletVersion: string;
  readonly ready: boolean;
  readonly control: boolean;
  readonly address: string;
  readonly podSubnet?: string;
  /** nestor drained it, and has not finished with it. */
  readonly drained: boolean;
}

export interface EtcdMember {
  readonly id: string;
  /** Empty until the member has started once. */
  readonly name: string;
  readonly address: string;
  readonly learner: boolean;
  readonly healthy: boolean;
}

/** A change to one of the objects that kubeadm made. */
export interface Tweak {
  readonly resource: string;
  readonly name: string;
  readonly patch: object;
  /** The topology's key that asks for it, if one does. */
  readonly key?: string;
}

export interface ClusterConfiguration extends Partial<Record<Component, ComponentSection>> {
  readonly kubernetesVersion: string;
  readonly controlPlaneEndpoint?: string;
  readonly networking?: { readonly podSubnet?: string; readonly serviceSubnet?: string; readonly dnsDomain?: string };
  readonly etcd?: { readonly local?: { readonly imageTag?: string } };
  readonly dns?: { readonly imageTag?: string };
}

/** What the API shows. */
export interface ApiView {
  readonly liveNodes: readonly NodeSummary[];
  /** The version that kubeadm last gave the control plane. */
  readonly version: string;
  /** `host:port`, as the nodes dial it. */
  readonly endpoint: string;
  /** Without a controlPlaneEndpoint, kubeadm joins no second control node. */
  readonly hasEndpoint: boolean;
  /** kubeadm's, as the cluster stores it. */
  readonly configuration: ClusterConfiguration;
  /** The site's settings as they were last applied, by key. */
  readonly recorded: Readonly<Record<string, unknown>>;
  /** The nodes whose labels or taints are not the topology's. */
  readonly unmarked: readonly {
    readonly node: string;
    readonly finding: string;
    readonly fields?: readonly FieldChange[];
  }[];
  /** The objects of nestor's pool of LoadBalancer addresses. */
  readonly pool: readonly KubeObject[];
  /** Why an adopted cluster's pod network is left to its owner. */
  readonly foreignNetwork?: string;
  readonly ciliumVersion?: string;
  readonly ciliumConfig?: Readonly<Record<string, string>>;
  readonly ciliumMtu?: number;
  /** Undefined until Cilium is there; empty until its install was checked. */
  readonly ciliumHash?: string;
  readonly enforcerHash?: string;
  /** Those of etcd and CoreDNS, where kubeadm's configuration names their tags. */
  readonly pinnedImages: readonly string[];
  readonly tweaks: readonly Tweak[];
  /** Control nodes that a removal took out of etcd before it was cut short. */
  readonly expelled: readonly string[];
}

export type ClusterView = HostsView & ApiView;
