import type { Stack } from "../../adapters/stack";
import type { ChartRelease } from "../../adapters/upstream/charts/release";
import { NestorError } from "../../model/common/errors";
import type { PhasePlan } from "../../model/phase";
import { resourceOf, type KubeObject } from "../../model/phase/kube-object";
import { groupOf } from "../../model/phase/perimeter";
import { ownObjects } from "../../model/phase/plan-contents";
import { needsOf } from "../../model/phase/sequence";
import { inNeedsOrder, releaseNameOf, type Addon } from "../../model/topology/addons";
import { dependentsOf } from "../../model/topology/graph";
import { definedKinds } from "../../model/upstream/charts/kinds";
import { looksUpOthers } from "../../model/upstream/charts/lookups";
import { recordRef } from "../../model/upstream/charts/release-record";
import { isCrd } from "../../model/upstream/objects";
import { addonPlan } from "./plan";
import { allObjects, neededObjects, NOT_MOUNTED, type StoredReleases } from "./releases";

export interface PlannedAddon {
  readonly plan: PhasePlan;
  /** Its chart, where that can't be had or rendered from here. The plan is then empty. */
  readonly missingSources: readonly string[];
  /** Why it does not render yet: it looks up what an earlier phase has still to make. */
  readonly unrendered?: string;
  /** It is yet to be installed, and looks up what may come with its needs. */
  readonly isEarly?: boolean;
}

export interface AddonContext {
  warn(text: string): void;
  /** Absent for a caller that mounts nothing. */
  readonly stored?: StoredReleases;
}

const OF_KUBERNETES = ["default", "kube-system", "kube-public", "kube-node-lease"];
const nameOf = ({ metadata }: KubeObject): string => metadata.name;

/** The release, or else what is missing for it. */
async function chartOf(
  stack: Stack,
  addon: Addon,
  plans: ReadonlyMap<string, PhasePlan>,
  { warn, stored }: AddonContext,
): Promise<{ release?: ChartRelease } & Omit<PlannedAddon, "plan">> {
  const { name, namespace, chart } = addon;
  if (!chart) return { missingSources: [] };
  const { addonRelease } = await import("../../adapters/upstream/addons/chart");
  const { RenderError } = await import("../../adapters/upstream/charts/render");
  const { objects: needed, isWhole } = await neededObjects(stack.topology, plans, name);
  const held = (await stored?.(name, recordRef(namespace, releaseNameOf(addon)))) ?? NOT_MOUNTED;
  const site = { ...held, needed, kubernetesVersion: stack.topology.kubernetesVersion };
  const isEarly = held.isEarly && (held.status ?? "retired") === "retired";
  const named = "path" in chart ? chart.path : `${chart.repository} ${chart.name} ${chart.version}`;
  try {
    const release = await addonRelease(stack, addon, site, warn);
    if (!release) return { missingSources: [`the chart ${named}`] };
    return { release, missingSources: [], isEarly: isEarly && looksUpOthers(release.record, namespace) };
  } catch (error) {
    if (!(error instanceof RenderError)) throw error;
    if (!isWhole) return { missingSources: [`the source of a phase that the chart ${named} needs`] };
    if (!error.hasLookedUp || !held.isEarly) throw error;
    const remedy = "It may look up what its needs make. `nestor up` mounts those first, and renders it again.";
    return { missingSources: [`what the chart ${named} looks up`], unrendered: `${error.message}\n${remedy}`, isEarly };
  }
}

/** As Helm does, it passes over a CRD of `crds/` that someone else installs. Any other has one owner. */
function withoutOthersCrds(
  { name }: Addon,
  release: ChartRelease | undefined,
  written: readonly KubeObject[],
  ownerOf: (crd: string) => { phase: string; isNeeded: boolean } | undefined,
): ChartRelease | undefined {
  const objects = [...(release?.objects ?? []), ...written];
  for (const crd of objects.filter(isCrd).map(nameOf)) {
    const owner = ownerOf(crd)?.phase;
    if (owner)
      throw new NestorError(
        `The add-on ${name} declares the CRD ${crd}, and so does ${owner}. Keep it in one, and add that one to the other's needs.`,
      );
  }
  for (const crd of release?.crds ?? []) {
    const owner = ownerOf(nameOf(crd));
    const isUsed = definedKinds([crd]).some((kind) => objects.some((it) => resourceOf(it) === resourceOf(kind)));
    if (owner && !owner.isNeeded && isUsed)
      throw new NestorError(
        `The add-on ${name} has objects of the CRD ${nameOf(crd)}, which ${owner.phase} installs. Add ${owner.phase} to its needs.`,
      );
  }
  const isOwn = (crd: KubeObject): boolean =>
    !ownerOf(nameOf(crd)) && !objects.some((it) => isCrd(it) && nameOf(it) === nameOf(crd));
  return release && { ...release, crds: release.crds.filter(isOwn) };
}

/** Reads the add-ons' files and renders their charts. `phases` are the other plans, whose namespaces they may use. */
export async function planAddons(
  stack: Stack,
  phases: ReadonlyMap<string, PhasePlan>,
  context: AddonContext = { warn: (text) => console.error(`warning: ${text}`) },
): Promise<Map<string, PlannedAddon>> {
  const { topology } = stack;
  const planned = new Map<string, PlannedAddon>();
  if (topology.addons.length === 0) return planned;
  const { manifestObjects } = await import("../../adapters/upstream/addons/manifests");
  const needs = needsOf(topology);
  const plans = new Map(phases);
  for (const addon of inNeedsOrder(topology.addons)) {
    const { name, timeoutSeconds } = addon;
    const [{ release: rendered, ...lacks }, written] = await Promise.all([
      chartOf(stack, addon, plans, context),
      manifestObjects(stack, addon, context.warn),
    ]);
    if (lacks.missingSources.length > 0) {
      const plan = { perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds } };
      planned.set(name, { plan, ...lacks });
      continue;
    }
    const ownersOf = (
      names: (plan: PhasePlan) => readonly string[],
    ): Map<string, { phase: string; isNeeded: boolean }> =>
      new Map(
        [...plans].flatMap(([phase, plan]) =>
          names(plan).map((one) => [one, { phase, isNeeded: dependentsOf(phase, needs).includes(name) }]),
        ),
      );
    const namespaces = ownersOf(({ perimeter }) => perimeter.namespaces ?? []);
    const groups = [...(rendered?.crds ?? []), ...(rendered?.objects ?? []), ...written]
      .filter(isCrd)
      .map(nameOf)
      .map(groupOf);
    const ofPlans = new Map<PhasePlan, KubeObject[]>();
    for (const plan of plans.values())
      if (plan.perimeter.crdGroups?.some((group) => groups.includes(group)))
        ofPlans.set(plan, (await allObjects(topology, plan)).objects);
    const crds = ownersOf((plan) => (ofPlans.get(plan) ?? ownObjects(plan)).filter(isCrd).map(nameOf));
    const release = withoutOthersCrds(addon, rendered, written, (crd) => crds.get(crd));
    const plan = addonPlan(topology, addon, { release, written }, new Set([...OF_KUBERNETES, ...namespaces.keys()]));
    for (const { namespace = "" } of [...ownObjects(plan), ...(release?.record.hooks ?? [])].map((it) => it.metadata)) {
      const owner = namespaces.get(namespace);
      if (!owner || owner.isNeeded) continue;
      throw new NestorError(
        `The add-on ${name} has objects in ${namespace}, which ${owner.phase} creates. Add ${owner.phase} to its needs.`,
      );
    }
    plans.set(name, plan);
    planned.set(name, { plan, ...lacks });
  }
  return planned;
}
