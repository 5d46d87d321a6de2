import type { Verdict } from "../../../model/phase/checks";
import type { PhasePlan, SourceUse } from "../../../model/phase";
import { checkPhases, verdictOn } from "../../../model/upstream/source-check";
import { unlistedValues, withChangedValue } from "../../../model/upstream/source-check/values";
import { describeSource, sourceOf, type Source } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { expandPlans, releaseOf } from ".";
import { filesOf, whyMissing, type SourceFiles } from "./cache";
import { defaultsOf, renderChart, type Release } from "./helm";

/** Charts also read values that their defaults don't list, their subcharts' above all, so each of those is tried. */
async function unreadValues(source: Source, files: SourceFiles, release: Release, rendered: string): Promise<string[]> {
  const defaults = await defaultsOf(source, files);
  const unread: string[] = [];
  for (const [index, layer] of release.values.entries()) {
    for (const path of unlistedValues(layer, defaults)) {
      const values = release.values.with(index, withChangedValue(layer, path));
      const other = await renderChart(source, files, { ...release, values }).catch(() => undefined);
      if (other === rendered) unread.push(`the chart does not read ${path.join(".")}`);
    }
  }
  return unread;
}

async function checkSource(topology: Topology, use: SourceUse): Promise<Verdict[]> {
  const source = sourceOf(use.source);
  const files = await filesOf(source, { fetch: false });
  if (!files) return [];
  const id = `source/${source.id}`;
  const cached = verdictOn(id, [], `${describeSource(source)} is whole, by its SHA-256`);
  if (source.kind === "manifest") return [cached];
  const release = releaseOf(topology, use);
  const [first, second] = await Promise.all([renderChart(source, files, release), renderChart(source, files, release)]);
  // Where every render differs, no value can be seen to make no difference.
  if (first !== second) {
    const cause = "two renders differ, so every run would change it. Set the values that the chart draws at random";
    return [cached, verdictOn(`${id}/values`, [cause], "")];
  }
  const unread = await unreadValues(source, files, release, first);
  return [
    cached,
    verdictOn(`${id}/values`, unread, "the chart has every value that is set, and renders the same twice"),
  ];
}

/** Checks the plans against the real charts and manifests, which it fetches if it must. It dials no cluster. */
export async function checkSources(
  topology: Topology,
  plans: ReadonlyMap<string, PhasePlan>,
  progress: (text: string) => void,
): Promise<Verdict[]> {
  const { phases, uses, missing } = await expandPlans(topology, plans);
  const verdicts = missing.map((id): Verdict => ({ id: `source/${id}`, status: "skip", detail: whyMissing(id) }));
  for (const use of uses) {
    progress(`Checking ${describeSource(sourceOf(use.source))}`);
    verdicts.push(...(await checkSource(topology, use)));
  }
  const withSources = phases.filter(({ plan }) => plan.steps.some(({ kind }) => kind === "source"));
  const incomplete = withSources.filter(({ isWhole }) => !isWhole);
  return [
    ...verdicts,
    ...incomplete.map(({ name }): Verdict => ({ id: name, status: "skip", detail: "one of its sources is missing" })),
    ...checkPhases(topology, phases).filter(({ id }) =>
      withSources.some(({ name, isWhole }) => isWhole && id.startsWith(`${name}/`)),
    ),
  ];
}
