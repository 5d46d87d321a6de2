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

/** Throws unless `content` is what was first recorded for that file. False if nothing is recorded yet. */
export function matchesRecord(source: Source, file: string, content: Buffer, origin: string): boolean {
  const record = digestFile(source, file);
  const [recorded, pinned, found] = [readIfPresent(record)?.trim(), source.sha256?.[file], sha256(content)];
  if (pinned && pinned !== found) {
    throw new NestorError(
      `${origin} is not ${describeSource(source)}: it has SHA-256 ${found}, and that release has ${pinned}. Get it again.`,
    );
  }
  if (recorded === undefined || recorded === found) return recorded !== undefined;
  throw new NestorError(
    `The source ${describeSource(source)} has changed: ${origin} has SHA-256 ${found}, and ${recorded} was recorded. ` +
      `Delete ${sourceFolder(source)} to fetch it again. If you trust the new content, delete ${record} too.`,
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

async function fileOf(source: Source, file: string, url: string, { fetch, mirror }: FetchOptions): Promise<Buffer> {
  const cached = path.join(sourceFolder(source), file);
  const present = fs.existsSync(cached);
  if (!present && !fetch) throw new Unreachable("it is not in the cache");
  const fetched = (): Promise<Buffer> =>
    mirror ? download(`${mirror}/${bundledPath(source, file)}`).catch(() => download(url)) : download(url);
  const content = present ? fs.readFileSync(cached) : await fetched();
  storeFile(source, file, content, present ? cached : url);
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
