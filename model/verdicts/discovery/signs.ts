import type { Check } from "../../phase/checks";
import { LAYER_PHASES } from "../../topology/graph";
import type { ObjectRef } from "../../phase/kube-object";
import type { PhasePlan } from "../../phase";
import { keyOf } from "../../phase/ref-key";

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
  const signs = new Map(LAYER_PHASES.map((phase): [string, ObjectRef[]] => [phase, []]));
  const taken = new Set<string>();
  for (const [phase, own] of signs) {
    const checks = variants.flatMap((plans) => plans.get(phase)?.gate.checks ?? []);
    for (const ref of checks.flatMap(objectsOf)) {
      if (!taken.has(keyOf(ref))) own.push(ref);
      taken.add(keyOf(ref));
    }
  }
  return signs;
}
