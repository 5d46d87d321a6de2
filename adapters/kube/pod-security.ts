// Brings Pod Security to a cluster that may already run pods, none of which may stop working for it.
import { beyondBaseline, defaultLevelPolicy, ENFORCE, EXEMPT_NAMESPACE, podOf } from "../../model/cluster/pod-security";
import { describeRef, refOf, type KubeObject } from "../../model/phase/kube-object";
import { fieldAt } from "../../model/upstream/objects";
import { holds, type Live } from "../../model/verdicts/health/live";
import type { KubeClient } from "./client";

const WORKLOADS = [
  "deployment.apps",
  "statefulset.apps",
  "daemonset.apps",
  "replicaset.apps",
  "cronjob.batch",
  "job.batch",
  "pod",
];
/** What these own has their template, or is on its way out. */
const OWNERS = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "CronJob", "Job"];

/** `daemonset logs/agent (volumes.hostPath.path)`, for each that `baseline` refuses. */
export function describeBeyondBaseline(objects: readonly KubeObject[]): string[] {
  return objects.flatMap((object) => {
    const fields = beyondBaseline(object);
    return fields.length > 0 ? `${describeRef(refOf(object))} (${fields.join(", ")})` : [];
  });
}

export async function liveWorkloads(client: KubeClient, namespace?: string): Promise<KubeObject[]> {
  const all = await client.list<Live & KubeObject>(WORKLOADS, { namespace });
  const hasEnded = (object: Live & KubeObject): boolean =>
    ["Succeeded", "Failed"].includes(String(fieldAt(object, "status", "phase"))) ||
    (object.kind === "ReplicaSet" && fieldAt(object, "spec", "replicas") === 0) ||
    (object.kind === "Job" && (holds(object, "Complete") || holds(object, "Failed")));
  return all.filter((it) => !hasEnded(it) && !it.metadata.ownerReferences?.some(({ kind }) => OWNERS.includes(kind)));
}

/** The pods that these start, such as local-path's helper, come and go, so what they need can't be read. */
export async function describePodMakers(
  client: KubeClient,
  namespace: string,
  workloads: readonly KubeObject[],
): Promise<string[]> {
  const mayCreate = async (account: string, group: string, resource: string): Promise<boolean> => {
    const spec = {
      user: `system:serviceaccount:${namespace}:${account}`,
      groups: ["system:serviceaccounts", `system:serviceaccounts:${namespace}`],
      resourceAttributes: { verb: "create", namespace, group, resource },
    };
    const answer = await client.request("/apis/authorization.k8s.io/v1/subjectaccessreviews", {
      method: "POST",
      body: { spec },
    });
    return fieldAt(JSON.parse(answer), "status", "allowed") === true;
  };
  const found = workloads.map(async (workload) => {
    const account = String(fieldAt(podOf(workload), "spec", "serviceAccountName") ?? "default");
    const starts = (await mayCreate(account, "", "pods")) || (await mayCreate(account, "batch", "jobs"));
    return starts ? `the pods that ${describeRef(refOf(workload))} starts` : [];
  });
  return (await Promise.all(found)).flat();
}

/** Undefined once the default is in force. Until then, each namespace with no level, and what that may stop in it. */
async function openNamespaces(client: KubeClient): Promise<{ name: string; atRisk: string[] }[] | undefined> {
  const present = await Promise.all(defaultLevelPolicy().map((it) => client.get(refOf(it), { metadataOnly: true })));
  if (present.every(Boolean)) return undefined;
  const [open, workloads] = await Promise.all([
    client.list("namespace", { selector: `!${ENFORCE}` }),
    liveWorkloads(client),
  ]);
  const names = open.map(({ metadata }) => metadata.name).filter((name) => name !== EXEMPT_NAMESPACE);
  return Promise.all(
    names.map(async (name) => {
      const own = workloads.filter(({ metadata }) => metadata.namespace === name);
      return { name, atRisk: [...describeBeyondBaseline(own), ...(await describePodMakers(client, name, own))] };
    }),
  );
}

export async function describeDefaultLevel(client: KubeClient): Promise<string[]> {
  const open = await openNamespaces(client);
  if (!open) return [];
  const closed = open.flatMap(({ name, atRisk }) => (atRisk.length === 0 ? name : []));
  return [
    `Pod Security baseline now holds in ${[...closed, "any new namespace that names no level"].join(", ")}`,
    ...open.flatMap(({ name, atRisk }) =>
      atRisk.length > 0
        ? `the namespace ${name} is labelled privileged, as baseline could stop ${atRisk.join(", ")}`
        : [],
    ),
  ];
}

export async function enforceDefaultLevel(client: KubeClient): Promise<void> {
  for (const { name } of (await openNamespaces(client))?.filter(({ atRisk }) => atRisk.length > 0) ?? [])
    await client.patch({ resource: "namespace", name }, { metadata: { labels: { [ENFORCE]: "privileged" } } });
  for (const object of defaultLevelPolicy()) await client.apply(object, { fieldManager: "nestor" });
}
