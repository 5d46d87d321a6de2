// bundle.json: what a bundle holds, and the digests that it is held to.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { pipeline } from "node:stream/promises";
import { z } from "zod";
import { NestorError } from "../../../model/common/errors";

export const INDEX = "bundle.json";

const partial = z.object({
  format: z.literal(1),
  sources: z.array(z.object({ id: z.string(), version: z.string(), sha256: z.record(z.string(), z.string()) })),
  images: z.array(z.string().regex(/^\w[\w./:@-]*$/)),
  holdsImages: z.boolean(),
});

const complete = partial.extend({
  format: z.literal(2),
  architecture: z.string(),
  kubernetes: z.string(),
  /** What is not upstream's own, because upstream could not be reached. */
  assembled: z.array(z.string()),
  /** Its pinned images are whole, and so can be pulled by digest. */
  keepsDigests: z.boolean().default(false),
  /** The SHA-256 of every other file, by its path. */
  files: z.record(z.string(), z.string()),
});

export type PartialIndex = z.infer<typeof partial>;
export type BundleIndex = PartialIndex | z.infer<typeof complete>;

/** Undefined if the text is not an index. */
export function parseIndex(text: string): BundleIndex | undefined {
  try {
    return z.union([partial, complete]).parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function readIndex(folder: string): BundleIndex {
  const file = path.join(folder, INDEX);
  const index = fs.existsSync(file) && parseIndex(fs.readFileSync(file, "utf8"));
  if (index) return index;
  throw new NestorError(
    `${folder} has no valid ${INDEX}. Name a folder that \`nestor artifact bundle\` wrote, in this release or an earlier one.`,
  );
}

async function digestOfFile(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(fs.createReadStream(file), hash);
  return hash.digest("hex");
}

export async function digestsOf(folder: string): Promise<Record<string, string>> {
  const digests: Record<string, string> = {};
  for (const name of fs.readdirSync(folder, { recursive: true, encoding: "utf8" }).sort()) {
    if (fs.statSync(path.join(folder, name)).isFile()) digests[name] = await digestOfFile(path.join(folder, name));
  }
  return digests;
}

/** Format 1 has digests for its sources alone. An image's own manifest vouches for its layers. */
export async function requireWhole(folder: string, index: BundleIndex): Promise<void> {
  const ofSources = index.sources.flatMap(({ id, version, sha256 }) =>
    Object.entries(sha256).map(([file, digest]) => [`sources/${id}-${version}/${file}`, digest] as const),
  );
  for (const [name, digest] of index.format === 2 ? Object.entries(index.files) : ofSources) {
    const file = path.join(folder, name);
    const found = await digestOfFile(file).catch(() => undefined);
    if (found !== digest) throw new NestorError(`${file} is ${found ? "damaged" : "missing"}. Copy the bundle again.`);
  }
}

/** For people, on stderr. */
export function standInWarning(index: BundleIndex): string | undefined {
  if (index.format === 1 || index.assembled.length === 0) return undefined;
  return (
    `Warning: upstream could not be reached when this bundle was made, so these are nestor's stand-ins:\n  ` +
    `${index.assembled.join("\n  ")}\nThey are for trials, and a prod stack refuses them. For production, make the bundle where the internet is reachable.`
  );
}
