// The charts of a plan, as Helm would have installed them.
import { digestOf } from "../common/digest";
import { keyOf, refOf, type KubeObject, type ObjectMetadata, type ObjectRef } from "./kube-object";
import { fillPlaceholders } from "./placeholders";
import type { PhasePlan } from ".";

export interface PlannedRelease {
  /** Changes with each install or upgrade. */
  readonly id: string;
  /** The Secret that holds its draws and its hooks. */
  readonly record: ObjectRef;
  readonly event: "install" | "upgrade";
  /** The keys of its objects. */
  readonly objects: readonly string[];
  /** Without their content. */
  readonly hooks: readonly KubeObject[];
  /** Those that Pod Security's baseline refuses, whole. */
  readonly privilegedHooks?: readonly KubeObject[];
}

export const KEEP = { "helm.sh/resource-policy": "keep" };

/** As under Helm, it stays on the cluster when its phase no longer declares it. */
export function isKept(object: { readonly metadata?: Partial<ObjectMetadata> } | undefined): boolean {
  const policy = object?.metadata?.annotations?.["helm.sh/resource-policy"];
  return String(policy).trim().toLowerCase() === "keep";
}

/** The secrets of a release count by its id, since what it draws in a preview is drawn again by the `up` that follows. */
export function planDigest({ releases, ...plan }: PhasePlan): string {
  if (!releases) return digestOf(plan);
  const rendered = new Set(releases.flatMap(({ objects }) => objects));
  const steady = (object: KubeObject): unknown =>
    rendered.has(keyOf(refOf(object))) ? fillPlaceholders(JSON.stringify(object), []) : object;
  const isRecord = (object: KubeObject): boolean =>
    releases.some(({ record }) => keyOf(record) === keyOf(refOf(object)));
  const steps = plan.steps.map((step) =>
    step.kind === "objects" ? step.objects.filter((it) => !isRecord(it)).map(steady) : step,
  );
  return digestOf([releases.map(({ id }) => id), { ...plan, steps }]);
}
