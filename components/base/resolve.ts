import { mountedTexts } from "../../adapters/engine/mounted-texts";
import type { Stack } from "../../adapters/stack";
import type { PhasePlan, Step } from "../../model/phase";
import { imagesOf } from "../../model/phase/plan-contents";
import { needsOf, refuseUnmetNeeds } from "../../model/phase/sequence";
import type { Topology } from "../../model/topology/types";
import { planAddons } from "../addons";
import { plansOf } from "../catalogue";
import { loadImages } from "../runner/lifecycle";
import { checkCalls } from "../runner/lookup";
import { withStoredData, type LiveData } from "./data-guard";

/** A phase of the sequence with its edges, and its sources turned into objects. */
export interface ResolvedPhase {
  readonly name: string;
  readonly needs: readonly string[];
  readonly plan: PhasePlan;
  readonly missingSources: readonly string[];
  readonly live?: LiveData;
}

function withImagesLoaded(topology: Topology, plan: PhasePlan): PhasePlan {
  const images = imagesOf(plan);
  if (topology.supply !== "bundle" || images.length === 0) return plan;
  const load: Step = {
    kind: "tasks",
    tasks: [{ name: "images", ...loadImages.call({ images, wheels: plan.wheels }), perHost: true }],
  };
  return { ...plan, steps: [load, ...plan.steps] };
}

async function expand(topology: Topology, plan: PhasePlan): Promise<Pick<ResolvedPhase, "plan" | "missingSources">> {
  const expanded = await Promise.all(
    plan.steps.map(async (step): Promise<{ step: Step; missing?: string }> => {
      if (step.kind !== "source") return { step };
      const { expandSource } = await import("../../adapters/supply/sources");
      const objects = await expandSource(topology, step, { fetch: true });
      return { step: { kind: "objects", objects: objects ?? [] }, missing: objects ? undefined : step.source };
    }),
  );
  return {
    plan: withImagesLoaded(topology, { ...plan, steps: expanded.map(({ step }) => step) }),
    missingSources: [...new Set(expanded.flatMap(({ missing }) => missing ?? []))],
  };
}

/** Refuses what would otherwise fail halfway through a mount. */
export function checkedPlans(topology: Topology): Map<string, PhasePlan> {
  refuseUnmetNeeds(topology);
  const plans = plansOf(topology);
  for (const [phase, plan] of plans) checkCalls(phase, plan);
  return plans;
}

export async function resolvePhases(stack: Stack): Promise<ResolvedPhase[]> {
  const { topology } = stack;
  const plans = checkedPlans(topology);
  const warnings: string[] = [];
  const addons = await planAddons(stack, plans, {
    warn: (text) => warnings.push(text),
    mountedTexts: (addon) => mountedTexts(stack, addon),
  });
  // The SDK is slow to load. Outside the engine, it prints to stderr.
  for (const text of warnings) await (await import("@pulumi/pulumi")).log.warn(text);
  const phases = await Promise.all(
    Object.entries(needsOf(topology)).map(async ([name, needs]) => {
      const addon = addons.get(name);
      const { plan, missingSources } = await expand(topology, addon?.plan ?? (plans.get(name) as PhasePlan));
      return { name, needs, plan, missingSources: addon?.missingSources ?? missingSources };
    }),
  );
  return withStoredData(stack, phases);
}
