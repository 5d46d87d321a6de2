import { existsSync } from "node:fs";
import { Interrupted } from "../../adapters/engine/failure";
import { appendRun, hostsAreHardened, newRun, recentUsage, secondsSince } from "../../adapters/engine/history";
import { exchangeHistory } from "../../adapters/engine/shared-history";
import { recordPath } from "../../adapters/stack/identity-record";
import { isProdExample, type Stack } from "../../adapters/stack";
import { messageOf, Refusal, UsageError } from "../../model/common/errors";
import type { PhaseRecord, RunRecord } from "../../model/engine/history";
import { wordsToRecord } from "../../model/engine/history-entries";
import { sequenceOf } from "../../model/phase/sequence";
import { phaseNamed } from "../../model/phase/registry";
import type { Invocation } from "../command";
import { warn } from "../invocation";

/** They are on record through `recorded`, with their phases, once they start to change something. */
const OF_THE_ENGINE = ["up", "next", "rollback", "revert", "destroy", "secrets rotate"];
let asked: { readonly command: string; readonly args: readonly string[] } | undefined;

/** A backend that is down gets the run at the next exchange. */
async function keep(stack: Stack, run: RunRecord): Promise<void> {
  appendRun(stack, run);
  await exchangeHistory(stack).catch((error) => warn(`this run is not in the shared history yet. ${messageOf(error)}`));
}

function outcomeOf(error: unknown): RunRecord["outcome"] {
  if (error instanceof Interrupted) return "interrupted";
  return error instanceof Refusal || error instanceof UsageError ? "refused" : "failed";
}

async function circumstancesOf(stack: Stack, run: RunRecord, seconds: number): Promise<Partial<RunRecord>> {
  const sequence = sequenceOf(stack.topology);
  const prometheus = run.phases.length > 0 && sequence.map((name) => phaseNamed(name)?.prometheus).find(Boolean);
  const [hardened, usage] = await Promise.all([
    hostsAreHardened(stack),
    prometheus ? recentUsage(stack, prometheus, seconds) : undefined,
  ]);
  const mounted = run.phases.filter(({ action }) => action === "mount").map(({ name }) => name);
  return {
    target: run.target + (hardened ? "+hardening" : ""),
    usage,
    fromScratch: sequence.every((name) => mounted.includes(name)),
  };
}

/** Runs `work` and appends it to the stack's history, however it ends. `work` adds the phases that it ran to `ran`. */
export async function recorded<T>(
  stack: Stack,
  command: RunRecord["command"],
  work: (ran: PhaseRecord[], startedAt: number) => Promise<T>,
): Promise<T> {
  const run = await newRun(stack, asked?.command ?? command, asked?.args);
  await keep(stack, run);
  try {
    const result = await work(run.phases, Date.parse(run.date));
    const seconds = secondsSince(run);
    await keep(stack, { ...run, ...(await circumstancesOf(stack, run, seconds)), outcome: "ok", seconds });
    return result;
  } catch (error) {
    await keep(stack, { ...run, outcome: outcomeOf(error), seconds: secondsSince(run) });
    throw error;
  }
}

export type Ending = { readonly exitCode: number } | { readonly error: unknown };

/** Starts the record of a command that may change the stack, and returns what ends it. */
export async function recordCommand(
  stack: Stack,
  command: string,
  { args, options }: Pick<Invocation, "args" | "options">,
): Promise<((ending: Ending) => Promise<void>) | undefined> {
  const words = wordsToRecord(command, args, options);
  if (!words || isProdExample(stack)) return undefined;
  if (OF_THE_ENGINE.includes(command)) return void (asked = { command, args: words });
  const run = await newRun(stack, command, words);
  // A refusal leaves no trace of a stack that was never mounted.
  const isBound = existsSync(recordPath(stack));
  if (isBound) appendRun(stack, run);
  return async (ending) => {
    const outcome = "error" in ending ? outcomeOf(ending.error) : ending.exitCode === 0 ? "ok" : "failed";
    if (isBound || outcome === "ok") await keep(stack, { ...run, outcome, seconds: secondsSince(run) });
  };
}
