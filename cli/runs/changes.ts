// The two things that nestor asks of the engine: mount, and take phases off.
import { Engine, type EngineRun } from "../../adapters/engine/engine";
import { failureOf } from "../../adapters/engine/failure";
import { describeLock, releaseDeadLocks, withEngineLock } from "../../adapters/engine/locks";
import { hasLostState } from "../../adapters/engine/lost-state";
import { readState } from "../../adapters/engine/state";
import { removeAllMachines } from "../../adapters/cluster/bench";
import { setRestoreStage } from "../../adapters/stack/restoring";
import type { Stack } from "../../adapters/stack";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { phaseTargets, unguarded } from "../../model/engine/state";
import type { RunRecord } from "../../model/engine/history/record";
import { planOf, type Action } from "../../model/engine/run";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import { LiveLines, secondsOf } from "./live-lines";
import { recorded } from "./recording";
import { refreshFlags } from "./refresh";
import type { Situation } from "./survey";

export interface PhaseOutcome {
  readonly name: string;
  readonly action: Action;
  readonly seconds: number;
}

interface EngineCall {
  readonly verb: "up" | "destroy";
  readonly flags: readonly string[];
}

function targeting(phases: readonly string[]): string[] {
  return phases.flatMap(phaseTargets).flatMap((target) => ["--target", target]);
}

/** Opens the stack, and clears what a killed run left: its lock, and the steps that it had begun. */
export async function resumeEngine(stack: Stack): Promise<Engine> {
  for (const lock of releaseDeadLocks(stack))
    console.error(`Released the lock of a run that died (${describeLock(lock)}).`);
  const engine = await Engine.open(stack);
  // Every step is safe to repeat, so those that were begun are simply done again.
  if (readState(stack).pending_operations?.length)
    await engine.editState((state) => ({ ...state, pending_operations: [] }));
  return engine;
}

/** Deletes whatever is left of the machines, and only then forgets what ran on them. */
export async function clearBench(stack: Stack, engine: Engine | undefined): Promise<void> {
  await withEngineLock(stack, () => removeAllMachines(stack));
  await engine?.editState((state) => ({ ...state, resources: [], pending_operations: [] }));
}

interface Job {
  readonly command: RunRecord["command"];
  /** The phases that get a line from the start. */
  readonly shown: readonly string[];
  /** Each runs only if the one before succeeded. */
  readonly calls: readonly EngineCall[];
}

function follow(stack: Stack, engine: Engine, { command, shown, calls }: Job): Promise<PhaseOutcome[]> {
  return recorded(stack, command, async (ran, startedAt) => {
    const lines = new LiveLines(shown);
    const runs: EngineRun[] = [];
    try {
      for (const { verb, flags } of calls) {
        if (runs.every(({ succeeded }) => succeeded)) runs.push(await engine.change(verb, flags, lines.onEvent));
      }
    } finally {
      lines.close();
    }
    const needs = needsOf(stack.topology);
    const outcomes = planOf(
      runs.flatMap(({ steps }) => steps),
      [],
      shown,
    ).flatMap(({ name, action }) => {
      const progress = lines.phases.get(name);
      if (!progress) return [];
      const outcome = { name, action, seconds: secondsOf(progress) };
      if (progress.startedAt !== undefined) {
        const start = Math.round((progress.startedAt - startedAt) / 100) / 10;
        ran.push({ ...outcome, status: progress.status, start, needs: [...(needs[name] ?? [])] });
      }
      return outcome;
    });
    const failed = runs.find(({ succeeded }) => !succeeded);
    if (failed) throw failureOf(stack, failed);
    return outcomes;
  });
}

/** Mounts the whole topology, or `only` these phases. */
export async function mount(stack: Stack, situation: Situation, only?: readonly string[]): Promise<PhaseOutcome[]> {
  // With its machines gone, a bench that has lost its state too has nothing left to lose.
  if (situation.vanished && hasLostState(stack)) await clearBench(stack, undefined);
  const engine = await resumeEngine(stack);
  if (situation.vanished) await clearBench(stack, engine);
  const sequence = sequenceOf(stack.topology);
  const hasObjects = readState(stack).resources?.some(({ type }) => type.startsWith("kubernetes:")) ?? false;
  const up = (flags: readonly string[]): EngineCall => ({ verb: "up", flags });
  const refresh = situation.refreshable ? await refreshFlags(stack) : hasObjects ? ["--refresh"] : [];
  if (only) {
    const calls = [up([...targeting(only), ...(situation.refreshable ? refresh : [])])];
    return follow(stack, engine, { command: "next", shown: only, calls });
  }
  // A refresh comes before any step, and needs the API: the cluster, or the way to it, is mended first.
  const revive = hasObjects && !situation.refreshable ? [up(targeting(["machines", "bootstrap"]))] : [];
  const outcomes = await follow(stack, engine, { command: "up", shown: sequence, calls: [...revive, up(refresh)] });
  await setRestoreStage(stack, undefined);
  return outcomes;
}

export async function unmount(stack: Stack, phases: readonly string[]): Promise<PhaseOutcome[]> {
  refuseUnlessDisposable(stack.topology, `rolling back ${phases.join(", ")}`);
  const engine = await resumeEngine(stack);
  // State is as protected as the file was at the last `up`. With `--run-program`, the engine would
  // still protect what the program has stopped declaring, and leave state broken.
  if (readState(stack).resources?.some(({ protect }) => protect)) {
    await engine.editState((state) => ({ ...state, resources: state.resources?.map(unguarded) }));
  }
  const flags = targeting(phases);
  return follow(stack, engine, { command: "rollback", shown: phases, calls: [{ verb: "destroy", flags }] });
}
