import type { KubeObject } from "./kube-object";
import type { PhasePlan } from ".";
import { isInRegistry } from "./recipes";

/** The objects that a plan declares itself, as opposed to those of an upstream source. */
export function ownObjects(plan: PhasePlan): KubeObject[] {
  return plan.steps.flatMap((step) => (step.kind === "objects" ? step.objects : []));
}

export function withObjects(plan: PhasePlan, change: (object: KubeObject) => KubeObject | []): PhasePlan {
  const steps = plan.steps.map((step) =>
    step.kind === "objects" ? { ...step, objects: step.objects.flatMap(change) } : step,
  );
  return { ...plan, steps };
}

function containerImages(value: unknown, field: string = ""): string[] {
  if (typeof value !== "object" || value === null) return [];
  if (Array.isArray(value) && ["containers", "initContainers"].includes(field)) {
    return value.flatMap((container: { image?: string }) => container.image ?? []);
  }
  return Object.entries(value).flatMap(([key, child]) => containerImages(child, key));
}

export function imagesIn(objects: readonly KubeObject[]): string[] {
  return [...new Set(containerImages(objects))].sort();
}

/** What it pulls from outside the cluster. */
export function imagesOf(plan: PhasePlan): string[] {
  const all = new Set([...imagesIn(ownObjects(plan)), ...(plan.extraImages ?? [])]);
  return [...all].filter((image) => !isInRegistry(image)).sort();
}
