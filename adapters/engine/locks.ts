import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { Refusal } from "../../model/common/errors";
import { readIfPresent, writeAtomically } from "../system/files";
import { isAlive } from "../system/liveness";
import type { Stack } from "../stack";
import { PROJECT, projectBackend } from "./state";

/** One of Pulumi's own locks, which never expire. */
export interface EngineLock {
  readonly file: string;
  readonly pid: number;
  readonly username: string;
  readonly hostname: string;
  readonly timestamp: string;
}

function lockFolder(stack: Pick<Stack, "name">, backend: string): string {
  return path.join(backend, ".pulumi", "locks", "organization", PROJECT, stack.name);
}

export function engineLocks(
  stack: Pick<Stack, "name" | "root">,
  backend: string = projectBackend(stack.root),
): EngineLock[] {
  const folder = lockFolder(stack, backend);
  return (fs.existsSync(folder) ? fs.readdirSync(folder) : [])
    .filter((name) => name.endsWith(".json"))
    .flatMap((name) => {
      const file = path.join(folder, name);
      const text = readIfPresent(file);
      return text ? { ...(JSON.parse(text) as EngineLock), file } : [];
    });
}

export function holderOf({ pid, hostname, timestamp }: EngineLock): "alive" | "dead" | "elsewhere" {
  if (hostname !== os.hostname()) return "elsewhere";
  // Since a reboot, the same pid is another process.
  if (Date.parse(timestamp) < Date.now() - os.uptime() * 1000 - 60_000) return "dead";
  return isAlive(pid) ? "alive" : "dead";
}

export function describeLock({ pid, username, hostname, timestamp }: EngineLock): string {
  const seconds = Math.max(0, Math.round((Date.now() - Date.parse(timestamp)) / 1000));
  return `${username}@${hostname}, process ${pid}, for ${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`}`;
}

export function releaseLock({ file }: Pick<EngineLock, "file">): void {
  for (const part of [file, `${file}.attrs`]) fs.rmSync(part, { force: true });
}

function refuseIfHeld(stack: Stack, locks: readonly EngineLock[]): void {
  const held = locks.find((lock) => holderOf(lock) !== "dead");
  if (!held) return;
  throw new Refusal(
    `another run holds the stack ${stack.name} (${describeLock(held)}). ` +
      `Wait for it to end, or see \`nestor stack unlock -s ${stack.name}\`.`,
  );
}

export function refuseWhileLocked(stack: Stack): void {
  refuseIfHeld(stack, engineLocks(stack));
}

/** Releases the locks of runs that are proved dead, and returns them. Refuses while another run may be going on. */
export function releaseDeadLocks(stack: Stack, except?: string): EngineLock[] {
  const locks = engineLocks(stack).filter(({ file }) => file !== except);
  refuseIfHeld(stack, locks);
  locks.forEach(releaseLock);
  return locks;
}

/** Holds Pulumi's lock around a change made outside the engine, so that it and a run exclude each other. */
export async function withEngineLock<T>(stack: Stack, work: () => Promise<T>): Promise<T> {
  const file = path.join(lockFolder(stack, projectBackend(stack.root)), `${randomUUID()}.json`);
  const holder = { pid: process.pid, username: os.userInfo().username, hostname: os.hostname() };
  writeAtomically(file, JSON.stringify({ ...holder, timestamp: new Date().toISOString() }));
  try {
    releaseDeadLocks(stack, file);
    return await work();
  } finally {
    releaseLock({ file });
  }
}
