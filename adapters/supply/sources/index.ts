import path from "node:path";
import { z } from "zod";
import { sha256 } from "../../../model/common/digest";
import { parsedAs } from "../../../model/common/json";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhasePlan, SourceUse } from "../../../model/phase";
import type { ExpandedPhase } from "../../../model/upstream/source-check";
import { describeSource, sourceOf, type Source } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { inNamespace, slimmed, withPinnedImages } from "../../../model/upstream/objects";
import { readIfPresent, writeAtomically } from "../../system/files";
import { cacheRoot } from "../../system/project";
import { filesOf, type SourceFiles } from "./cache";
import { renderChart, type Release } from "./helm";
import { parseManifests } from "./manifest-text";

export { whyMissing } from "./cache";

/** Raise it when the same files and values would give other objects than those already kept. */
const RENDER_FORMAT = 2;

export interface ExpandOptions {
  readonly fetch: boolean;
  /** Instead of the one that its phase declares. */
  readonly source?: Source;
}

export function releaseOf(topology: Topology, { source, namespace, release, values }: SourceUse): Release {
  const layers = [values ?? {}, topology.chartValues[source] ?? {}];
  return { name: release ?? source, namespace, kubernetesVersion: topology.kubernetesVersion, values: layers };
}

/** Parsing megabytes of CRDs takes seconds, so the result is kept under a hash of all that goes into it. */
async function render(source: Source, files: SourceFiles, release: Release): Promise<KubeObject[]> {
  const isChart = source.kind !== "manifest";
  const key = sha256(
    JSON.stringify([RENDER_FORMAT, [...files.values()].map((file) => sha256(file)), isChart && release, source.adds]),
  );
  const file = path.join(cacheRoot(), "renders", `${source.id}-${key.slice(0, 32)}.json`);
  const kept = parsedAs(z.array(z.custom<KubeObject>()), readIfPresent(file) ?? "");
  if (kept) return kept;
  const text = isChart ? await renderChart(source, files, release) : [...files.values()].join("\n---\n");
  const objects = slimmed(await parseManifests(text, `The source ${describeSource(source)}`));
  writeAtomically(file, JSON.stringify(objects));
  return objects;
}

/** A source's objects, ready to apply. `undefined` when it is neither cached nor fetchable. */
export async function expandSource(
  topology: Topology,
  use: SourceUse,
  { fetch, source = sourceOf(use.source) }: ExpandOptions,
): Promise<readonly KubeObject[] | undefined> {
  const files = await filesOf(source, { fetch, mirror: topology.site.mirror });
  if (!files) return undefined;
  const objects = inNamespace(await render(source, files, releaseOf(topology, use)), use.namespace);
  return withPinnedImages(topology, use.adjust?.(objects) ?? objects);
}

export interface ExpandedPlans {
  readonly phases: readonly (ExpandedPhase & { readonly isWhole: boolean })[];
  /** One for each source. */
  readonly uses: readonly SourceUse[];
  readonly missing: readonly string[];
}

export async function expandPlans(topology: Topology, plans: ReadonlyMap<string, PhasePlan>): Promise<ExpandedPlans> {
  const uses = new Map<string, SourceUse>();
  const missing = new Set<string>();
  const phases = [...plans].map(async ([name, plan]) => {
    const steps = plan.steps.filter((step) => step.kind === "source");
    for (const step of steps) uses.set(step.source, step);
    const upstream: KubeObject[] = [];
    for (const step of steps) {
      const objects = await expandSource(topology, step, { fetch: true });
      if (!objects) missing.add(step.source);
      upstream.push(...(objects ?? []));
    }
    return { name, plan, upstream, isWhole: !steps.some(({ source }) => missing.has(source)) };
  });
  return { phases: await Promise.all(phases), uses: [...uses.values()], missing: [...missing].sort() };
}
