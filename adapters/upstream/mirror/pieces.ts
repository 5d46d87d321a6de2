import fs from "node:fs";
import { NestorError, Unreachable } from "../../../model/common/errors";
import type { Site } from "../../../model/topology/types";
import { httpGet } from "../../system/http-get";
import { buildOnce, folderOf, isBuilt, type CacheEntry, type Progress } from "../../toolchain/cache";
import { offline, requireStandInsAllowed, type Offline } from "../../toolchain/stand-ins";
import path from "node:path";
import { pinOf, referenceOf } from "../../../model/upstream/images";
import { wheelsPlace } from "../../../model/upstream/site-images";
import { run } from "../../system/process";
import { condaEnvironment } from "../../toolchain/conda";

export const ARCHITECTURE: string = process.arch === "x64" ? "amd64" : process.arch;

export interface MirrorFill {
  readonly progress: Progress;
  /** Asks upstream again, whatever the cache holds. */
  readonly fresh?: boolean;
  /** Fails where it would assemble a stand-in. */
  readonly upstreamOnly?: boolean;
  /** Where this machine gets Kubernetes' and Docker's packages, if not from their makers. */
  readonly apt?: Site["apt"];
}

export interface Maker {
  readonly entry: CacheEntry;
  make(folder: string): Promise<void>;
}

/** The two ways to get one thing. */
export interface Origins {
  readonly what: string;
  /** `url` answers if upstream can be reached. */
  readonly upstream: Maker & { readonly url: string };
  /** From programs that package registries have. */
  readonly assembled?: (recipes: Offline) => Maker | undefined;
}

/** A folder of the cache. `assembled` names what in it is not upstream's own. */
export interface Obtained {
  readonly folder: string;
  readonly assembled: readonly string[];
}

/** The same, with its path in a mirror. */
export interface Piece extends Obtained {
  readonly place: string;
}

const answers = new Map<string, Promise<boolean>>();

async function ask(url: string): Promise<boolean> {
  const response = await httpGet(url).catch((error: unknown) => {
    if (!(error instanceof Unreachable)) throw error;
  });
  // A registry asks everybody for a token, and a repository may lack the version. A proxy's refusal is neither.
  return [200, 401, 404].includes(response?.status ?? 0);
}

function isReachable(url: string): Promise<boolean> {
  const { origin } = new URL(url);
  if (!answers.has(origin)) answers.set(origin, ask(url));
  return answers.get(origin) as Promise<boolean>;
}

/** Upstream's own where it can be reached, so that nothing is compiled there. */
export async function obtain(origins: Origins, { fresh, progress, upstreamOnly }: MirrorFill): Promise<Obtained> {
  const { what, upstream } = origins;
  const assembled = upstreamOnly ? undefined : origins.assembled?.(await offline());
  const from = (maker: Maker, folder: string): Obtained => ({ folder, assembled: maker === assembled ? [what] : [] });
  const build = async (maker: Maker, entry: CacheEntry = maker.entry): Promise<Obtained> =>
    from(maker, await buildOnce(entry, progress, maker.make));
  const kept = [upstream, assembled].find((maker) => maker && isBuilt(maker.entry));
  if ((fresh || !kept) && (await isReachable(upstream.url))) {
    const { name, pins } = upstream.entry;
    const isStale =
      kept === upstream && fs.statSync(folderOf(kept.entry)).mtime.toDateString() !== new Date().toDateString();
    return build(upstream, isStale ? { name, pins: [pins, new Date().toDateString()] } : upstream.entry);
  }
  if (assembled && kept !== upstream) requireStandInsAllowed(what);
  if (kept) return from(kept, folderOf(kept.entry));
  if (assembled) return build(assembled);
  const remedy =
    upstreamOnly && origins.assembled
      ? "this stack accepts no stand-in. Run this where that host can be reached. For a trial, set site.stand_ins: true."
      : "nestor has no way to assemble it. Run this where that host can be reached, or take what needs it out of the topology.";
  throw new NestorError(`Cannot get ${what}: ${new URL(upstream.url).host} does not answer, and ${remedy}`);
}

/** An environment with the Python of the image `python`. */
export function imagePython(progress: Progress): Promise<string> {
  const version = pinOf(referenceOf("python")).tag.replace(/-.*/, "");
  return condaEnvironment("python", [`python=${version}`, "pip"], progress);
}

/** The wheels that these pins name, for this machine's architecture, with a page that pip's `--find-links` reads. */
export async function wheelsPiece(pins: readonly string[], progress: Progress): Promise<Piece> {
  const folder = await buildOnce({ name: "wheels", pins }, progress, async (target) => {
    const python = path.join(await imagePython(progress), "bin", "python");
    progress(`${pins.length} Python packages: downloading`);
    await run(python, ["-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--dest", target, ...pins]);
    const links = fs.readdirSync(target).map((name) => `<a href="${name}">${name}</a>\n`);
    fs.writeFileSync(path.join(target, "index.html"), `<!DOCTYPE html>\n${links.join("")}`);
  });
  return { place: wheelsPlace(pins), folder, assembled: [] };
}
