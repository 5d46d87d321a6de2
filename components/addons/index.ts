import type { Stack } from "../../adapters/stack";
import type { ChartContext } from "../../adapters/supply/addons/chart";
import { NestorError } from "../../model/common/errors";
import type { PhasePlan } from "../../model/phase";
import { ownObjects } from "../../model/phase/plan-contents";
import { needsOf } from "../../model/phase/sequence";
import { inNeedsOrder } from "../../model/topology/addons";
import { dependentsOf } from "../../model/topology/graph";
import { addonPlan } from "./plan";

export interface PlannedAddon {
  readonly plan: PhasePlan;
  /** Its chart, where that is neither cached nor within reach. The plan is then empty. */
  readonly missingSources: readonly string[];
}

const OF_KUBERNETES = ["default", "kube-system", "kube-public", "kube-node-lease"];

/** Reads the add-ons' files and renders their charts. `phases` are the other plans, whose namespaces they may use. */
export async function planAddons(
  stack: Stack,
  phases: ReadonlyMap<string, PhasePlan>,
  context: ChartContext = { warn: (text) => console.error(`warning: ${text}`) },
): Promise<Map<string, PlannedAddon>> {
  const { topology } = stack;
  const planned = new Map<string, PlannedAddon>();
  if (topology.addons.length === 0) return planned;
  const { chartObjects } = await import("../../adapters/supply/addons/chart");
  const { manifestObjects } = await import("../../adapters/supply/addons/manifests");
  const needs = needsOf(topology);
  const owners = new Map(
    [...phases].flatMap(([phase, { perimeter }]) => (perimeter.namespaces ?? []).map((one) => [one, phase])),
  );
  for (const addon of inNeedsOrder(topology.addons)) {
    const { name, chart, timeoutSeconds } = addon;
    const [rendered, written] = await Promise.all([
      chartObjects(stack, addon, context),
      manifestObjects(stack, addon, context.warn),
    ]);
    if (!rendered) {
      const plan = { perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds } };
      planned.set(name, { plan, missingSources: [`the chart ${Object.values(chart ?? {}).join(" ")}`] });
      continue;
    }
    const plan = addonPlan(topology, addon, [...rendered, ...written], new Set([...OF_KUBERNETES, ...owners.keys()]));
    for (const { namespace = "" } of ownObjects(plan).map(({ metadata }) => metadata)) {
      const owner = owners.get(namespace);
      if (!owner || dependentsOf(owner, needs).includes(name)) continue;
      throw new NestorError(
        `The add-on ${name} has objects in ${namespace}, which ${owner} creates. Add ${owner} to its needs.`,
      );
    }
    for (const namespace of plan.perimeter.namespaces ?? []) owners.set(namespace, name);
    planned.set(name, { plan, missingSources: [] });
  }
  return planned;
}
