import type execa from "execa";
import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { engineLocks } from "../../adapters/engine/locks";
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
  const own = running.pid!;
  const engine = engineLocks(project.stack(name))[0]?.pid || own;
  const target = { everything: -own, "the engine": engine, nestor: own, "Ctrl-C": -own }[victim];
  try {
    process.kill(target, victim === "Ctrl-C" ? "SIGINT" : "SIGKILL");
  } catch {
    // It has just ended.
  }
  const { exitCode } = await running;
  return exitCode !== 0;
}
