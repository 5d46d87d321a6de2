import { describeAge } from "../../cluster/etcd-snapshot";
import { describeRef, resourceOf, type ObjectRef } from "../../phase/kube-object";
import { conditionOf, fail, holds, ok, type Finding, type Live } from "./live";
import type { LivePod, Requirement, RolloutStatus } from "../../phase/live-objects";
import { fieldAt } from "../../upstream/objects";

interface WorkloadSpec {
  readonly replicas: number;
  readonly paused: boolean;
  readonly suspend: boolean;
  readonly selector: { matchLabels?: Record<string, string>; matchExpressions?: Requirement[] };
  readonly updateStrategy: { type?: string; rollingUpdate?: { partition?: number } };
  readonly ordinals: { start?: number };
}

export type Workload = Live<
  WorkloadSpec,
  RolloutStatus & Record<"currentRevision" | "updateRevision" | "phase", string>
>;

/** A CRD. */
export type Definition = Live<{
  versions: { name: string; additionalPrinterColumns?: { jsonPath: string }[]; schema?: unknown }[];
}>;

interface Expectation {
  readonly needsPods?: boolean;
  readonly definition?: Definition;
  readonly now: number;
}

const UNSEEN = "has a change that its controller has not seen yet";
/** How long a new custom object may have no status before it is taken for one that never gets any. */
const FIRST_STATUS_MS = 15_000;

/** Judges an object that must exist, and names it in the finding. */
export function classifyObject<T extends Live>(
  ref: ObjectRef,
  object: T | undefined,
  classify: (object: T) => Finding = () => ok("exists"),
): Finding {
  const name = describeRef(ref);
  if (!object) return fail(`${name} does not exist`);
  if (object.metadata.deletionTimestamp) return fail(`${name} is being deleted`);
  const finding = classify(object);
  return { ...finding, detail: `${name} ${finding.detail}` };
}

function podCounts({ kind, spec, status = {} }: Workload): Record<"desired" | "total" | "updated" | "ready", number> {
  if (kind === "DaemonSet") {
    return {
      desired: status.desiredNumberScheduled ?? 0,
      total: status.currentNumberScheduled ?? 0,
      updated: status.updatedNumberScheduled ?? 0,
      ready: status.numberAvailable ?? 0,
    };
  }
  return {
    desired: spec?.replicas ?? 1,
    total: status.replicas ?? 0,
    updated: (kind === "ReplicaSet" ? status.replicas : status.updatedReplicas) ?? 0,
    ready: (kind === "StatefulSet" ? status.readyReplicas : status.availableReplicas) ?? 0,
  };
}

function classifyJob(job: Live): Finding {
  if (holds(job, "Complete")) return ok("has succeeded");
  if (!holds(job, "Failed")) return fail("has not finished");
  return fail(`has failed: ${conditionOf(job, "Failed")?.message ?? "no reason given"}`);
}

/** Pods of an older revision may be ready while the new ones are not, so the whole rollout must be over. */
export function classifyRollout(workload: Workload, needsPods: boolean = true): Finding {
  if (workload.kind === "Job") return classifyJob(workload);
  if ((workload.status?.observedGeneration ?? 0) < (workload.metadata.generation ?? 1)) return fail(UNSEEN);
  const { desired, total, updated, ready } = podCounts(workload);
  if (desired === 0 && needsPods) return fail("is scaled to no pod");
  if (ready < desired) return fail(`has ${ready} of ${desired} pods ready`);
  const { type, rollingUpdate } = workload.spec?.updateStrategy ?? {};
  const toUpdate = type === "OnDelete" ? 0 : desired - (rollingUpdate?.partition ?? 0);
  if (updated < toUpdate) return fail(`has ${updated} of ${toUpdate} pods up to date`);
  if (total > desired) return fail(`still has ${total - desired} old pod(s)`);
  return ok(desired === 0 ? "is meant to have no pod" : `has ${ready} of ${desired} pods ready`);
}

/** A DaemonSet that is on every node, as if it were not on those that are down. */
export function withoutLostNodes(workload: Workload, nodes: readonly Live[]): Workload {
  const ready = nodes.filter((node) => holds(node, "Ready")).length;
  const among = (count: number = 0): number => Math.min(count, ready);
  const { desiredNumberScheduled: desired, currentNumberScheduled: current } = workload.status ?? {};
  const status = { ...workload.status, desiredNumberScheduled: among(desired), currentNumberScheduled: among(current) };
  return { ...workload, status } as Workload;
}

/** Its owner moves it on by hand, as one unseals Vault, so no gate can wait for that. */
function classifyController(workload: Workload, needsPods: boolean): Finding {
  const finding = classifyRollout(workload, needsPods);
  const { kind, spec } = workload;
  const isManual = spec?.paused || (kind === "StatefulSet" && spec?.updateStrategy?.type === "OnDelete");
  if (finding.status === "ok" || !isManual || finding.detail === UNSEEN || spec.replicas === 0) return finding;
  return { ...ok(`${finding.detail}, and is ${spec.paused ? "paused" : "updated by hand"}`), degraded: true };
}

function classifyPod(pod: LivePod): Finding {
  if (pod.status?.phase === "Succeeded") return ok("has succeeded");
  return holds(pod, "Ready") ? ok("is Ready") : fail(pod.status?.phase === "Failed" ? "has failed" : "is not Ready");
}

/** With no `Ready`, only its CRD tells an object that has yet to get one from an object that never does. */
export function needsDefinition(object: Live): boolean {
  return /\..*\//.test(object.apiVersion) && !conditionOf(object, "Ready");
}

function classifyCustom(object: Workload, { definition, now }: Expectation): Finding {
  const { generation, creationTimestamp = "" } = object.metadata;
  // Argo Rollouts writes it as text, and some operators write a hash.
  if (Number(object.status?.observedGeneration) < Number(generation)) return fail(UNSEEN);
  const abnormal = ["Stalled", "Reconciling"].find((type) => holds(object, type));
  const { message, reason } = (abnormal && conditionOf(object, abnormal)) || {};
  if (abnormal) return fail(`is ${abnormal}: ${message || reason || "no reason given"}`);
  const version = definition?.spec?.versions?.find(({ name }) => object.apiVersion.endsWith(`/${name}`));
  const showsReady = version?.additionalPrinterColumns?.some(({ jsonPath }) =>
    /type *== *["']Ready["']/.test(jsonPath),
  );
  if (showsReady || conditionOf(object, "Ready")) return classifyCondition(object, "Ready");
  const conditions = fieldAt(version?.schema, "openAPIV3Schema", "properties", "status", "properties", "conditions");
  const isNew = Math.abs(now - Date.parse(creationTimestamp)) < FIRST_STATUS_MS;
  return conditions && isNew && !object.status?.conditions?.length ? fail("has no status yet") : ok("exists");
}

/**
 * Follows kstatus, with three differences. A Job must finish, and a Pod must not have failed. A claim may be Pending,
 * as it is until a pod uses it. A custom object's `Ready` counts.
 */
export function classifyHealth(object: Workload, expectation: Expectation): Finding {
  switch (resourceOf(object)) {
    case "deployment.apps":
    case "statefulset.apps":
    case "daemonset.apps":
    case "replicaset.apps":
      return classifyController(object, expectation.needsPods ?? false);
    case "job.batch":
      return object.spec?.suspend ? ok("is suspended") : classifyJob(object);
    case "pod":
      return classifyPod(object as LivePod);
    case "persistentvolumeclaim":
      return object.status?.phase === "Lost" ? fail("has lost its volume") : ok(`is ${object.status?.phase}`);
    default:
      return classifyCustom(object, expectation);
  }
}

export function classifyCondition(object: Live, type: string): Finding {
  const condition = conditionOf(object, type);
  if (!condition) return fail(`does not report ${type} yet`);
  if (condition.status !== "True") {
    return fail(`is not ${type}: ${condition.message ?? condition.reason ?? condition.status}`);
  }
  const isStale = (condition.observedGeneration ?? Infinity) < (object.metadata.generation ?? 0);
  return isStale ? fail(`was ${type} before its last change only`) : ok(`is ${type}`);
}

/** What its operator last wrote about it. */
export function describeConditions(object: Live): string[] {
  return (object.status?.conditions ?? []).map(({ type, status, reason, message }) =>
    [`${object.kind} ${object.metadata.name} has ${type}=${status}`, reason, message].filter(Boolean).join(": "),
  );
}

function isEmpty(value: unknown): boolean {
  return (
    value === undefined ||
    value === null ||
    value === "" ||
    (typeof value === "object" && Object.keys(value).length === 0)
  );
}

/** A time that is not there yet is for a gate to wait for. */
export function classifyRecent(object: Live, path: readonly string[], hours: number, now: number): Finding {
  const age = now - Date.parse(String(fieldAt(object, ...path)));
  if (Number.isNaN(age)) return ok(`has no ${path.at(-1)} yet`);
  const detail = `has a ${path.at(-1)} that is ${describeAge(age)} old`;
  return age > hours * 3_600_000 ? fail(`${detail}, past ${hours} h`) : ok(detail);
}

export function classifyField(object: Live, path: readonly string[], equals?: string): Finding {
  // Unlike `fieldAt`, this goes into lists: a check's path may hold an index.
  const value = path.reduce<unknown>((parent, key) => (parent as Record<string, unknown> | undefined)?.[key], object);
  const field = path.join(".");
  // An empty list is a common placeholder in a ConfigMap's JSON.
  if (isEmpty(value) || (equals === undefined && value === "[]")) return fail(`has no ${field}`);
  if (equals === undefined) return ok(`has ${field}`);
  const seen = typeof value === "string" ? value : JSON.stringify(value);
  if (object.kind === "Secret") return seen === equals ? ok(`has the expected ${field}`) : fail(`has another ${field}`);
  return seen === equals ? ok(`has ${field} "${seen}"`) : fail(`has ${field} "${seen}", not "${equals}"`);
}
