import { sha256 } from "../../../model/common/digest";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhasePlan, SourceUse } from "../../../model/phase";
import type { ExpandedPhase } from "../../../model/upstream/source-check";
import { describeSource, sourceOf, type Source } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { inNamespace, slimmed, withPinnedImages } from "../../../model/upstream/objects";
import { filesOf, keptObjects, type SourceFiles } from "./cache";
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

function render(source: Source, files: SourceFiles, release: Release): Promise<KubeObject[]> {
  const isChart = source.kind !== "manifest";
  const inputs = [RENDER_FORMAT, [...files.values()].map((file) => sha256(file)), isChart && release, source.adds];
  return keptObjects(source.id, JSON.stringify(inputs), async () => {
    const text = isChart ? await renderChart(source, files, release) : [...files.values()].join("\n---\n");
    return slimmed(await parseManifests(text, `The source ${describeSource(source)}`));
  });
}

export function adjusted(topology: Topology, use: SourceUse, rendered: readonly KubeObject[]): KubeObject[] {
  const objects = inNamespace(rendered, use.namespace);
  return withPinnedImages(topology, use.adjust?.(objects) ?? objects);
}

/** A source's objects, ready to apply. `undefined` when it is neither cached nor fetchable. */
export async function expandSource(
  topology: Topology,
  use: SourceUse,
  { fetch, source = sourceOf(use.source) }: ExpandOptions,
): Promise<readonly KubeObject[] | undefined> {
  const files = await filesOf(source, { fetch, mirror: topology.site.mirror });
  if (!files) return undefined;
  return adjusted(topology, use, await render(source, files, releaseOf(topology, use)));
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
