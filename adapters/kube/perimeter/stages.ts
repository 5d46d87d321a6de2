import type { Live } from "../../../model/verdicts/health/live";
import { refOf } from "../../../model/phase/kube-object";
import { groupOf } from "../../../model/phase/perimeter";
import type { Remover, Stage } from "./removal";
import type { Survey } from "./survey";
import type { LivePod, LiveClaim, LiveVolume } from "../../../model/phase/live-objects";

/** Their data is about to be wiped, so pods get no time for a clean shutdown. */
const AT_ONCE = { gracePeriodSeconds: 1 };
const WORKLOADS = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];
/** A namespace's controller first looks after 5 s, and then backs off if pods are left. */
const EMPTIED_EARLY = [
  "deployments.apps",
  "statefulsets.apps",
  "daemonsets.apps",
  "jobs.batch",
  "pods",
  "persistentvolumeclaims",
];

const isCustom = (resource: string): boolean => /\./.test(groupOf(resource)) && !resource.endsWith(".k8s.io");
const isWebhook = (resource: string): boolean => resource.includes("webhookconfiguration");

async function consumersOf(survey: Survey, claims: readonly LiveClaim[]): Promise<LivePod[]> {
  const ofVolumes = claims.filter(({ kind }) => kind === "PersistentVolumeClaim");
  const names = new Set(ofVolumes.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
  return (await survey.client.list<LivePod>(["pod"])).filter(({ metadata, spec }) =>
    spec?.volumes?.some((volume) => names.has(`${metadata.namespace}/${volume.persistentVolumeClaim?.claimName}`)),
  );
}

/** A StatefulSet would make its claims again. Other workloads stay, with their pods Pending. */
function statefulSetsOf(pods: readonly LivePod[]): Live[] {
  return pods.flatMap(({ metadata: { namespace, ownerReferences = [] } }) =>
    ownerReferences
      .filter(({ kind }) => kind === "StatefulSet")
      .map(({ kind, name }) => ({ apiVersion: "apps/v1", kind, metadata: { namespace, name } })),
  );
}

export function claimsStage(survey: Survey, remover: Remover): Stage<LiveClaim> {
  return {
    what: "claims and the pods that use them",
    patienceSeconds: 20,
    find: () => survey.claims(),
    async remove(claims) {
      const pods = await consumersOf(survey, claims);
      await remover.delete([...statefulSetsOf(pods), ...claims]);
      await remover.delete(pods, AT_ONCE);
    },
    force: async (claims) => remover.force([...(await consumersOf(survey, claims)), ...claims]),
  };
}

/** Deleting a provisioned volume's object would orphan its data, so its provisioner is left to do both. */
export function volumesStage(survey: Survey, remover: Remover, scope: { ofNamespaces: boolean }): Stage<LiveVolume> {
  const isProvisioned = ({ metadata, spec }: LiveVolume): boolean =>
    metadata.annotations?.["pv.kubernetes.io/provisioned-by"] !== undefined && spec?.claimRef !== undefined;
  return {
    what: "volumes",
    patienceSeconds: 60,
    find: () => survey.volumes(scope),
    async remove(volumes) {
      const retained = volumes.filter(({ spec }) => spec?.persistentVolumeReclaimPolicy !== "Delete");
      await remover.patch(retained.filter(isProvisioned), { spec: { persistentVolumeReclaimPolicy: "Delete" } });
      await remover.delete(volumes.filter((volume) => !isProvisioned(volume)));
    },
    force: (volumes) => remover.force(volumes),
  };
}

export function customResourcesStage(survey: Survey, remover: Remover, definitions: readonly Live[]): Stage {
  const kinds = definitions.map(({ metadata }) => metadata.name);
  return {
    what: "custom resources",
    patienceSeconds: 20,
    find: async () => (await Promise.all([survey.labelled(isCustom), survey.client.list(kinds)])).flat(),
    remove: (found) => remover.delete(found),
    async force(found) {
      // The webhook of an operator that is down refuses every change, this one included.
      await remover.delete(await survey.labelled(isWebhook));
      await remover.force(found);
    },
  };
}

async function forceNamespace(survey: Survey, remover: Remover, name: string, round: number): Promise<void> {
  const kinds = (await survey.client.namespacedKinds()).filter((kind) => !/^event(\.events\.k8s\.io)?$/.test(kind));
  const contents = await survey.client.list(kinds, { namespace: name });
  await remover.force(contents);
  // Finalizing a namespace that is not empty would hide its objects until one of that name is made again.
  if (kinds.length === 0 || (contents.length > 0 && round === 0)) return;
  if (contents.length > 0 && (await survey.client.list(kinds, { namespace: name })).length > 0) return;
  const finalized = { apiVersion: "v1", kind: "Namespace", metadata: { name }, spec: { finalizers: [] } };
  await remover.attempt(
    survey.client.request(`/api/v1/namespaces/${name}/finalize`, { method: "PUT", body: finalized }),
  );
}

/** Labelled objects go first: an APIService or a webhook with no pod behind it blocks every namespace's deletion. */
export function ownObjectsStage(survey: Survey, remover: Remover): Stage {
  const namespacesIn = (found: readonly Live[]): string[] =>
    found.filter(({ kind }) => kind === "Namespace").map(({ metadata }) => metadata.name);
  const isWorkload = ({ kind }: Live): boolean => WORKLOADS.includes(kind);
  return {
    what: "operators, namespaces, CRDs and labelled objects",
    patienceSeconds: 12,
    find: () => survey.ownObjects(),
    async remove(found) {
      await remover.delete(found.filter((object) => !isWorkload(object)));
      // In the foreground, a workload is gone only when its pods are.
      await remover.delete(found.filter(isWorkload), { propagationPolicy: "Foreground" });
      for (const name of namespacesIn(found)) {
        await remover.delete(await survey.client.list(EMPTIED_EARLY, { namespace: name }), AT_ONCE);
      }
    },
    async force(found, round) {
      for (const name of namespacesIn(found)) await forceNamespace(survey, remover, name, round);
      // Read again, since some have gone by now.
      await remover.force(await survey.existing(found.map(refOf)));
    },
  };
}
