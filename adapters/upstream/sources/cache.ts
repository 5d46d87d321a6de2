import fs from "node:fs";
import path from "node:path";
import { z } from "zod";
import { sha256 } from "../../../model/common/digest";
import { NestorError, Unreachable } from "../../../model/common/errors";
import { parsedAs } from "../../../model/common/json";
import type { KubeObject } from "../../../model/phase/kube-object";
import { bundledPath, describeSource, type Source } from "../../../model/upstream/sources";
import { readIfPresent, writeAtomically } from "../../system/files";
import { cacheRoot } from "../../system/project";
import { download } from "./download";

/** A source's files by path. */
export type SourceFiles = ReadonlyMap<string, Buffer>;

const reasons = new Map<string, string>();
const unpinned = new Map<string, { source: Source; digest: string }>();

export function sourceFolder({ id, version }: Source): string {
  return path.join(cacheRoot(), "sources", `${id}-${version}`);
}

/** It only tells a damaged copy. What may be mounted is for the project and the stack to say. */
function checksumFile({ id, version }: Source, file: string): string {
  return path.join(cacheRoot(), "source-digests", `${id}-${version}`, `${file}.sha256`);
}

/** Empty if there is none. What is left of a truncated one still counts. */
function checksumOf(source: Source, file: string): string {
  return /^[0-9a-f]*/.exec(readIfPresent(checksumFile(source, file))?.trim() ?? "")?.[0] ?? "";
}

/** Throws unless `content` is that file, as far as the project knows it. */
export function requireGenuine(source: Source, file: string, content: Buffer, origin: string): void {
  const [pinned, found] = [source.sha256?.[file], sha256(content)];
  if (!pinned || pinned === found) return;
  throw new NestorError(
    `${origin} is not ${describeSource(source)}: it has SHA-256 ${found}, and that release has ${pinned}. Get it again.`,
  );
}

export function storeFile(source: Source, file: string, content: Buffer, origin: string): void {
  requireGenuine(source, file, content, origin);
  const [target, digest] = [path.join(sourceFolder(source), file), sha256(content)];
  if (checksumOf(source, file) !== digest) writeAtomically(checksumFile(source, file), `${digest}\n`, 0o644);
  if (target !== origin) writeAtomically(target, content, 0o644);
  if (!source.sha256?.[file]) unpinned.set(`${source.id}-${source.version}/${file}`, { source, digest });
}

/** The files that this process has read, and that the project has no digest for, by `ID-VERSION/PATH`. */
export function unpinnedFiles(): ReadonlyMap<string, { readonly source: Source; readonly digest: string }> {
  return unpinned;
}

export interface FetchOptions {
  readonly fetch: boolean;
  /** Asked first. */
  readonly mirror?: string;
}

function isIntact(source: Source, file: string, content: Buffer): boolean {
  return content.length > 0 && sha256(content).startsWith(source.sha256?.[file] ?? checksumOf(source, file));
}

/** A damaged copy counts as none, so it is downloaded again. */
async function fileOf(source: Source, file: string, url: string, { fetch, mirror }: FetchOptions): Promise<Buffer> {
  const cached = path.join(sourceFolder(source), file);
  const kept = fs.existsSync(cached) ? fs.readFileSync(cached) : undefined;
  if (kept && isIntact(source, file, kept)) {
    storeFile(source, file, kept, cached);
    return kept;
  }
  if (!fetch) throw new Unreachable(kept ? `${cached} is damaged` : "it is not in the cache");
  const content = await (mirror
    ? download(`${mirror}/${bundledPath(source, file)}`).catch(() => download(url))
    : download(url));
  storeFile(source, file, content, url);
  return content;
}

/** `undefined` if a file is neither cached nor fetchable; `whyMissing` then says why. */
export async function filesOf(source: Source, options: FetchOptions): Promise<SourceFiles | undefined> {
  const files = new Map<string, Buffer>();
  try {
    for (const [file, url] of Object.entries(source.files)) files.set(file, await fileOf(source, file, url, options));
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    reasons.set(source.id, error.message);
    return undefined;
  }
  return files;
}

/** Parsing megabytes of CRDs takes seconds, so the result is kept under a hash of all that goes into it. */
export async function keptObjects(
  id: string,
  inputs: string,
  make: () => Promise<KubeObject[]>,
): Promise<KubeObject[]> {
  const file = path.join(cacheRoot(), "renders", `${id}-${sha256(inputs).slice(0, 32)}.json`);
  const kept = parsedAs(z.array(z.custom<KubeObject>()), readIfPresent(file) ?? "");
  if (kept) return kept;
  const objects = await make();
  writeAtomically(file, JSON.stringify(objects));
  return objects;
}

export function whyMissing(id: string): string {
  return reasons.get(id) ?? "it is not in the cache";
}
