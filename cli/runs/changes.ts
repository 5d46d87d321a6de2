// The two things that nestor asks of the engine: mount, and take phases off.
import { refreshCopies } from "../../adapters/backup/node-copies";
import { Engine, type EngineRun } from "../../adapters/engine/engine";
import type { EngineEvent } from "../../adapters/engine/events";
import { failureOf } from "../../adapters/engine/failure";
import { describeLock, releaseDeadLocks, withEngineLock } from "../../adapters/engine/locks";
import { hasLostState } from "../../adapters/engine/lost-state";
import { generatePassphrase } from "../../adapters/engine/passphrase";
import { hasState, readState } from "../../adapters/engine/state";
import { removeAllMachines } from "../../adapters/cluster/bench";
import { setRestoreStage } from "../../adapters/stack/restoring";
import type { Stack } from "../../adapters/stack";
import { NestorError } from "../../model/common/errors";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { withoutReleasedCrds } from "../../model/engine/crds";
import { phaseOfUrn, phaseTargets, unguarded } from "../../model/engine/state";
import type { DiffEntry } from "../../model/engine/diff";
import type { RunRecord } from "../../model/engine/history";
import { changesIn } from "../../model/engine/history-entries";
import { isChange, planOf, type Action } from "../../model/engine/run";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import { warn } from "../invocation";
import { LiveLines, secondsOf } from "./live-lines";
import { recorded } from "./recording";
import { withWayBack } from "./scope";
import { refreshFlags, type Situation } from "./survey";

export interface PhaseOutcome {
  readonly name: string;
  readonly action: Action;
  readonly seconds: number;
  /** What the run did to its objects. */
  readonly diff: readonly DiffEntry[];
}

interface EngineCall {
  readonly verb: "up" | "destroy";
  readonly flags: readonly string[];
  /** The phases of a call that only prepares the next one. */
  readonly prepares?: readonly string[];
}

const REVIVED = ["machines", "bootstrap"];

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
  readonly printsPlan?: boolean;
}

function deferredIn(run: EngineRun | undefined): string {
  return run?.events.flatMap(({ kind, phase }) => (kind === "deferral" ? phase : [])).join() ?? "";
}

/** A targeted run passes through the other phases, and would say of each that it needs repair, and then is unchanged. */
function isAside(event: EngineEvent, targeted: readonly string[]): boolean {
  if (event.kind === "note" || targeted.length === 0) return false;
  if (event.kind === "told") return event.told.kind === "repair" && !targeted.includes(event.told.phase ?? "");
  return !isChange(event.step) && !targeted.includes(phaseOfUrn(event.step.urn) ?? "");
}

function follow(stack: Stack, engine: Engine, { command, shown, calls, printsPlan }: Job): Promise<PhaseOutcome[]> {
  return recorded(stack, command, async (ran, startedAt) => {
    const lines = new LiveLines(shown, printsPlan);
    const runs: EngineRun[] = [];
    try {
      for (const { verb, flags, prepares = [] } of calls) {
        const onEvent = (event: EngineEvent): void => (isAside(event, prepares) ? undefined : lines.onEvent(event));
        if (runs.every(({ succeeded }) => succeeded)) runs.push(await engine.change(verb, flags, onEvent));
      }
      // A pass leaves a chart to the next one until its needs are mounted. One that mounts no more of them is the last.
      while (runs.at(-1)?.succeeded && deferredIn(runs.at(-1)) && deferredIn(runs.at(-1)) !== deferredIn(runs.at(-2)))
        runs.push(await engine.change("up", [], lines.onEvent));
    } finally {
      lines.close();
    }
    const needs = needsOf(stack.topology);
    const outcomes = planOf(
      runs.flatMap(({ steps }) => steps),
      [],
      shown,
      runs.flatMap(({ events }) => events),
    ).flatMap(({ name, action, diff }) => {
      const progress = lines.phases.get(name);
      if (!progress) return [];
      const outcome = { name, action, seconds: secondsOf(progress) };
      if (progress.startedAt !== undefined) {
        const start = Math.round((progress.startedAt - startedAt) / 100) / 10;
        ran.push({
          ...outcome,
          status: progress.status,
          start,
          needs: [...(needs[name] ?? [])],
          changes: changesIn(diff),
        });
      }
      return { ...outcome, diff };
    });
    const failed = runs.find(({ succeeded }) => !succeeded);
    const waiting = deferredIn(runs.at(-1));
    if (!failed && waiting) throw new NestorError(`${waiting} could not read the cluster. Run \`nestor up\` again.`);
    if (!failed) return outcomes;
    if (!failed.interrupted && !stack.scope?.isOfRestore && runs.some(({ steps }) => steps.some(isChange)))
      (await refreshCopies(stack)).forEach(warn);
    const broken = [...lines.phases.values()].filter(({ status }) => status === "failed").map(({ name }) => name);
    throw withWayBack(stack, failureOf(stack, failed), command === "revert" ? [] : broken);
  });
}

/** Mounts the topology, or the part of it that the stack's scope names. */
export async function mount(
  stack: Stack,
  situation: Situation,
  command: Job["command"] = "up",
): Promise<PhaseOutcome[]> {
  const { only, skip = [] } = stack.scope ?? {};
  // With its machines gone, a bench that has lost its state too has nothing left to lose.
  if (situation.vanished && hasLostState(stack)) await clearBench(stack, undefined);
  if (!hasState(stack)) generatePassphrase(stack);
  const engine = await resumeEngine(stack);
  if (situation.vanished) await clearBench(stack, engine);
  const sequence = sequenceOf(stack.topology);
  const hasObjects = readState(stack).resources?.some(({ type }) => type.startsWith("kubernetes:")) ?? false;
  const up = (flags: readonly string[]): EngineCall => ({ verb: "up", flags });
  // A refresh comes before any step, and needs the API: the cluster, or the way to it, is fixed first.
  const revives = hasObjects && !situation.refreshable && !only;
  const refresh = situation.refreshable ? await refreshFlags(stack) : revives ? ["--refresh"] : [];
  // The provider would ask an API that is just coming back about the objects that are left out.
  const confined = only && hasObjects && !situation.refreshable ? targeting(only) : [];
  const outcomes = await follow(stack, engine, {
    command,
    shown: only ?? sequence.filter((name) => !skip.includes(name)),
    calls: [...(revives ? [{ ...up(targeting(REVIVED)), prepares: REVIVED }] : []), up([...refresh, ...confined])],
    printsPlan: !situation.isPlanShown,
  });
  const { resources = [] } = readState(stack);
  if (withoutReleasedCrds(resources).length < resources.length)
    await engine.editState((state) => ({ ...state, resources: withoutReleasedCrds(state.resources ?? []) }));
  if (!only && skip.length === 0) await setRestoreStage(stack, undefined);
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
