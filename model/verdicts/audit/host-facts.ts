import { cephDisksOf, namedDisks } from "../../topology/ceph-disks";
import type { Verdict } from "../../phase/checks";
import { fail, type Finding } from "../health/live";
import type { Topology, TopologyNode } from "../../topology/types";

export interface ServiceState {
  readonly installed: boolean;
  readonly enabled: boolean;
  readonly active: boolean;
}

export interface DiskFacts {
  readonly path: string;
  readonly exists: boolean;
  readonly mounted: boolean;
  /** As wipefs names them: `gpt`, `ext4`, `ceph_bluestore`. */
  readonly signatures: readonly string[];
}

export interface FilesystemFacts {
  readonly path: string;
  /** The PersistentVolume that it is, if it is one. */
  readonly volume?: string | null;
  /** The shares in use, in percent. */
  readonly bytes: number;
  readonly inodes: number;
}

/** What node_state.py prints for the audits. Days are counted from 1970. */
export interface AuditFacts {
  readonly system: string;
  readonly virtualization: "container" | "vm" | "";
  readonly kernel: string;
  readonly uptimeSeconds: number;
  readonly lastChange: string;
  readonly user: string;
  readonly installDay: number | null;
  readonly accountsWithPassword: readonly { name: string; changedDay: number; maxDays: number }[];
  readonly sshd: Readonly<Record<string, string>>;
  readonly services: Readonly<Record<string, ServiceState>>;
  readonly upgradeRebootTime: string;
  readonly lastUpgradeDay: number | null;
  readonly relayHost: string;
  readonly rootAlias: string;
  readonly auditRules: number;
  readonly bans: Readonly<Record<string, number>>;
  readonly firewall: string;
  readonly diskHealth: string;
  readonly systemdCgroup: boolean;
  readonly kubeadm: string;
  readonly apiAddress: string;
  readonly apiServerFlags: readonly string[];
  /** When each expires, in milliseconds, or null if it can't be parsed. The adapter works it out. */
  readonly certificates: Readonly<Record<string, number | null>>;
  /** Null where no member of etcd runs. The age is that of the newest hourly snapshot, by the node's clock. */
  readonly snapshots: { readonly scheduled: boolean; readonly ageSeconds: number | null } | null;
  readonly disks: readonly DiskFacts[];
  readonly hasRookState: boolean;
  readonly filesystems?: readonly FilesystemFacts[];
  /** For each user that has any. */
  readonly inotify?: readonly { what: "instances" | "watches"; user: number; used: number; limit: number }[];
  /** Those of nestor's timers that are running, or whose last run failed, with the end of that run's log. */
  readonly jobs?: readonly { name: string; isRunning: boolean; log: string }[];
}

/** A host, with all that is needed to judge it. */
export interface AuditedHost {
  readonly topology: Topology;
  readonly node: TopologyNode;
  readonly facts: AuditFacts;
  /** The cluster addresses of the other nodes. */
  readonly peers: readonly string[];
  /** The claim of each volume that fills, if the API tells. */
  readonly claims?: Readonly<Record<string, string | undefined>>;
  readonly now: number;
}

export interface DiskQuestion {
  readonly disks: readonly string[];
  readonly diskGlob?: string;
  readonly metadataDisk?: string;
}

export const DAY_MS = 86_400_000;

export const REMEDY = ". Remedy: ";

export const failWith = (detail: string, remedy: string): Finding => fail(`${detail}${REMEDY}${remedy}.`);

export function runUp({ stack }: Topology): string {
  return `run \`nestor up -s ${stack}\``;
}

/** A finding that does not apply is left out. */
export function verdictsOf(prefix: string, findings: Readonly<Record<string, Finding | false>>): Verdict[] {
  return Object.entries(findings).flatMap(([name, finding]) =>
    finding ? { id: `${prefix}/${name}`, ...finding } : [],
  );
}

/** The devices that Ceph is meant to have on a node. */
export function diskQuestion(topology: Topology, node: TopologyNode): DiskQuestion {
  const found = topology.storage.backend === "ceph" && cephDisksOf(topology, node);
  return found ? { disks: namedDisks(found), diskGlob: found.glob, metadataDisk: found.metadata } : { disks: [] };
}
