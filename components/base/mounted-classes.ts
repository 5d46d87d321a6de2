import { readTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { keptOf } from "../../model/cluster/take-over";
import { objectChanges } from "../../model/engine/object-changes";
import type { StateResource } from "../../model/engine/state";
import type { KubeObject } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { bucketProtection, volumeProtection } from "../bricks/retained-volumes";
import type { ResolvedPhase } from "./resolve";

const PROTECTIONS = new Map([
  ["storage-simple", volumeProtection],
  ["sc", volumeProtection],
  ["datalake", bucketProtection],
]);

/** Production's classes that are there with Delete keep it, since a change would replace them. Their data is protected. */
export function withMountedClasses(
  stack: Stack,
  phase: ResolvedPhase,
  stored: readonly StateResource[],
): ResolvedPhase {
  const protection = PROTECTIONS.get(phase.name);
  if (!protection || stack.topology.kind !== "prod") return phase;
  const retaining = ownObjects(phase.plan).filter((it) => it.kind === "StorageClass" && it.reclaimPolicy === "Retain");
  const mounted = objectChanges(stored, phase.name, retaining).flatMap(({ before, after }) =>
    after && before.reclaimPolicy === "Delete" ? after : [],
  );
  // A take-over fits its own.
  const isTakenOver = (object: KubeObject): boolean =>
    keptOf(object, readTakeOver(stack)).some(({ field, live }) => field === "reclaimPolicy" && live === "Delete");
  const names = retaining.filter((it) => mounted.includes(it) || isTakenOver(it)).map(({ metadata }) => metadata.name);
  if (names.length === 0) return phase;
  const asMounted = (it: KubeObject): KubeObject => (mounted.includes(it) ? { ...it, reclaimPolicy: "Delete" } : it);
  const steps = phase.plan.steps.map((step) =>
    step.kind === "objects" ? { ...step, objects: step.objects.map(asMounted) } : step,
  );
  return { ...phase, plan: { ...phase.plan, steps: [...steps, ...protection(phase.name, names)] } };
}
