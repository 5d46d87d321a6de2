// One of nestor's own charts, once the topology overrides its values. Those may turn on hooks, lookups and draws, so it
// is then released as an add-on's chart is.
import type { Stack } from "../../adapters/stack";
import { sourceChart } from "../../adapters/upstream/charts/files";
import { releaseOf, type ChartRelease } from "../../adapters/upstream/charts/release";
import { filesOf } from "../../adapters/upstream/sources/cache";
import { adjusted, releaseOf as settingsOf } from "../../adapters/upstream/sources";
import type { PhasePlan, SourceUse, Step } from "../../model/phase";
import { recordRef } from "../../model/upstream/charts/release-record";
import { slimmed } from "../../model/upstream/objects";
import { describeSource, sourceOf } from "../../model/upstream/sources";
import { hookSteps, neededObjects, withRelease, type StoredReleases } from "./releases";

async function released(
  stack: Stack,
  phase: string,
  use: SourceUse,
  plans: ReadonlyMap<string, PhasePlan>,
  stored: StoredReleases,
): Promise<ChartRelease | undefined> {
  const { topology } = stack;
  const source = sourceOf(use.source);
  const files = await filesOf(source, { fetch: true, mirror: topology.site.mirror });
  if (!files) return undefined;
  const { name, namespace, kubernetesVersion, values } = settingsOf(topology, use);
  const chart = {
    origin: `The chart ${describeSource(source)}`,
    release: name,
    namespace,
    files: await sourceChart(source, files),
    valuesTexts: values.map((layer) => JSON.stringify(layer)),
    values: {},
    secrets: {},
    skipsSchema: source.remoteSchema,
  };
  const { objects: needed } = await neededObjects(topology, plans, phase);
  return releaseOf(chart, { ...(await stored(phase, recordRef(namespace, name))), needed, kubernetesVersion });
}

/** A plan may mount one chart in several steps. Its hooks then come before the first and after the last. */
export async function withChartReleased(
  stack: Stack,
  { phase, plan, source }: { readonly phase: string; readonly plan: PhasePlan; readonly source: string },
  plans: ReadonlyMap<string, PhasePlan>,
  stored: StoredReleases,
): Promise<PhasePlan> {
  const uses = plan.steps.filter((step) => step.kind === "source").filter((step) => step.source === source);
  const release = uses[0] && (await released(stack, phase, uses[0], plans, stored));
  if (!release) return plan;
  const objects = slimmed([...release.crds, ...release.objects]);
  const opening: Step[] = [{ kind: "objects", objects: [release.secret] }, ...hookSteps(release, "pre", `/${source}`)];
  const steps = plan.steps.flatMap((step): Step[] => {
    if (step.kind !== "source" || step.source !== source) return [step];
    return [
      ...(step === uses[0] ? opening : []),
      { kind: "objects", objects: adjusted(stack.topology, step, objects) },
      ...(step === uses.at(-1) ? hookSteps(release, "post", `/${source}`) : []),
    ];
  });
  return withRelease({ ...plan, steps }, release);
}
