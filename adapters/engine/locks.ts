import os from "node:os";
import { Refusal } from "../../model/common/errors";
import { isAlive } from "../system/process";
import { backendOf, runningBackend, type Backend } from "../stack/backend";
import { receiveFiles, shareFiles } from "../stack/shared-files";
import type { Stack } from "../stack";
import { runningEngine } from "./running-engine";
import { addLock, fileLocks, leases, locksOn, type EngineLock } from "./backend-locks";
import { forgetExports } from "./state";

export function engineLocks(stack: Stack, backend: Backend = backendOf(stack)): EngineLock[] {
  return locksOn(stack, backend);
}

export function holderOf({ pid, hostname, timestamp, torn }: EngineLock): "alive" | "dead" | "elsewhere" {
  // A lock is written in one step, so no run that lives has a torn one.
  if (torn) return "dead";
  if (hostname !== os.hostname()) return "elsewhere";
  // Since a reboot, the same pid is another process.
  if (Date.parse(timestamp) < Date.now() - os.uptime() * 1000 - 60_000) return "dead";
  return isAlive(pid) ? "alive" : "dead";
}

export function describeLock({ pid, username, hostname, timestamp, torn, place }: EngineLock): string {
  if (torn) return `a torn lock, in ${place}`;
  const seconds = Math.max(0, Math.round((Date.now() - Date.parse(timestamp)) / 1000));
  return `${username}@${hostname}, process ${pid}, for ${seconds < 120 ? `${seconds} s` : `${Math.round(seconds / 60)} min`}`;
}

/** For the program and the runner: the engine that they work for, if it runs here. */
export function enginesAbove(name: string, root: string): { pid: number; since: string }[] {
  const { folder } = runningBackend(root);
  if (!folder) return [runningEngine() ?? []].flat().map(({ pid, startedAt }) => ({ pid, since: startedAt }));
  const here = fileLocks(name, folder).filter(({ hostname }) => hostname === os.hostname());
  return here.map(({ pid, timestamp }) => ({ pid, since: timestamp }));
}

export function heldByAnother(stack: Stack, lock?: EngineLock): Refusal {
  return new Refusal(
    `another run holds the stack ${stack.name}${lock ? ` (${describeLock(lock)})` : ""}. ` +
      `Wait for it to end, or see \`nestor stack unlock -s ${stack.name}\`.`,
  );
}

function refuseIfHeld(stack: Stack, locks: readonly EngineLock[]): void {
  const held = locks.find((lock) => holderOf(lock) !== "dead");
  if (held) throw heldByAnother(stack, held);
}

export function refuseWhileLocked(stack: Stack): void {
  refuseIfHeld(stack, engineLocks(stack));
}

/** For the program: the engine knows only its own locks. */
export function refuseWhileLeased(stack: Stack): void {
  refuseIfHeld(stack, leases(stack, runningBackend(stack.root)));
}

function releaseIfDead(stack: Stack, locks: EngineLock[]): EngineLock[] {
  refuseIfHeld(stack, locks);
  for (const lock of locks) lock.release();
  forgetExports();
  return locks;
}

/** Releases the locks of runs that are known to be dead, and returns them. Refuses while another run may be going on. */
export function releaseDeadLocks(stack: Stack, backend?: Backend): EngineLock[] {
  return releaseIfDead(stack, engineLocks(stack, backend));
}

/** Returns its release. */
function takeLock(stack: Stack, backend: Backend): () => void {
  const release = addLock(stack, backend);
  try {
    const isOwn = ({ pid, hostname }: EngineLock): boolean => pid === process.pid && hostname === os.hostname();
    const others = engineLocks(stack, backend).filter((lock) => !isOwn(lock));
    releaseIfDead(stack, others);
    return release;
  } catch (error) {
    release();
    throw error;
  }
}

export async function holding<T>(stack: Stack, backend: Backend, work: () => Promise<T>): Promise<T> {
  const release = takeLock(stack, backend);
  try {
    return await work();
  } finally {
    release();
  }
}

/** For a command that never starts the engine, which would take this lock for another's. */
export async function lockUntilExit(stack: Stack): Promise<void> {
  process.once("exit", takeLock(stack, backendOf(stack)));
  await receiveFiles(stack);
}

/** Holds the stack around a change made outside the engine, so that it and a run exclude each other. */
export function withEngineLock<T>(stack: Stack, work: () => Promise<T>): Promise<T> {
  return holding(stack, backendOf(stack), async () => {
    await receiveFiles(stack);
    const result = await work();
    await shareFiles(stack);
    return result;
  });
}
