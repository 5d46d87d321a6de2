import fs from "node:fs";
import path from "node:path";
import { digestOf } from "../../model/common/digest";
import { writeAtomically } from "../system/files";
import { cacheRoot } from "../system/project";
import { poll, unlessHeld } from "../system/wait";

/** Gets one line for each thing that takes time. */
export type Progress = (line: string) => void;

export interface CacheEntry {
  /** Starts the folder's name. */
  readonly name: string;
  /** All that decides the content, as JSON: other pins give another folder. */
  readonly pins: unknown;
}

type Release = () => Promise<void>;

const COMPLETE = ".complete";
const DEAD_HOLDER_MS = 45_000;

export function folderOf({ name, pins }: CacheEntry): string {
  return path.join(cacheRoot(), "tools", `${name}-${digestOf([process.platform, process.arch, pins], 12)}`);
}

/**
 * The size of each file that a build left. Python rewrites its bytecode, and a `root` filesystem may lie under running
 * containers, from where it must not be deleted.
 */
function sizesIn(folder: string, below: string = ""): [file: string, size: number][] {
  return fs.readdirSync(path.join(folder, below), { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(below, entry.name);
    if (file === "root" || entry.name === "__pycache__") return [];
    if (entry.isDirectory()) return sizesIn(folder, file);
    return entry.isFile() ? [[file, fs.statSync(path.join(folder, file)).size]] : [];
  });
}

/** Sizes find a file that is lost or cut short, and are quick enough to check at every run. Early markers are empty. */
function isWhole(folder: string): boolean {
  try {
    const sizes = JSON.parse(fs.readFileSync(path.join(folder, COMPLETE), "utf8") || "[]") as [string, number][];
    return sizes.every(([file, size]) => fs.statSync(`${folder}/${file}`).size === size);
  } catch {
    return false;
  }
}

export function isBuilt(entry: CacheEntry): boolean {
  return isWhole(folderOf(entry));
}

/** Whether one of these links leads into a folder of the cache that is no longer as it was built. */
export function leadsToDamage(links: readonly string[]): boolean {
  const tools = path.join(cacheRoot(), "tools");
  if (!fs.existsSync(tools)) return false;
  const firstStep = (link: string): string =>
    path.relative(fs.realpathSync(tools), fs.realpathSync.native(link)).split(path.sep)[0] as string;
  return [...new Set(links.map(firstStep))].some((name) => name !== ".." && !isWhole(path.join(tools, name)));
}

const turns = new Map<string, Promise<unknown>>();

/** Runs long work while nobody else, in this process or another, holds `name`. Our own callers go in order. */
export function exclusively<T>(name: string, work: () => Promise<T>, onWait?: () => void): Promise<T> {
  const turn = (turns.get(name) ?? Promise.resolve()).then(async () => {
    const release = await acquire(path.join(cacheRoot(), "locks", name), onWait);
    try {
      return await work();
    } finally {
      await release().catch(() => undefined);
    }
  });
  turns.set(name, Promise.allSettled([turn]));
  return turn;
}

async function acquire(file: string, onWait?: () => void): Promise<Release> {
  const { lock } = await import("proper-lockfile");
  fs.mkdirSync(path.dirname(file), { recursive: true });
  // A laptop that sleeps misses its heartbeats, which must not end a long build.
  const options = { realpath: false, stale: DEAD_HOLDER_MS, update: 2000, onCompromised: (): void => undefined };
  const take = (): Promise<Release | undefined> => lock(file, options).catch(unlessHeld("ELOCKED"));
  const free = await take();
  if (!free) onWait?.();
  return free ?? ((await poll({ pauseMs: 300 }, take, Boolean)) as Release);
}

/**
 * Returns the entry's folder, which `build` fills unless an earlier run did. It builds in place, since environments
 * record their own path; a marker written last tells a whole folder from an interrupted or damaged one.
 */
export async function buildOnce(
  entry: CacheEntry,
  progress: Progress,
  build: (folder: string) => Promise<void>,
): Promise<string> {
  const folder = folderOf(entry);
  if (isBuilt(entry)) return folder;
  const fill = async (): Promise<void> => {
    if (isBuilt(entry)) return;
    if (fs.existsSync(path.join(folder, COMPLETE))) progress(`${entry.name}: ${folder} is damaged, and is made again`);
    await fs.promises.rm(folder, { recursive: true, force: true });
    fs.mkdirSync(folder, { recursive: true });
    const started = Date.now();
    await build(folder);
    writeAtomically(path.join(folder, COMPLETE), JSON.stringify(sizesIn(folder)), 0o644);
    progress(`${entry.name}: ready after ${Math.round((Date.now() - started) / 1000)} s`);
  };
  await exclusively(path.basename(folder), fill, () => progress(`${entry.name}: waiting for another set-up`));
  return folder;
}

/** Like `Promise.all`, but a failure waits for the rest, so that nothing runs on behind an error. */
export async function allFinished<T>(jobs: readonly Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(jobs);
  return Promise.all(jobs);
}
