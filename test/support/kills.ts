import type execa from "execa";
import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { engineLocks, holderOf } from "../../adapters/engine/locks";
import { poll } from "../../adapters/system/wait";
import type { Bench } from "./mounted";

const VICTIMS = ["everything", "the engine", "nestor", "Ctrl-C"] as const;
export type Victim = (typeof VICTIMS)[number];

/** `percent` is of the time that the command takes. */
export function killPoints(seed: number, count: number) {
  const anyPoint = fc.record({ victim: fc.constantFrom(...VICTIMS), percent: fc.integer({ min: 5, max: 95 }) });
  return fc.sample(fc.noBias(anyPoint), { seed, numRuns: count }).map((point, at) => ({ ...point, at }));
}

/** `running` leads a process group of its own. False if it had ended by then. */
export async function killAfter(
  delay: number,
  victim: Victim,
  running: execa.ExecaChildProcess,
  { project, name }: Bench,
) {
  if (await Promise.race([running.then(() => true), sleep(delay, false)])) return false;
  const locks = () => engineLocks(project.stack(name));
  const own = running.pid!;
  const target = { everything: -own, "the engine": locks()[0]?.pid || own, nestor: own, "Ctrl-C": -own }[victim];
  try {
    process.kill(target, victim === "Ctrl-C" ? "SIGINT" : "SIGKILL");
  } catch {
    // It has just ended.
  }
  const { exitCode } = await running;
  // With nestor alone gone, the engine takes a moment to follow.
  await poll({ seconds: 60, pauseMs: 100 }, locks, (held) => held.every((lock) => holderOf(lock) === "dead"));
  return exitCode !== 0;
}
