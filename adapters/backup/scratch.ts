// A namespace with no network, where copies are put into new claims, out of the sight of every workload.
import type { SavedVolume } from "../../model/backup/catalogue";
import { NestorError } from "../../model/common/errors";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveClaim, LiveEvent, LivePod, LiveVolume } from "../../model/phase/live-objects";
import { PAUSE_IMAGE } from "../../model/upstream/images/cluster";
import type { Live } from "../../model/verdicts/health/live";
import type { Work } from "../cluster/session";
import type { KubeClient } from "../kube/client";
import { unlessNotFound } from "../kube/connection";
import { eventually, poll } from "../system/wait";
import { putVolume, type Source } from "./put";

/** artifacts/backup/cluster.py passes over its claims. */
export const SCRATCH = "nestor-restore";
const NAMESPACE = { resource: "namespace", name: SCRATCH };
const START_SECONDS = 600;
const END_SECONDS = 180;

export const LOCKED_DOWN = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };

/** The part of a pod's spec that says where it may run. */
export type Placement = Pick<LivePod["spec"], "nodeSelector" | "tolerations" | "affinity">;

export function placementOf(pod: Pick<LivePod, "spec"> | undefined): Placement {
  const { nodeSelector, tolerations, affinity } = pod?.spec ?? {};
  return { nodeSelector, tolerations, affinity: affinity?.nodeAffinity && { nodeAffinity: affinity.nodeAffinity } };
}

function leaningTo(node: string | undefined, placement: Placement): Placement {
  if (!node) return placement;
  const preference = { matchFields: [{ key: "metadata.name", operator: "In", values: [node] }] };
  const preferred = { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] };
  return { ...placement, affinity: { nodeAffinity: { ...placement.affinity?.nodeAffinity, ...preferred } } };
}

/** On production a volume outlives its claim, and an admission policy lets it be erased only once it is Released. */
async function clear(client: KubeClient): Promise<void> {
  const present = await client.get<Live>(NAMESPACE);
  if (present && !present.metadata.deletionTimestamp) await client.delete(NAMESPACE);
  const volumes = await client.list<LiveVolume>("persistentvolume");
  for (const volume of volumes.filter(({ spec }) => spec.claimRef?.namespace === SCRATCH)) {
    const setPolicy = (persistentVolumeReclaimPolicy: string): Promise<unknown> =>
      client.patch(refOf(volume), { spec: { persistentVolumeReclaimPolicy } }).catch(unlessNotFound);
    const look = (): Promise<LiveVolume | undefined> => client.get<LiveVolume>(refOf(volume));
    if (volume.status?.phase === "Bound") await setPolicy("Retain");
    await poll({ seconds: END_SECONDS, pauseMs: 250 }, look, (seen) => seen?.status?.phase !== "Bound");
    await setPolicy("Delete");
  }
}

/** What a run that was killed has left there goes first. */
export async function withScratch<T>(client: KubeClient, work: () => Promise<T>): Promise<T> {
  await clear(client);
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: SCRATCH } };
  await eventually(`the former namespace ${SCRATCH} to go`, END_SECONDS, () => client.create(namespace));
  const spec = { podSelector: {}, policyTypes: ["Ingress", "Egress"] };
  const closed = {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { namespace: SCRATCH, name: "closed" },
    spec,
  };
  await client.create(closed);
  try {
    return await work();
  } finally {
    await clear(client);
  }
}

/** Returns it once it is ready, or has ended. */
export async function runPod(client: KubeClient, name: string, spec: object): Promise<LivePod> {
  const defaults = { restartPolicy: "Never", automountServiceAccountToken: false, terminationGracePeriodSeconds: 1 };
  const pod = { apiVersion: "v1", kind: "Pod", metadata: { namespace: SCRATCH, name }, spec: { ...spec, ...defaults } };
  await eventually("the namespace's service account", 120, () => client.create(pod));
  const isSettled = (seen?: LivePod): boolean =>
    ["Succeeded", "Failed"].includes(seen?.status?.phase ?? "") ||
    Boolean(seen?.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True"));
  const seen = await poll({ seconds: START_SECONDS, pauseMs: 500 }, () => client.get<LivePod>(refOf(pod)), isSettled);
  if (seen && isSettled(seen)) return seen;
  const events = await client.list<LiveEvent>("event", { namespace: SCRATCH });
  const said = events
    .filter(({ involvedObject }) => involvedObject.name === name)
    .map(({ message }) => `\n  ${message}`);
  throw new NestorError(`The pod ${SCRATCH}/${name} was not ready after ${START_SECONDS} s:${said.slice(-5).join("")}`);
}

export function endPod(client: KubeClient, name: string): Promise<void> {
  return client.deleteAndWait({ resource: "pod", namespace: SCRATCH, name }, END_SECONDS);
}

export interface NewVolume {
  /** That of its claim in the scratch namespace. */
  readonly name: string;
  readonly spec: LiveClaim["spec"];
  readonly placement: Placement;
  /** Where it should be, if its class ties it to a node. */
  readonly node?: string;
  /** It comes on top of the live data, and must not fill a node's disk. */
  readonly spare?: boolean;
}

/** Has the class provision a volume, and fills it. Returns the volume, and the node that had it mounted. */
export async function fillNewVolume(
  { stack, progress }: Work,
  client: KubeClient,
  source: Source,
  saved: SavedVolume,
  { name, spec, placement, node: wanted, spare }: NewVolume,
): Promise<{ volume: LiveVolume; node: string }> {
  progress(`restoring the volume of ${saved.claim}, on the class ${spec.storageClassName}`);
  const claim: KubeObject = {
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { namespace: SCRATCH, name },
    spec,
  };
  await client.create(claim);
  const container = {
    name: "mount",
    image: PAUSE_IMAGE,
    securityContext: LOCKED_DOWN,
    volumeMounts: [{ name: "data", mountPath: "/data" }],
  };
  const pod = await runPod(client, name, {
    ...leaningTo(wanted, placement),
    containers: [container],
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: name } }],
    securityContext: { runAsNonRoot: true, runAsUser: 65535, seccompProfile: { type: "RuntimeDefault" } },
  });
  const volumeName = (await client.get<LiveClaim>(refOf(claim)))?.spec.volumeName;
  const volume = volumeName && (await client.get<LiveVolume>({ resource: "persistentvolume", name: volumeName }));
  const { nodeName: node } = pod.spec;
  if (!volume || !node || pod.status?.phase !== "Running")
    throw new NestorError(
      `The new volume of ${saved.claim} was not mounted: ${pod.status?.message ?? "its pod has ended"}`,
    );
  const { hostPath } = volume.spec;
  const folder = hostPath
    ? { direct: true as const, path: hostPath.path }
    : { pod: pod.metadata.uid ?? "", name: volumeName };
  await putVolume(stack, source, saved, { node, spare, ...folder });
  await endPod(client, name);
  return { volume, node };
}
