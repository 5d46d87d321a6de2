import { randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { tmpdir } from "node:os";
import os from "node:os";
import { NestorError } from "../../model/common/errors";

export function readIfPresent(file: string): string | undefined {
  try {
    return fs.readFileSync(file, "utf8");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

/** Sorted. What is not a folder has none. */
export function entriesOf(folder: string): string[] {
  try {
    return fs.readdirSync(folder).sort();
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "")) return [];
    throw error;
  }
}

/** Readers see the old content or the new, never a part. A link stays a link, and a device or a pipe is written to. */
export function writeAtomically(file: string, content: string | Buffer, mode: number = 0o600): void {
  if (fs.statSync(file, { throwIfNoEntry: false })?.isFile() === false) return fs.writeFileSync(file, content);
  const target = fs.existsSync(file) ? fs.realpathSync(file) : file;
  fs.mkdirSync(path.dirname(target), { recursive: true });
  const draft = `${target}.${randomBytes(4).toString("hex")}.tmp`;
  try {
    fs.writeFileSync(draft, content, { mode, flush: true });
    fs.renameSync(draft, target);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

/**
 * Runs a short piece of work while no other process holds `file`'s lock. A dead holder's lock lapses in seconds.
 * After a minute's wait, it throws what `busy` returns.
 */
export async function withFileLock<T>(file: string, work: () => T | Promise<T>, busy?: () => Error): Promise<T> {
  const { lock } = await import("proper-lockfile");
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const retries = { retries: 1200, factor: 1, minTimeout: 50 };
  const release = await lock(file, { realpath: false, retries }).catch((error: NodeJS.ErrnoException) => {
    throw error.code === "ELOCKED" && busy ? busy() : error;
  });
  try {
    return await work();
  } finally {
    await release();
  }
}

export async function inScratchFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  const folder = fs.mkdtempSync(path.join(tmpdir(), "nestor-scratch-"));
  try {
    return await work(folder);
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/** For SSH's sockets. It is under /tmp because a socket's path has about 100 bytes, which macOS's TMPDIR half fills. */
export function privateRuntimeFolder(): string {
  const { uid } = os.userInfo();
  const folder = `/tmp/nestor-${uid}`;
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = fs.lstatSync(folder);
  if (!found.isDirectory() || found.uid !== uid || (found.mode & 0o077) !== 0) {
    throw new NestorError(`${folder} must be a folder that only you can open. Remove it, and try again.`);
  }
  return folder;
}
