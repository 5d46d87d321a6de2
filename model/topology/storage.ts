import type { Backend, Persistence, Topology } from "./types";

export const LOCAL_PATH_CLASS = "local-path";
export const CEPH_BLOCK_CLASS = "rook-ceph-block-replicated";
export const CEPH_BUCKET_CLASS = "rook-ceph-datalake";
export const CEPH_NAMESPACE = "rook-ceph";
/** The state of a placement group that has all its copies. One that is being scrubbed, or has a bad copy, counts. */
export const CLEAN_GROUP = /^active\+clean(\+|$)/;
export const DEFAULT_CLASS_ANNOTATION = "storageclass.kubernetes.io/is-default-class";

/** The class of every claim that the platform makes. */
export function storageClassOf({ storage }: Topology): string {
  return storage.className ?? (storage.backend === "ceph" ? CEPH_BLOCK_CLASS : LOCAL_PATH_CLASS);
}

export interface S3Store {
  readonly namespace: string;
  readonly service: string;
  readonly port: number;
  /** What network policies see. */
  readonly podPort: number;
  readonly podLabels: Readonly<Record<string, string>>;
  /** Plain HTTP, with buckets in the path. A full name would first be tried under each search domain, which can time out. */
  readonly endpoint: string;
  readonly region: string;
}

function store(address: Omit<S3Store, "endpoint" | "region">): S3Store {
  const host = `${address.service}.${address.namespace}:${address.port}`;
  return { ...address, endpoint: `http://${host}`, region: "us-east-1" };
}

export const S3_STORES: Readonly<Record<Backend, S3Store>> = {
  ceph: store({
    namespace: CEPH_NAMESPACE,
    service: "rook-ceph-rgw-datalake",
    port: 80,
    podPort: 8080,
    podLabels: { app: "rook-ceph-rgw" },
  }),
  "local-path": store({
    namespace: "s3",
    service: "seaweedfs",
    port: 8333,
    podPort: 8333,
    podLabels: { app: "seaweedfs" },
  }),
};

export function s3StoreOf({ storage }: Topology): S3Store {
  return S3_STORES[storage.backend];
}

/** The ObjectStore that holds the retention of PostgreSQL's backups. */
export const POSTGRES_BACKUP_STORE = { namespace: "postgres", name: "pg-backup" };

export interface Retention {
  /** Its size limit is given for a volume of 10Gi, and grows with it. */
  readonly prometheus: { readonly time: string; readonly gigabytesOfTen: number };
  readonly loki: string;
  readonly databaseBackups: { readonly keep: string; readonly suspended: boolean };
  readonly cephReclaimPolicy: "Delete" | "Retain";
  /** For the bucket of the logs alone: backups follow their own retention, and artifacts are kept. */
  readonly bucketExpiryDays?: number;
  readonly volumeSnapshotsSuspended: boolean;
}

const RETENTION: Readonly<Record<Persistence, Retention>> = {
  full: {
    prometheus: { time: "15d", gigabytesOfTen: 9 },
    loki: "168h",
    databaseBackups: { keep: "30d", suspended: false },
    cephReclaimPolicy: "Delete",
    volumeSnapshotsSuspended: false,
  },
  bounded: {
    prometheus: { time: "3d", gigabytesOfTen: 3 },
    loki: "72h",
    databaseBackups: { keep: "7d", suspended: false },
    cephReclaimPolicy: "Retain",
    bucketExpiryDays: 30,
    volumeSnapshotsSuspended: false,
  },
  ephemeral: {
    prometheus: { time: "6h", gigabytesOfTen: 1 },
    loki: "24h",
    databaseBackups: { keep: "1d", suspended: true },
    cephReclaimPolicy: "Delete",
    volumeSnapshotsSuspended: true,
  },
};

/** Whether a volume, a snapshot or a bucket outlives its claim. `onBench` is the policy anywhere but on production. */
export function reclaimPolicyOf({ kind }: Topology, onBench: "Delete" | "Retain" = "Delete"): "Delete" | "Retain" {
  return kind === "prod" ? "Retain" : onBench;
}

export function retentionOf({ persistence, databaseBackupDays: days }: Topology): Retention {
  const retention = RETENTION[persistence];
  return days ? { ...retention, databaseBackups: { ...retention.databaseBackups, keep: `${days}d` } } : retention;
}
