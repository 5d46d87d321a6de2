import { describeRef, type ObjectRef } from "../../phase/kube-object";
import { conditionOf, fail, holds, ok, type Finding, type Live } from "./live";
import type { RolloutStatus } from "../../phase/live-objects";

export type Workload = Live<{ replicas: number; updateStrategy: { type?: string } }, RolloutStatus>;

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
    updated: status.updatedReplicas ?? 0,
    ready: (kind === "Deployment" ? status.availableReplicas : status.readyReplicas) ?? 0,
  };
}

function classifyJob(job: Live): Finding {
  if (holds(job, "Complete")) return ok("has succeeded");
  if (!holds(job, "Failed")) return fail("has not finished");
  return fail(`has failed: ${conditionOf(job, "Failed")?.message ?? "no reason given"}`);
}

/** Pods of an older revision may be ready while the new ones are not, so the whole rollout must be over. */
export function classifyRollout(workload: Workload): Finding {
  if (workload.kind === "Job") return classifyJob(workload);
  if ((workload.status?.observedGeneration ?? 0) < (workload.metadata.generation ?? 1)) {
    return fail("has a change that its controller has not seen yet");
  }
  const { desired, total, updated, ready } = podCounts(workload);
  if (desired === 0) return fail("is scaled to no pod");
  if (ready < desired) return fail(`has ${ready} of ${desired} pods ready`);
  const rollsByItself = workload.spec?.updateStrategy?.type !== "OnDelete";
  if (rollsByItself && updated < desired) return fail(`has ${updated} of ${desired} pods up to date`);
  if (total > desired) return fail(`still has ${total - desired} old pod(s)`);
  return ok(`has ${ready} of ${desired} pods ready`);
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
