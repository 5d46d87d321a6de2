import { sha256 } from "../common/digest";
import { Refusal } from "../common/errors";
import { kindOfType, type StateResource } from "../engine/state";
import { fingerprintOf, shortFingerprint } from "../hosts/kubeconfig";
import { fieldAt } from "../upstream/objects";

export const SNAPSHOT_FOLDER = "/var/lib/etcd-backups";

export interface StoredSnapshot {
  readonly node: string;
  readonly file: string;
  /** In milliseconds. */
  readonly takenAt: number;
}

const CHECKSUM_BYTES = 32;
/**
 * Two ConfigMaps whose first certificate is the cluster's CA. A very young cluster may lack kube-root-ca.crt, which a
 * controller writes, but the API server writes the other as it starts.
 */
const CA_KEYS = ["kube-root-ca.crt", "extension-apiserver-authentication"].map(
  (name) => `/registry/configmaps/kube-system/${name}`,
);
/** etcd stores a key and its value side by side. */
const RECORD_BYTES = 8192;

/** etcd ends a snapshot with the SHA-256 of all that comes before. */
export function checksumHolds(snapshot: Buffer): boolean {
  if (snapshot.length <= CHECKSUM_BYTES) return false;
  return sha256(snapshot.subarray(0, -CHECKSUM_BYTES)) === snapshot.subarray(-CHECKSUM_BYTES).toString("hex");
}

/** The fingerprint of the cluster that a snapshot was taken of, if it shows. */
export function clusterOfSnapshot(snapshot: Buffer): string | undefined {
  for (const key of CA_KEYS) {
    for (let at = snapshot.indexOf(key); at >= 0; at = snapshot.indexOf(key, at + 1)) {
      // The next record starts at its own key.
      const [record = ""] = snapshot.toString("latin1", at + key.length, at + RECORD_BYTES).split("/registry/");
      const pem = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/.exec(record)?.[0];
      if (pem) return fingerprintOf({ server: "", "certificate-authority-data": btoa(pem) });
    }
  }
  return undefined;
}

/** The snapshots among the names in a node's folder. Drafts and replaced data are there too. */
export function storedSnapshots(node: string, names: readonly string[]): StoredSnapshot[] {
  return names.flatMap((name) => {
    const stamp = /^[\w-]+-(\d{4})(\d\d)(\d\d)-(\d\d)(\d\d)(\d\d)\.db$/.exec(name);
    const takenAt = stamp ? Date.parse(`${stamp.slice(1, 4).join("-")}T${stamp.slice(4).join(":")}Z`) : NaN;
    return Number.isNaN(takenAt) ? [] : { node, file: `${SNAPSHOT_FOLDER}/${name}`, takenAt };
  });
}

export function describeAge(milliseconds: number): string {
  const minutes = Math.max(0, Math.floor(milliseconds / 60_000));
  if (minutes < 120) return `${minutes} min`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / (24 * 60))} days`;
}

/**
 * Clients take revisions only to grow, and the data that would tell the last one may be lost, so the clock decides.
 * In microseconds: that outruns any cluster, and those to which an earlier release added the milliseconds at each restore.
 */
export function revisionAfterRestore(now: number): number {
  return now * 1000;
}

export function refuseUnfitSnapshot(snapshot: Buffer, file: string, stack: string, fingerprint: string): void {
  if (!checksumHolds(snapshot)) {
    throw new Refusal(`${file} is damaged, or is no snapshot of etcd: its checksum does not hold. Use another one.`);
  }
  const found = clusterOfSnapshot(snapshot);
  if (found === fingerprint) return;
  throw new Refusal(
    `${file} is not a snapshot of the stack ${stack}: expected the cluster ${shortFingerprint(fingerprint)}, ` +
      `found ${found ? shortFingerprint(found) : "no cluster's CA in it"}. Use one that was taken of this cluster.`,
  );
}

const CEPH_KEY = "/registry/ceph.rook.io/cephclusters/rook-ceph/rook-ceph";
const CEPH_RECORD_BYTES = 1 << 18;

/** Of the daemons' keys, as the newest CephCluster in the snapshot asks for it. Undefined if that is encrypted. */
function cephKeyGeneration(snapshot: Buffer): number | undefined {
  let newest = 0;
  for (let at = snapshot.indexOf(CEPH_KEY); at >= 0; at = snapshot.indexOf(CEPH_KEY, at + 1)) {
    const [record = ""] = snapshot.toString("latin1", at + CEPH_KEY.length, at + CEPH_RECORD_BYTES).split("/registry/");
    if (record.slice(0, 64).includes("k8s:enc:")) return undefined;
    newest = Math.max(newest, Number(/"daemon":\{[^{}]*"keyGeneration":(\d+)/.exec(record)?.[1] ?? 0));
  }
  return newest;
}

/** Ceph's monitors keep their keys outside etcd, and no longer take the admin key that Rook had before a rotation. */
export function refuseFormerCephKeys(snapshot: Buffer, name: string, state: readonly StateResource[]): void {
  const ceph = state.find(({ type }) => kindOfType(type) === "CephCluster");
  const mounted = Number(fieldAt(ceph?.inputs, "spec", "security", "cephx", "daemon", "keyGeneration") ?? 0);
  const saved = mounted > 0 ? cephKeyGeneration(snapshot) : undefined;
  if (saved === undefined || saved >= mounted) return;
  throw new Refusal(
    `${name} is from before Ceph got the keys that it has now, so it would lock Rook out of Ceph. Nothing was changed. ` +
      "Use a later one: `nestor etcd backup --stored` brings home the newest that the control nodes keep.",
  );
}
