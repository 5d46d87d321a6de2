import type { Check } from "../checks";
import type { ObjectRef } from "../kube-object";
import { LAYER_PHASES } from "../layers";
import type { PhasePlan } from "../phase";

const keyOf = ({ resource, namespace = "", name }: ObjectRef): string => `${resource}/${namespace}/${name}`;

function objectsOf(check: Check): ObjectRef[] {
  if (check.kind === "default-storage-class") return [{ resource: "storageclass.storage.k8s.io", name: check.name }];
  // A read-only account may not read Secrets.
  return "object" in check && check.object.resource !== "secret" ? [check.object] : [];
}

/**
 * The objects that show a layer to be on a cluster, healthy or not: those that its gate looks at.
 * An object that an earlier layer's gate looks at too is that one's sign alone.
 */
export function signsOf(variants: readonly ReadonlyMap<string, PhasePlan>[]): Map<string, ObjectRef[]> {
  const taken = new Set<string>();
  const take = (ref: ObjectRef): boolean => !taken.has(keyOf(ref)) && Boolean(taken.add(keyOf(ref)));
  const checksOf = (phase: string): Check[] => variants.flatMap((plans) => plans.get(phase)?.gate.checks ?? []);
  return new Map(LAYER_PHASES.map((phase) => [phase, checksOf(phase).flatMap(objectsOf).filter(take)]));
}
