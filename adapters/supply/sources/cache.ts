import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../../model/common/digest";
import { NestorError, Unreachable } from "../../../model/common/errors";
import { bundledPath, describeSource, type Source } from "../../../model/upstream/sources";
import { readIfPresent, writeAtomically } from "../../system/files";
import { cacheRoot } from "../../system/project";
import { download } from "./download";

/** A source's files by path, each checked against its recorded digest. */
export type SourceFiles = ReadonlyMap<string, Buffer>;

const reasons = new Map<string, string>();

export function sourceFolder({ id, version }: Source): string {
  return path.join(cacheRoot(), "sources", `${id}-${version}`);
}

/** Digests are kept apart, so that a source that was deleted and is fetched again is still held to them. */
function digestFile({ id, version }: Source, file: string): string {
  return path.join(cacheRoot(), "source-digests", `${id}-${version}`, `${file}.sha256`);
}

/** Empty if there is none. What is left of a truncated one still binds. */
function recordedDigest(source: Source, file: string): string {
  return /^[0-9a-f]*/.exec(readIfPresent(digestFile(source, file))?.trim() ?? "")?.[0] ?? "";
}

/** Throws unless `content` is what was first recorded for that file. False if its digest is yet to be recorded. */
export function matchesRecord(source: Source, file: string, content: Buffer, origin: string): boolean {
  const record = digestFile(source, file);
  const [recorded, pinned, found] = [recordedDigest(source, file), source.sha256?.[file], sha256(content)];
  if (pinned && pinned !== found) {
    throw new NestorError(
      `${origin} is not ${describeSource(source)}: it has SHA-256 ${found}, and that release has ${pinned}. Get it again.`,
    );
  }
  if (found.startsWith(recorded)) return recorded === found;
  throw new NestorError(
    `The source ${describeSource(source)} has changed: ${origin} has SHA-256 ${found}, and ${recorded} was recorded. ` +
      `If you trust the new content, delete ${record}.`,
  );
}

export function storeFile(source: Source, file: string, content: Buffer, origin: string): void {
  if (!matchesRecord(source, file, content, origin)) {
    writeAtomically(digestFile(source, file), `${sha256(content)}\n`, 0o644);
  }
  const target = path.join(sourceFolder(source), file);
  if (target !== origin) writeAtomically(target, content, 0o644);
}

export interface FetchOptions {
  readonly fetch: boolean;
  /** Asked first. */
  readonly mirror?: string;
}

function isIntact(source: Source, file: string, content: Buffer): boolean {
  return content.length > 0 && sha256(content).startsWith(source.sha256?.[file] ?? recordedDigest(source, file));
}

/** A damaged copy counts as none, so it is downloaded again and held to the same digest. */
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

export function whyMissing(id: string): string {
  return reasons.get(id) ?? "it is not in the cache";
}
