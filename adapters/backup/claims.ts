// Gives claims new volumes. From when etcd is back until its data is, a claim is Lost: no pod can mount it, and no
// controller makes another. Its former volume carries what is needed to make it anew, so the work can be resumed.
import type { SavedVolume } from "../../model/backup/catalogue";
import { copyFor, databaseOf, holdsTables, hostFolderOf, instanceOf } from "../../model/backup/lost-volumes";
import { isProvisioned, lostVolumes, SEAWEEDFS, usersOf, type Remains } from "../../model/backup/lost-volumes";
import { namesOf } from "../../model/cluster/hosts";
import { HELD_BY_RESTORE } from "../../model/cluster/removal";
import { NestorError, Refusal } from "../../model/common/errors";
import { refOf, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveClaim, LivePod, LiveVolume } from "../../model/phase/live-objects";
import { storageClassOf } from "../../model/topology/storage";
import { fieldAt } from "../../model/upstream/objects";
import type { Work } from "../cluster/session";
import type { KubeClient } from "../kube/client";
import { unlessNotFound } from "../kube/connection";
import { clusterOf } from "../kube/credentials";
import { requireRecord, updateRecord } from "../stack/identity-record";
import { eventually } from "../system/wait";
import { asNew, discard, type Stored } from "./objects";
import { putBucket, putVolume, type Source } from "./put";
import { fillNewVolume, placementOf, withScratch, type Placement } from "./scratch";

const HELD = "nestor/restoring";
/** On a new claim, the uid of the one that it replaces, which tells it from one that a controller has made meanwhile. */
const RENEWS = "nestor/renews";
export const DATABASES = "cluster.postgresql.cnpg.io";
/** What Kubernetes noted of a claim's former volume. */
const OF_ITS_BINDING = /^(pv|volume(\.beta)?)\.kubernetes\.io\//;

interface Held {
  readonly claim?: LiveClaim;
  readonly placement: Placement;
  readonly isDead: boolean;
  readonly isReplica: boolean;
}

async function endUsers(client: KubeClient, claim: LiveClaim): Promise<void> {
  const pods = await client.list<LivePod>("pod", { namespace: claim.metadata.namespace });
  for (const pod of usersOf(claim, pods)) await discard(client, pod);
}

/** As soon as etcd is back. Returns the listings of the buckets that have lost their store. */
export async function holdLostClaims(client: KubeClient, remains: Remains): Promise<string[]> {
  const [volumes, claims, pods, databases] = await Promise.all([
    client.list<LiveVolume>("persistentvolume"),
    client.list<LiveClaim>("persistentvolumeclaim"),
    client.list<LivePod>("pod"),
    client.list(DATABASES),
  ]);
  const primaries = new Map(databases.map((it) => [resourceNameOf(it), fieldAt(it, "status", "currentPrimary")]));
  const lost = lostVolumes(volumes, claims, primaries, remains);
  for (const { volume, claim, isReplica, isDead } of lost) {
    const held: Held = {
      claim: isReplica ? undefined : claim,
      placement: placementOf(claim && usersOf(claim, pods)[0]),
      isDead,
      isReplica,
    };
    await client.patch(refOf(volume), {
      metadata: { annotations: { [HELD]: JSON.stringify(held) } },
      spec: { persistentVolumeReclaimPolicy: "Retain", ...(claim && { claimRef: { uid: HELD_BY_RESTORE } }) },
    });
    if (claim && isReplica) await discard(client, claim);
  }
  for (const { claim } of lost) if (claim) await endUsers(client, claim);
  const isSeaweedLost = lost.some(({ claim }) => claim && resourceNameOf(claim) === SEAWEEDFS.claim);
  const buckets = remains.manifest?.buckets ?? [];
  return buckets.flatMap(({ store, copy }) =>
    (store === SEAWEEDFS.store ? isSeaweedLost : remains.isCephNew) ? copy.listing : [],
  );
}

export async function heldVolumes(client: KubeClient): Promise<(Held & { readonly volume: LiveVolume })[]> {
  return (await client.list<LiveVolume>("persistentvolume")).flatMap((volume) => {
    const text = volume.metadata.annotations?.[HELD];
    return text ? { ...(JSON.parse(text) as Held), volume } : [];
  });
}

/** With no tie to a volume or a source. */
export function blankSpec(
  { spec }: LiveClaim,
  storageClassName: string | undefined = spec.storageClassName,
): LiveClaim["spec"] {
  return { accessModes: spec.accessModes, resources: spec.resources, volumeMode: spec.volumeMode, storageClassName };
}

/** Creates `claim`, in the place of any of its name, on that volume or on none yet. */
async function createClaim(client: KubeClient, claim: Stored, volume?: LiveVolume): Promise<void> {
  const { namespace, name } = claim.metadata;
  const target = volume && refOf(volume);
  // A StatefulSet may make one of that name in between.
  await eventually(`the claim ${namespace}/${name}`, 120, async () => {
    const claimRef = { namespace, name, uid: null, resourceVersion: null };
    const present = await client.get<Stored>(refOf(claim));
    if (target) await client.patch(target, { spec: { persistentVolumeReclaimPolicy: "Retain" } });
    if (present) await discard(client, present);
    if (target) await client.patch(target, { spec: { claimRef } });
    // Under kubectl's name, every plan would list its fields as set by hand.
    const fresh = { ...claim, spec: { ...claim.spec, volumeName: target?.name } } as KubeObject;
    await client.apply(fresh, { fieldManager: "nestor-restore" });
  });
  if (!volume) return;
  await eventually(`the claim ${namespace}/${name}`, 120, async () => {
    const { phase } = (await client.get<LiveClaim>(refOf(claim)))?.status ?? {};
    if (phase !== "Bound") throw new NestorError(`it is ${phase}`);
  });
  const { persistentVolumeReclaimPolicy } = volume.spec;
  await client.patch(refOf(volume), { spec: { persistentVolumeReclaimPolicy } });
}

/** The operator clones replicas as soon as its primary is back, long before `up` tells it of a new class. */
async function prepareDatabase(client: KubeClient, claim: LiveClaim, storageClass: string | undefined): Promise<void> {
  const [namespace, name] = databaseOf(claim)?.split("/") ?? [];
  const database = name && (await client.get({ resource: DATABASES, namespace, name }));
  if (!database) return;
  const key = holdsTables(claim) ? "storage" : "walStorage";
  if (storageClass !== claim.spec.storageClassName && fieldAt(database, "spec", key))
    await eventually("CloudNativePG's webhook", 600, () =>
      client.patch(refOf(database), { spec: { [key]: { storageClass } } }),
    );
  // It may have begun a failover, to a replica that is no more.
  const status = { currentPrimary: instanceOf(claim), targetPrimary: instanceOf(claim) };
  await client.patch(refOf(database), { status }, "status");
}

async function renewClaim(
  client: KubeClient,
  claim: LiveClaim,
  spec: LiveClaim["spec"],
  volume?: LiveVolume,
): Promise<void> {
  const fresh = asNew(claim);
  const annotations = Object.entries(claim.metadata.annotations ?? {}).filter(([key]) => !OF_ITS_BINDING.test(key));
  await prepareDatabase(client, claim, spec.storageClassName);
  await endUsers(client, claim);
  await createClaim(
    client,
    {
      ...fresh,
      metadata: {
        ...fresh.metadata,
        annotations: { ...Object.fromEntries(annotations), [RENEWS]: claim.metadata.uid ?? "" },
      },
      spec,
    },
    volume,
  );
}

async function putBuckets({ stack, progress }: Work, client: KubeClient, source: Source): Promise<void> {
  const claimed = (await client.list("objectbucketclaim.objectbucket.io")).map((it) =>
    fieldAt(it, "spec", "bucketName"),
  );
  for (const bucket of source.manifest.buckets) {
    const { restore } = requireRecord(stack);
    if (!restore?.buckets.includes(bucket.copy.listing)) continue;
    progress(`restoring the bucket ${bucket.name}`);
    await putBucket(stack, source, bucket, claimed.includes(bucket.name));
    const buckets = restore.buckets.filter((listing) => listing !== bucket.copy.listing);
    await updateRecord(stack, (record) => ({ ...record, restore: { ...restore, buckets } }));
  }
}

/** Once the storage is mounted. `classOf` gives each claim's new class. */
export async function fillHeldClaims(
  work: Work,
  source: Source | undefined,
  classOf: (claim: LiveClaim) => Promise<string>,
): Promise<void> {
  const { stack, progress } = work;
  const client = await clusterOf(stack);
  const pending = (await heldVolumes(client)).map((held) => ({
    ...held,
    saved: held.isReplica ? undefined : copyFor(source?.manifest, held.volume.metadata.name, held.claim),
  }));
  /** So that the volumes of one pod stay together. */
  const movedTo = new Map<string | undefined, string>();

  async function fill(
    { volume, claim, placement, isDead, saved }: (typeof pending)[number],
    index: number,
  ): Promise<void> {
    const folder = hostFolderOf(volume, source?.manifest);
    const present = claim && (await client.get<LiveClaim>(refOf(claim)));
    const isDone = present !== undefined && present.metadata.annotations?.[RENEWS] === claim?.metadata.uid;
    // No class provisions another for a volume that was made by hand, or that no claim asks for.
    const staysPut = !claim || !isProvisioned(volume);
    if (staysPut && saved && source && folder && !isDone) {
      const isThere = namesOf(stack.topology.nodes).includes(folder.node);
      progress(
        isThere
          ? `restoring the volume of ${saved.claim}, on ${folder.node}`
          : `warning: the volume of ${saved.claim} belongs on ${folder.node}, which the topology lacks. \`nestor backup restore --claim\` gives its files.`,
      );
      if (isThere) await putVolume(stack, source, saved, { ...folder, direct: true });
    }
    if (claim && !isDone && staysPut) await renewClaim(client, claim, claim.spec, volume);
    else if (claim && !isDone) {
      const spec = blankSpec(claim, await classOf(claim));
      const wanted = { name: `volume-${index}`, spec, placement, node: movedTo.get(folder?.node) ?? folder?.node };
      const filled = saved && source && (await fillNewVolume(work, client, source, saved, wanted));
      if (filled && folder) movedTo.set(folder.node, filled.node);
      await renewClaim(client, claim, spec, filled?.volume);
    }
    const isInUse = staysPut && (claim !== undefined || (saved !== undefined && folder !== undefined));
    if (!isDead && !isInUse) progress(`the former volume ${volume.metadata.name} stays, released, until you erase it`);
    const spec = isInUse && claim ? {} : { claimRef: { uid: claim?.metadata.uid ?? "released" } };
    if (isDead && !isInUse) await discard(client, volume);
    else await client.patch(refOf(volume), { metadata: { annotations: { [HELD]: null } }, spec });
    if (claim)
      await client.patch(refOf(claim), { metadata: { annotations: { [RENEWS]: null } } }).catch(unlessNotFound);
  }

  // The reverse of a backup's order. SeaweedFS is among those that start empty, and a database archives to a bucket.
  for (const [index, held] of pending.entries()) if (!held.saved) await fill(held, index);
  if (!source) return;
  await putBuckets(work, client, source);
  const copied = pending
    .filter(({ saved }) => saved)
    .sort((one, other) => Number(holdsTables(one.claim)) - Number(holdsTables(other.claim)));
  await withScratch(client, async () => {
    for (const [index, held] of copied.entries()) await fill(held, index);
  });
}

export function savedClaim({ backup, manifest }: Source, claim: string): SavedVolume {
  const matching = manifest.volumes.filter((volume) => volume.claim === claim);
  const saved = matching.find(({ released }) => !released) ?? matching[0];
  if (saved) return saved;
  const held = manifest.volumes.map((volume) => volume.claim).join(", ") || "no claim";
  throw new NestorError(`The backup ${backup.id} has no copy of ${claim}. It has ${held}.`);
}

/** Returns the new claim. The live one may be gone, and is not touched. */
export async function restoreBeside(work: Work, source: Source, saved: SavedVolume): Promise<string> {
  const { stack } = work;
  const client = await clusterOf(stack);
  const [namespace = "", name = ""] = saved.claim.split("/");
  const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { namespace, name: `${name}-restored` } };
  const kubectl = `nestor kubectl -s ${stack.name}`;
  if (!(await client.get({ resource: "namespace", name: namespace })))
    throw new NestorError(
      `The namespace ${namespace} is gone. Run \`${kubectl} create namespace ${namespace}\` first.`,
    );
  if (await client.get(refOf(claim)))
    throw new Refusal(
      `the claim ${resourceNameOf(claim)} exists. Once you have what you need of it, delete it, and run this again.`,
    );
  const live = await client.get<LiveClaim>({ ...refOf(claim), name });
  const storage = saved.size ?? `${Math.ceil((source.backup.bytes * 1.2) / 2 ** 30)}Gi`;
  const platformClass = storageClassOf(stack.topology);
  const spec = live
    ? blankSpec(live, await provisioningClass(client, live, platformClass))
    : { accessModes: ["ReadWriteOnce"], resources: { requests: { storage } }, storageClassName: platformClass };
  const [user] = live ? usersOf(live, await client.list<LivePod>("pod", { namespace })) : [];
  const wanted = {
    name: "beside",
    spec,
    placement: placementOf(user),
    node: user?.spec.nodeName ?? saved.node,
    spare: true,
  };
  await withScratch(client, async () => {
    const { volume } = await fillNewVolume(work, client, source, saved, wanted);
    await createClaim(client, { ...claim, spec }, volume);
  });
  return resourceNameOf(claim);
}

/** The claim's own, unless that is gone or makes no volumes. */
export async function provisioningClass(client: KubeClient, { spec }: LiveClaim, otherwise: string): Promise<string> {
  const name = spec.storageClassName;
  const found = name && (await client.get({ resource: "storageclass.storage.k8s.io", name }));
  return found && found.provisioner !== "kubernetes.io/no-provisioner" ? name : otherwise;
}
