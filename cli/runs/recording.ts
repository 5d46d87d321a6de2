import { randomBytes } from "node:crypto";
import { Interrupted } from "../../adapters/engine/failure";
import { hostsAreHardened, projectCommit, recentUsage } from "../../adapters/engine/history/circumstances";
import { appendRun } from "../../adapters/engine/history/store";
import type { Stack } from "../../adapters/stack";
import { digestOf } from "../../model/common/digest";
import { Refusal } from "../../model/common/errors";
import { HISTORY_FORMAT, type PhaseRecord, type RunRecord } from "../../model/engine/history/record";
import { sequenceOf } from "../../model/phase/sequence";
import { phaseNamed } from "../../model/phase/registry";

function outcomeOf(error: unknown): RunRecord["outcome"] {
  if (error instanceof Interrupted) return "interrupted";
  return error instanceof Refusal ? "refused" : "failed";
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
  const startedAt = Date.now();
  const date = new Date(startedAt).toISOString();
  const run: RunRecord = {
    format: HISTORY_FORMAT,
    id: `${date.slice(0, 19).replace(/[-:]/g, "")}-${randomBytes(2).toString("hex")}`,
    date,
    command,
    topologyHash: digestOf(stack.topology),
    commit: await projectCommit(stack),
    target: stack.topology.layers.join(",") || "base",
    arch: process.arch,
    outcome: "unfinished",
    phases: [],
  };
  const elapsed = (): number => Math.round((Date.now() - startedAt) / 100) / 10;
  appendRun(stack, run);
  try {
    const result = await work(run.phases, startedAt);
    const seconds = elapsed();
    appendRun(stack, { ...run, ...(await circumstancesOf(stack, run, seconds)), outcome: "ok", seconds });
    return result;
  } catch (error) {
    appendRun(stack, { ...run, outcome: outcomeOf(error), seconds: elapsed() });
    throw error;
  }
}
