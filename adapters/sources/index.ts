import path from "node:path";
import type { KubeObject } from "../../model/kube-object";
import type { SourceUse } from "../../model/phase";
import { describeSource, sourceOf, type Source } from "../../model/sources";
import type { Topology } from "../../model/topology/types";
import { inNamespace, slimmed, withPinnedImages } from "../../model/upstream-objects";
import { readIfPresent, writeAtomically } from "../files";
import { cacheRoot } from "../project";
import { filesOf, sha256, type SourceFiles } from "./cache";
import { renderChart, type Release } from "./helm";
import { parseManifests } from "./manifest-text";

export { whyMissing } from "./cache";

/** Raise it when the same files and values would give other objects than those already kept. */
const RENDER_FORMAT = 1;

export interface ExpandOptions {
  readonly fetch: boolean;
  /** Renders again, even if a render is kept. */
  readonly fresh?: boolean;
  /** Instead of the table's row. */
  readonly source?: Source;
}

function releaseOf(topology: Topology, { source, namespace, release, values }: SourceUse): Release {
  const layers = [values ?? {}, topology.chartValues[source] ?? {}];
  return { name: release ?? source, namespace, kubernetesVersion: topology.kubernetesVersion, values: layers };
}

/** Parsing megabytes of CRDs takes seconds, so the result is kept under a hash of all that goes into it. */
async function render(source: Source, files: SourceFiles, release: Release, fresh?: boolean): Promise<KubeObject[]> {
  const isChart = source.kind !== "manifest";
  const key = sha256(JSON.stringify([RENDER_FORMAT, [...files.values()].map(sha256), isChart && release]));
  const file = path.join(cacheRoot(), "renders", `${source.id}-${key.slice(0, 32)}.json`);
  const kept = fresh ? undefined : readIfPresent(file);
  if (kept) return JSON.parse(kept) as KubeObject[];
  const text = isChart ? await renderChart(source, files, release) : [...files.values()].join("\n---\n");
  const objects = slimmed(await parseManifests(text, `The source ${describeSource(source)}`));
  if (!fresh) writeAtomically(file, JSON.stringify(objects));
  return objects;
}

/** A source's objects, ready to apply. `undefined` when it is neither cached nor fetchable. */
export async function expandSource(
  topology: Topology,
  use: SourceUse,
  { fetch, fresh, source = sourceOf(use.source) }: ExpandOptions,
): Promise<readonly KubeObject[] | undefined> {
  const files = await filesOf(source, { fetch });
  if (!files) return undefined;
  const objects = inNamespace(await render(source, files, releaseOf(topology, use), fresh), use.namespace);
  return withPinnedImages(topology, use.adjust?.(objects) ?? objects);
}
