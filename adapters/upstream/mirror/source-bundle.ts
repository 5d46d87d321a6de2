import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../../model/common/digest";
import { messageOf, NestorError } from "../../../model/common/errors";
import type { PhasePlan } from "../../../model/phase";
import { imageFolderName, mirrorReference, siteImagesOf } from "../../../model/upstream/site-images";
import {
  addonSource,
  bundledPath,
  bundledSource,
  describeSource,
  sourceOf,
  type Source,
} from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { expandPlans } from "../sources";
import { writeAtomically } from "../../system/files";
import { copyImage } from "./images";
import { INDEX, readIndex, requireWhole, type BundleIndex, type PartialIndex } from "./bundle-index";
import { filesOf, requireGenuine, storeFile, whyMissing, type SourceFiles } from "../sources/cache";

type Progress = (text: string) => void;

export interface BundleOptions {
  readonly folder: string;
  /** Called once the sources are read. It may refuse them. */
  readonly check: () => void;
  /** Adds to the draft, which holds the phases' sources, and gives the index anew. */
  readonly complete?: (draft: string, index: PartialIndex) => Promise<BundleIndex>;
}

function sourcePath(folder: string, source: Source, file: string): string {
  return path.join(folder, bundledPath(source, file));
}

function imagePath(folder: string, image: string): string {
  return path.resolve(folder, "images", imageFolderName(image));
}

export function addSource(draft: string, source: Source, files: SourceFiles): BundleIndex["sources"][number] {
  for (const [file, content] of files) writeAtomically(sourcePath(draft, source, file), content, 0o644);
  const digests = Object.fromEntries([...files].map(([file, content]) => [file, sha256(content)]));
  return { id: source.id, version: source.version, sha256: digests };
}

function draftBeside(folder: string): string {
  try {
    if (fs.existsSync(folder) && fs.readdirSync(folder).length > 0) throw new Error("it is not empty");
    fs.mkdirSync(path.dirname(folder), { recursive: true });
    return fs.mkdtempSync(`${folder}.partial-`);
  } catch (error) {
    throw new NestorError(`Cannot write a bundle in ${folder} (${messageOf(error)}). Name a new folder.`);
  }
}

/** The folder appears whole, or not at all. */
export async function writeBundle(
  topology: Topology,
  plans: ReadonlyMap<string, PhasePlan>,
  { folder, check, complete }: BundleOptions,
): Promise<BundleIndex> {
  const draft = draftBeside(path.resolve(folder));
  try {
    const { phases, uses, missing } = await expandPlans(topology, plans);
    if (missing.length > 0) {
      const lines = missing.map((id) => `\n  ${describeSource(sourceOf(id))}: ${whyMissing(id)}`);
      throw new NestorError(
        `A bundle is made where the internet is reachable. These could not be fetched:${lines.join("")}`,
      );
    }
    const partial: PartialIndex = { format: 1, sources: [], images: siteImagesOf(phases), holdsImages: false };
    const ofAddons = topology.addons.flatMap(({ chart }) => (chart && "repository" in chart ? addonSource(chart) : []));
    const sources = [...uses.map((use) => sourceOf(use.source)), ...ofAddons];
    for (const source of new Map(sources.map((one) => [describeSource(one), one])).values()) {
      partial.sources.push(addSource(draft, source, (await filesOf(source, { fetch: false })) ?? new Map()));
    }
    check();
    const index = complete ? await complete(draft, partial) : partial;
    writeAtomically(path.join(draft, "images.txt"), index.images.map((image) => `${image}\n`).join(""), 0o644);
    writeAtomically(path.join(draft, INDEX), `${JSON.stringify(index, null, 2)}\n`, 0o644);
    fs.chmodSync(draft, 0o755);
    fs.renameSync(draft, folder);
    return index;
  } finally {
    fs.rmSync(draft, { recursive: true, force: true });
  }
}

/** Paths come from our own table, never from the bundle. */
function checkedFiles(folder: string, listed: BundleIndex["sources"][number]): Parameters<typeof storeFile>[] {
  const source = bundledSource(listed);
  return Object.keys(source.files).map((file) => {
    const origin = sourcePath(folder, source, file);
    const content = fs.existsSync(origin) ? fs.readFileSync(origin) : undefined;
    if (!content || sha256(content) !== listed.sha256[file]) {
      throw new NestorError(`${origin} is ${content ? "damaged" : "missing"}. Copy the bundle again.`);
    }
    requireGenuine(source, file, content, origin);
    return [source, file, content, origin];
  });
}

/** Nothing enters the cache until every file has been checked. */
export async function loadBundle(folder: string, mirror: string | undefined, progress: Progress): Promise<BundleIndex> {
  const index = readIndex(folder);
  if (mirror && !index.holdsImages) {
    throw new NestorError(`${folder} only lists its images. Make it again with \`nestor artifact bundle --complete\`.`);
  }
  if (mirror) await requireWhole(folder, index);
  const current = index.sources.filter(({ id, version }) => {
    const needed = bundledSource({ id, version }).version;
    if (version !== needed)
      progress(`The bundle holds ${id} ${version}, and this release mounts ${needed}: make a new one for that.`);
    return version === needed;
  });
  for (const file of current.flatMap((listed) => checkedFiles(folder, listed))) storeFile(...file);
  if (!mirror) return index;
  for (const image of index.images) {
    progress(`Pushing ${image}`);
    await copyImage(`dir:${imagePath(folder, image)}`, `docker://${mirrorReference(image, mirror)}`);
  }
  return index;
}
