import path from "node:path";
import { readCertificates, readPassword } from "../../adapters/ansible/package-sources";
import { underKey } from "../../adapters/stack/named-file";
import type { Stack } from "../../adapters/stack";
import { refuseChangedSources } from "../../adapters/upstream/sources/trust";
import type { PhasePlan, Step } from "../../model/phase";
import { fileText, secretText } from "../../model/phase/placeholders";
import { mapStrings } from "../../model/upstream/objects";
import { imagesOf } from "../../model/phase/plan-contents";
import { needsOf, refuseUnmetNeeds } from "../../model/phase/sequence";
import type { Topology } from "../../model/topology/types";
import { planAddons } from "../addons";
import { storedReleases, type StoredReleases } from "../addons/releases";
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
  /** Why its chart does not render until its needs are mounted. */
  readonly unrendered?: string;
  /** Its chart is best rendered once its needs are mounted. */
  readonly isEarly?: boolean;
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

/** Read on every run, so that a new password shows in the plan. */
function withFilesRead(stack: Stack, plan: PhasePlan): PhasePlan {
  const { alerts, site } = stack.topology;
  if (!alerts) return plan;
  const [ofPassword, ofCa] = ["alerts.smtp.password_file", "site.ca_file"] as const;
  const read = (text: string): string => {
    if (text === fileText(ofPassword))
      return secretText(readPassword(stack, ofPassword, alerts.relay?.passwordFile ?? ""));
    if (text !== fileText(ofCa)) return text;
    return underKey(stack, ofCa, () => readCertificates(path.resolve(stack.root, site.caFile ?? "")));
  };
  return {
    ...plan,
    steps: plan.steps.map((step) => (step.kind === "objects" ? (mapStrings(step, read) as Step) : step)),
  };
}

async function expand(topology: Topology, plan: PhasePlan): Promise<Pick<ResolvedPhase, "plan" | "missingSources">> {
  const expanded = await Promise.all(
    plan.steps.map(async (step): Promise<{ step: Step; missing?: string }> => {
      if (step.kind !== "source") return { step };
      const { expandSource } = await import("../../adapters/upstream/sources");
      const objects = await expandSource(topology, step, { fetch: true });
      return { step: { kind: "objects", objects: objects ?? [] }, missing: objects ? undefined : step.source };
    }),
  );
  return {
    plan: withImagesLoaded(topology, { ...plan, steps: expanded.map(({ step }) => step) }),
    missingSources: [...new Set(expanded.flatMap(({ missing }) => missing ?? []))],
  };
}

export async function withPlan(stack: Stack, phase: ResolvedPhase, plan: PhasePlan): Promise<ResolvedPhase> {
  checkCalls(phase.name, plan);
  const [found] = await withStoredData(stack, [{ ...phase, ...(await expand(stack.topology, plan)) }]);
  return found as ResolvedPhase;
}

/** Refuses what would otherwise fail halfway through a mount. */
export function checkedPlans(topology: Topology): Map<string, PhasePlan> {
  refuseUnmetNeeds(topology);
  const plans = plansOf(topology);
  for (const [phase, plan] of plans) checkCalls(phase, plan);
  return plans;
}

async function releaseOverriddenCharts(
  stack: Stack,
  plans: Map<string, PhasePlan>,
  stored: StoredReleases,
): Promise<void> {
  for (const [phase, { steps }] of plans) {
    for (const source of new Set(steps.flatMap((step) => (step.kind === "source" ? step.source : [])))) {
      if (Object.keys(stack.topology.chartValues[source] ?? {}).length === 0) continue;
      const { withChartReleased } = await import("../addons/own-charts");
      const plan = plans.get(phase) as PhasePlan;
      plans.set(phase, await withChartReleased(stack, { phase, plan, source }, plans, stored));
    }
  }
}

export async function resolvePhases(stack: Stack): Promise<ResolvedPhase[]> {
  const { topology } = stack;
  const plans = new Map([...checkedPlans(topology)].map(([name, plan]) => [name, withFilesRead(stack, plan)]));
  // The watch would meet a bad file only once all else is mounted.
  if (topology.alerts?.relay?.passwordFile)
    readPassword(stack, "alerts.smtp.password_file", topology.alerts.relay.passwordFile);
  const warnings: string[] = [];
  const stored = storedReleases(stack);
  await releaseOverriddenCharts(stack, plans, stored);
  const addons = await planAddons(stack, plans, { warn: (text) => warnings.push(text), stored });
  // The SDK is slow to load. Outside the engine, it prints to stderr.
  for (const text of warnings) await (await import("@pulumi/pulumi")).log.warn(text);
  const phases = await Promise.all(
    Object.entries(needsOf(topology)).map(async ([name, needs]) => {
      const addon = addons.get(name);
      const { plan, missingSources } = await expand(topology, addon?.plan ?? (plans.get(name) as PhasePlan));
      return { name, needs, missingSources, ...addon, plan };
    }),
  );
  refuseChangedSources(stack);
  return withStoredData(stack, phases);
}
