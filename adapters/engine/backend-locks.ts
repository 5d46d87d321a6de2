// Who holds a stack, on each kind of backend.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { z } from "zod";
import { parsedAs } from "../../model/common/json";
import { answerOf, askBackendNow, creationOf, PROJECT, removalOf, type Backend } from "../stack/backend";
import { entriesOf, readIfPresent, writeAtomically } from "../system/files";
import { storedState } from "./state";
import type { Stack } from "../stack";

const holderSchema = z.object({ pid: z.number(), username: z.string(), hostname: z.string(), timestamp: z.string() });
const LONGEST_STACK_NAME = 100;

/** Locks never expire. */
export interface EngineLock extends Readonly<z.infer<typeof holderSchema>> {
  /** Tells it from the others. */
  readonly place: string;
  /** It names no holder, as after a power cut. */
  readonly torn?: boolean;
  release(): void;
}

const NOBODY = { pid: 0, username: "", hostname: "", timestamp: "", torn: true };

function lockFolder(name: string, folder: string): string {
  return path.join(folder, ".pulumi", "locks", "organization", PROJECT, name);
}

/** Pulumi takes any file there for a lock, a half-written one too. */
export function fileLocks(name: string, folder: string): EngineLock[] {
  const files = entriesOf(lockFolder(name, folder)).map((entry) => path.join(lockFolder(name, folder), entry));
  return files.flatMap((place) => {
    const text = place.endsWith(".attrs") ? undefined : readIfPresent(place);
    const release = (): void => [place, `${place}.attrs`].forEach((part) => fs.rmSync(part, { force: true }));
    return text === undefined ? [] : { ...(parsedAs(holderSchema, text) ?? NOBODY), place, release };
  });
}

/** Pulumi has no command that lists its locks. Creating a stack that exists changes nothing, and names them. */
function pulumiLocks(stack: Stack, backend: Backend): EngineLock[] {
  if (!storedState(stack, backend)) return [];
  const outcome = askBackendNow(backend, creationOf(stack.name));
  const release = (): void =>
    void answerOf(backend, askBackendNow(backend, ["cancel", "--yes", "--stack", stack.name]));
  if (/JSON input|invalid character/.test(outcome.stderr)) return [{ ...NOBODY, place: backend.name, release }];
  if (!/currently locked|already exists/.test(outcome.stderr)) answerOf(backend, outcome);
  return [...outcome.stderr.matchAll(/(\S+): created by (.*)@(\S+) \(pid (\d+)\) at (\S+)/g)].map(
    ([, place = "", username = "", hostname = "", pid, timestamp = ""]) => {
      return { place, username, hostname, pid: Number(pid), timestamp, release };
    },
  );
}

function leaseName(stack: Stack, pid: number, seconds: number): string {
  return `${stack.name}.lock.${pid}.${seconds}.${os.hostname().replace(/[^\w.-]/g, "-")}`.slice(0, LONGEST_STACK_NAME);
}

/** Nor can its lock be held from outside. So work outside the engine makes an empty stack, named after its holder. */
export function leases(stack: Stack, backend: Backend): EngineLock[] {
  if (backend.folder) return [];
  const listed = JSON.parse(answerOf(backend, askBackendNow(backend, ["stack", "ls", "--json"]))) as { name: string }[];
  return listed.flatMap(({ name: place }) => {
    const [, owner, pid, seconds, host = ""] = /([^/]*)\.lock\.(\d+)\.(\d+)\.(.*)$/.exec(place) ?? [];
    if (owner !== stack.name) return [];
    const hostname = place.endsWith(leaseName(stack, Number(pid), Number(seconds))) ? os.hostname() : host;
    const holder = { pid: Number(pid), username: "nestor", hostname };
    const release = (): void => void askBackendNow(backend, removalOf(place));
    return { ...holder, timestamp: new Date(Number(seconds) * 1000).toISOString(), place, release };
  });
}

export function locksOn(stack: Stack, backend: Backend): EngineLock[] {
  if (backend.folder) return fileLocks(stack.name, backend.folder);
  return [...leases(stack, backend), ...pulumiLocks(stack, backend)];
}

/** Adds a lock for this process, whoever else has one. Returns its release. */
export function addLock(stack: Stack, backend: Backend): () => void {
  if (!backend.folder) {
    const name = leaseName(stack, process.pid, Math.floor(Date.now() / 1000));
    answerOf(backend, askBackendNow(backend, creationOf(name)));
    return () => void askBackendNow(backend, removalOf(name));
  }
  const file = path.join(lockFolder(stack.name, backend.folder), `${randomUUID()}.json`);
  const holder = { pid: process.pid, username: os.userInfo().username, hostname: os.hostname() };
  writeAtomically(file, JSON.stringify({ ...holder, timestamp: new Date().toISOString() }), 0o644);
  return () => fs.rmSync(file, { force: true });
}
