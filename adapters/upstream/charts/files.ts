// A chart's files, from a folder or an archive, and the instrumented copy that Helm renders.
import fs from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { extract, pack } from "tar-stream";
import { messageOf } from "../../../model/common/errors";
import { addedTemplates, instrumented } from "../../../model/upstream/charts/instrument";
import type { Source } from "../../../model/upstream/sources";
import { fileError, filesAt, MIB, readBytes } from "../../system/user-file";
import type { SourceFiles } from "../sources/cache";
import { withoutDependencies } from "../sources/helm";

/** By path in the chart. Those of a packaged subchart are under its archive's path, as if that were a folder. */
export type ChartFiles = ReadonlyMap<string, Buffer>;

/** Helm's own limit. */
const MAX_CHART_BYTES = 100 * MIB;
const SUBCHARTS = "^(charts/[^/]+/)*";
const TEMPLATE = new RegExp(`${SUBCHARTS}templates/`);
const PACKAGED = new RegExp(`${SUBCHARTS}charts/[^/._][^/]*\\.tgz$`);

export const isCrdFile = (file: string): boolean => new RegExp(`${SUBCHARTS}crds/.*\\.(ya?ml|json)$`, "i").test(file);

async function unpacked(archive: Buffer): Promise<[string, Buffer][]> {
  const files: [string, Buffer][] = [];
  const entries = extract();
  entries.end(gunzipSync(archive, { maxOutputLength: MAX_CHART_BYTES }));
  for await (const entry of entries) {
    const [, ...parts] = entry.header.name.split("/");
    const content = await buffer(entry);
    if (parts.includes("..")) throw new Error(`${entry.header.name} is outside the chart`);
    // What is in an archive has been through that list already.
    if (entry.header.type === "file" && parts.join("/") !== ".helmignore") files.push([parts.join("/"), content]);
  }
  return files.filter(([file]) => file !== "");
}

async function withSubcharts(files: readonly [string, Buffer][], origin: string): Promise<[string, Buffer][]> {
  const expanded = files.map(async ([file, content]): Promise<[string, Buffer][]> => {
    if (!PACKAGED.test(file)) return [[file, content]];
    return [...(await archivedChart(content, path.join(origin, file)))].map(([inner, it]) => [`${file}/${inner}`, it]);
  });
  return (await Promise.all(expanded)).flat();
}

async function archivedChart(archive: Buffer, origin: string): Promise<ChartFiles> {
  const files = await unpacked(archive).catch((error: unknown) => {
    throw fileError(origin, `this is not a chart's archive (${messageOf(error)}). Make it with \`helm package\`.`);
  });
  return new Map(await withSubcharts(files, origin));
}

export async function sourceChart(source: Source, files: SourceFiles): Promise<ChartFiles> {
  const [[name = "", archive] = []] = files;
  if (source.kind === "chart" && archive) return archivedChart(archive, name);
  const added = { ...source.adds, "Chart.yaml": await withoutDependencies(files.get("Chart.yaml") ?? "") };
  return new Map([...files, ...Object.entries(added).map(([file, text]) => [file, Buffer.from(text)] as const)]);
}

/** It throws at once for a file that can't be read. */
export function chartAt(place: string): Promise<ChartFiles> {
  const files = filesAt(place).map((file): [string, Buffer] => [
    path.relative(place, file),
    readBytes(file, MAX_CHART_BYTES),
  ]);
  const [file, content] = files[0] ?? [];
  if (content && file === "") return archivedChart(content, place);
  return withSubcharts(files, place).then((all) => new Map(all));
}

/** Subcharts are packaged again, so that their parent's .helmignore does not reach into them. */
async function repackaged(files: readonly [string, Buffer][]): Promise<[string, Buffer][]> {
  const archiveOf = (file: string): string | undefined =>
    /^((?:charts\/[^/]+\/)*?charts\/[^/]+\.tgz)\//.exec(file)?.[1];
  const archives = [...new Set(files.flatMap(([file]) => archiveOf(file) ?? []))].map(async (archive) => {
    const inner = files.filter(([file]) => archiveOf(file) === archive);
    const tar = pack();
    const packed = buffer(tar);
    for (const [file, content] of await repackaged(inner.map(([file, it]) => [file.slice(archive.length + 1), it])))
      tar.entry({ name: `chart/${file}` }, content);
    tar.finalize();
    return [archive, gzipSync(await packed, { level: 1 })] as [string, Buffer];
  });
  return [...files.filter(([file]) => !archiveOf(file)), ...(await Promise.all(archives))];
}

export async function layOut(files: ChartFiles, folder: string): Promise<void> {
  const edited = [...files].map(([file, content]): [string, Buffer] => {
    if (!TEMPLATE.test(file)) return [file, content];
    // A subchart's draws outlive its version. Latin-1 gives every byte back.
    const text = instrumented(content.toString("latin1"), file.replace(/-v?\d+\.\d[^/]*\.tgz\//g, "/"));
    return [file, Buffer.from(text, "latin1")];
  });
  const added = Object.entries(addedTemplates({ hasNotes: files.has("templates/NOTES.txt") }));
  for (const [file, content] of [...(await repackaged(edited)), ...added]) {
    fs.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
    fs.writeFileSync(path.join(folder, file), content);
  }
}
