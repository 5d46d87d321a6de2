import type { ObjectRef } from "./kube-object";

/** One read-only condition on the live system. It is data, so gates, probes and audits all judge the same thing. */
export type Check =
  | { readonly kind: "machines-running" }
  | { readonly kind: "nodes-ready"; readonly nodes: readonly string[]; readonly version?: string }
  | { readonly kind: "dns" }
  /** The programs of the pod network have rolled out whole. One that nestor can't manage is its owner's affair. */
  | { readonly kind: "pod-network"; readonly workloads: readonly ObjectRef[] }
  /** Each member has the site's settings as they are now, those in the files that the topology names included. */
  | { readonly kind: "supply" }
  /** The nodes' labels and taints, the programs' flags and the other settings of the site are in force. */
  | { readonly kind: "settings" }
  /** Each node has the schedule's present settings, keys and scripts, and its timers run. */
  | { readonly kind: "backup-schedule" }
  /** The nodes that keep them have the state, and a recent copy of etcd. */
  | { readonly kind: "node-copies" }
  /** Each node has the watch's present program, keys and receivers, and the control nodes' timers run. */
  | { readonly kind: "watch" }
  /** On each of the nodes, those of the systemd units that it has are running. */
  | { readonly kind: "units-running"; readonly nodes: readonly string[]; readonly units: readonly string[] }
  | { readonly kind: "exists"; readonly object: ObjectRef }
  /** A Deployment, StatefulSet or DaemonSet has pods and has rolled out whole, or a Job has succeeded. */
  | {
      readonly kind: "rollout";
      readonly object: ObjectRef;
      /** For a DaemonSet that is on every node: those that are not Ready don't count. */
      readonly onReadyNodes?: true;
    }
  /** Any object is healthy by Kubernetes' conventions. Unless it `needsPods`, it may have none. A Job that `expires` may be gone. */
  | { readonly kind: "healthy"; readonly object: ObjectRef; readonly needsPods?: true; readonly expires?: true }
  | { readonly kind: "condition"; readonly object: ObjectRef; readonly type: string }
  /** Without `equals`, the field must not be empty. */
  | { readonly kind: "field"; readonly object: ObjectRef; readonly path: readonly string[]; readonly equals?: string }
  /** The field is a time, no more than so many hours ago. */
  | { readonly kind: "recent"; readonly object: ObjectRef; readonly path: readonly string[]; readonly hours: number }
  | { readonly kind: "default-storage-class"; readonly name: string }
  /** Health checks whose codes start with `despite` do not count. */
  | { readonly kind: "ceph-healthy"; readonly osds: number; readonly despite?: string }
  /** As `ceph-healthy` until Ceph has pools. From then on it holds, with a warning, while Ceph serves all its data. */
  | { readonly kind: "ceph-serving"; readonly osds: number }
  /** A path of the API server answers with a list that is not empty. */
  | { readonly kind: "api-list"; readonly path: string }
  /** An exposed UI answers at its port of a node, asked from that node. */
  | {
      readonly kind: "http";
      readonly namespace: string;
      readonly via: { readonly service: string } | { readonly podSelector: string; readonly hostPort: number };
      readonly scheme: "http" | "https";
      readonly path: string;
    }
  /** A command, run as root, exits 0 on each node. */
  | { readonly kind: "on-nodes"; readonly description: string; readonly command: readonly string[] };

export interface Verdict {
  readonly id: string;
  /** `skip` means unconfirmed, which is never a pass. */
  readonly status: "ok" | "fail" | "skip";
  readonly detail: string;
  /** It holds nothing back, and someone should still look. */
  readonly degraded?: true;
  /** It is a `skip` because no answer came in time. */
  readonly timedOut?: true;
}

export interface Gate {
  readonly checks: readonly Check[];
  readonly timeoutSeconds: number;
}
