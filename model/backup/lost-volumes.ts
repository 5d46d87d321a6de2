// Which volumes of a restored cluster have lost their data, and which copy each of them gets.
import type { LiveClaim, LivePod, LiveVolume } from "../phase/live-objects";
import { resourceNameOf } from "../phase/kube-object";
import type { Manifest, SavedVolume } from "./catalogue";

export const SEAWEEDFS = { store: "seaweedfs", claim: "s3/seaweedfs-data" };

/** What a restore found before etcd was back. */
export interface Remains {
  /** The nodes that were never lost. */
  readonly survivors: readonly string[];
  /** The volumes whose folders are still on a node that was. */
  readonly whole: readonly string[];
  readonly isCephNew: boolean;
  /** Absent where the nodes' copy is all that there is. */
  readonly manifest?: Manifest;
}

export interface LostVolume {
  readonly volume: LiveVolume;
  /** Absent if the volume was released. */
  readonly claim?: LiveClaim;
  /** CloudNativePG makes the instance anew, from one that has the data. */
  readonly isReplica: boolean;
  /** Nothing is left where it points. */
  readonly isDead: boolean;
}

export function isOfCeph(driver: unknown): boolean {
  return String(driver).endsWith(".csi.ceph.com");
}

export function isProvisioned({ metadata }: LiveVolume): boolean {
  return metadata.annotations?.["pv.kubernetes.io/provisioned-by"] !== undefined;
}

/** Where it is a folder of one node. One that was made by hand may name none, and the backup saw its pod's. */
export function hostFolderOf(
  { metadata, spec }: LiveVolume,
  manifest?: Manifest,
): { node: string; path: string } | undefined {
  const path = (spec.hostPath ?? spec.local)?.path;
  const terms = spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  const rules = terms.flatMap(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields]);
  const node =
    rules.find(({ key }) => ["kubernetes.io/hostname", "metadata.name"].includes(key))?.values?.[0] ??
    manifest?.volumes.find(({ name }) => name === metadata.name)?.node;
  return path && node ? { node, path } : undefined;
}

/** The cluster of CloudNativePG that it belongs to, as `NAMESPACE/NAME`. */
export function databaseOf(claim: LiveClaim | undefined): string | undefined {
  const name = claim?.metadata.labels?.["cnpg.io/cluster"];
  return name && `${claim.metadata.namespace}/${name}`;
}

export function instanceOf(claim: LiveClaim | undefined): string | undefined {
  return claim?.metadata.labels?.["cnpg.io/instanceName"];
}

export function holdsTables(claim: LiveClaim | undefined): boolean {
  return claim?.metadata.labels?.["cnpg.io/pvcRole"] === "PG_DATA";
}

/** The primary may be another instance by now, and an earlier restore may have given the claim another volume. */
export function copyFor(manifest: Manifest | undefined, name: string, claim?: LiveClaim): SavedVolume | undefined {
  const volumes = manifest?.volumes ?? [];
  return (
    volumes.find((it) => holdsTables(claim) && it.database === databaseOf(claim)) ??
    volumes.find((it) => it.name === name) ??
    volumes.find((it) => claim && !it.released && it.claim === resourceNameOf(claim))
  );
}

export function usersOf({ metadata: { namespace, name } }: LiveClaim, pods: readonly LivePod[]): LivePod[] {
  const uses = ({ metadata, spec }: LivePod): boolean =>
    (spec.volumes ?? []).some(
      (it) => name === (it.ephemeral ? `${metadata.name}-${it.name}` : it.persistentVolumeClaim?.claimName),
    );
  return pods.filter((pod) => pod.metadata.namespace === namespace && uses(pod));
}

/**
 * Data that is still whole stays in use, since it is newer than any copy. Only where every node was lost does a copy
 * take its place, so that all is of one date. `primaries` has each database's primary instance.
 */
export function lostVolumes(
  volumes: readonly LiveVolume[],
  claims: readonly LiveClaim[],
  primaries: ReadonlyMap<string, unknown>,
  { survivors, whole, isCephNew, manifest }: Remains,
): LostVolume[] {
  const all = volumes.map((volume) => {
    const claim = claims.find(({ metadata }) => metadata.uid === volume.spec.claimRef?.uid);
    return { volume, claim, hasCopy: copyFor(manifest, volume.metadata.name, claim) !== undefined };
  });
  const ofDatabase = (claim?: LiveClaim): typeof all =>
    all.filter((it) => databaseOf(claim) && databaseOf(it.claim) === databaseOf(claim));
  const isDead = (volume: LiveVolume): boolean => {
    const node = hostFolderOf(volume, manifest)?.node;
    if (isOfCeph(volume.spec.csi?.driver)) return isCephNew;
    return node !== undefined && !survivors.includes(node) && !whole.includes(volume.metadata.name);
  };
  const isLost = ({ volume, claim, hasCopy }: (typeof all)[number]): boolean => {
    const hasBuckets = claim && resourceNameOf(claim) === SEAWEEDFS.claim && manifest?.buckets.length;
    const isCovered = hasCopy || Boolean(hasBuckets) || ofDatabase(claim).some((it) => it.hasCopy);
    const mayBeRenewed = claim !== undefined && isProvisioned(volume) && !isOfCeph(volume.spec.csi?.driver);
    return isDead(volume) || (survivors.length === 0 && isCovered && mayBeRenewed);
  };
  return all.filter(isLost).map(({ volume, claim }) => {
    const primary = primaries.get(databaseOf(claim) ?? "");
    const livesOn = ofDatabase(claim).some((it) => holdsTables(it.claim) && !isLost(it));
    const isReplica = Boolean(primary) && (livesOn || instanceOf(claim) !== primary);
    return { volume, claim, isReplica, isDead: isDead(volume) };
  });
}
