// Compares the versions that run with those that the phases declare, and lets in the upgrades that were asked for.
import { Repository } from "../../adapters/backup/repository";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { readRecord } from "../../adapters/stack/identity-record";
import { readTakeOver } from "../../adapters/stack/take-over";
import { judge } from "../../adapters/verdicts/checks";
import { judgeAge } from "../../model/backup/catalogue";
import { Refusal, unlessUnreachable } from "../../model/common/errors";
import { storedObject } from "../../model/engine/object-changes";
import { isStoredObject, storedKey } from "../../model/engine/owners";
import type { VersionFacts } from "../../model/engine/scope";
import { recordedPhases, type StateResource } from "../../model/engine/state";
import { keyOf, PHASE_LABEL, refOf, type KubeObject } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { ownPhases, phaseNamed } from "../../model/phase/registry";
import {
  describeGap,
  isAhead,
  isSameVersion,
  objectionTo,
  versionsOf,
  type VersionGap,
} from "../../model/phase/upgrades";
import { isDisposable } from "../../model/topology/destruction";
import { minorNumber } from "../../model/topology/versions";
import { announce } from "./announce";
import { withPlan, type ResolvedPhase } from "./resolve";

const FRESH_HOURS = 24;

interface Comparison {
  readonly phase: string;
  /** Undefined if neither the cluster nor state can say what runs. */
  readonly gaps?: readonly VersionGap[];
  /** It has run whole: under nestor, or under the tool that it is taken over from. */
  readonly serves: boolean;
  readonly isTakenOver: boolean;
}

/** A mounted phase has at least the version in state, even while the object is gone or names a broken image. */
async function compare(
  stack: Stack,
  stored: readonly StateResource[],
  { name: phase, plan }: ResolvedPhase,
  clusterAnswers: () => Promise<boolean>,
): Promise<Comparison | undefined> {
  const programs = phaseNamed(phase)?.upgrades?.(stack.topology).programs ?? [];
  const recorded = recordedPhases(stored).find(({ name }) => name === phase);
  if (programs.length === 0 || !(recorded ?? readRecord(stack)?.fingerprint)) return undefined;
  const isHandedOver = !recorded?.ready && readTakeOver(stack).phases.includes(phase);
  const isTakenOver = isHandedOver || !recorded;
  const found = { phase, isTakenOver, serves: isTakenOver || (recorded.ready && !recorded.isRetired) };
  const readLive = async (): Promise<(KubeObject | undefined)[]> => {
    const client = await clusterOf(stack);
    const objects = await Promise.all(programs.map(({ object }) => client.get<KubeObject>(object)));
    // State may have lost a phase that still runs. An object that is not nestor's is refused later.
    return objects.map((object) =>
      recorded || isHandedOver || object?.metadata.labels?.[PHASE_LABEL] ? object : undefined,
    );
  };
  const live = (await clusterAnswers()) ? await readLive().catch(unlessUnreachable) : undefined;
  if (!live && (isHandedOver || stack.scope?.upgrade?.includes(phase))) return found;
  const gaps = programs.flatMap((program, at): VersionGap[] => {
    const key = keyOf(program.object);
    const declared = ownObjects(plan).find((object) => keyOf(refOf(object)) === key);
    const applied = stored.filter((it) => isStoredObject(it) && storedKey(it) === key).map(storedObject);
    const pinned = declared && program.versionOf(declared);
    const running = [live?.[at] ?? [], applied].flat().flatMap((object) => program.versionOf(object) ?? [])[0];
    const differs = running ? !isSameVersion(running, pinned ?? "") : live?.[at] !== undefined;
    return pinned && differs ? [{ program, running, pinned }] : [];
  });
  return gaps.length > 0 ? { ...found, gaps } : undefined;
}

/** Gives the phase the later versions that its programs follow. What is left of the comparison comes with it. */
function following(phase: ResolvedPhase, found?: Comparison): [ResolvedPhase, Comparison | undefined] {
  const followed = found?.gaps?.filter((gap) => gap.program.follow && isAhead(gap)) ?? [];
  if (!found || followed.length === 0) return [phase, found];
  const follow = (declared: KubeObject): KubeObject =>
    followed
      .filter(({ program }) => keyOf(program.object) === keyOf(refOf(declared)))
      .reduce((object, { program, running = "" }) => program.follow?.(object, running) ?? object, declared);
  const steps = phase.plan.steps.map((step) =>
    step.kind === "objects" ? { ...step, objects: step.objects.map(follow) } : step,
  );
  const gaps = found.gaps?.filter((gap) => !followed.includes(gap)) ?? [];
  return [{ ...phase, plan: { ...phase.plan, steps } }, gaps.length > 0 ? { ...found, gaps } : undefined];
}

/** The table of supported versions speaks for the pinned releases alone. */
function warnOfNewKubernetes(stack: Stack, { phase, gaps = [] }: Comparison): void {
  const [running, { kubernetesVersion }] = [readRecord(stack)?.kubernetesVersion, stack.topology];
  if (!running || gaps.length === 0 || minorNumber(running) >= minorNumber(kubernetesVersion)) return;
  const names = gaps.map(describeGap).join(", ");
  announce(phase, [
    `whether ${names} supports Kubernetes ${kubernetesVersion} is unconfirmed. Upgrade this phase first`,
  ]);
}

function wayOut({ name }: Stack, phase: string, gaps: readonly VersionGap[]): string {
  const [objection] = gaps.flatMap((gap) => objectionTo(gap) ?? []);
  return objection ?? `\`nestor preview -s ${name} --upgrade ${phase}\` shows the upgrade.`;
}

function reasonOf(stack: Stack, { phase, gaps }: Comparison): string {
  if (!gaps) return "kept as it is, until the cluster answers and says which versions run";
  return `kept as it is, with ${gaps.map(describeGap).join(", ")}. ${wayOut(stack, phase, gaps)}`;
}

async function backupFinding(stack: Stack): Promise<{ ok: boolean; detail: string }> {
  const { topology, name } = stack;
  if (!topology.backups) {
    const ok = isDisposable(topology) || topology.declinesBackups === true;
    const remedy = `Set \`backups.to\`, and run \`nestor backup create -s ${name}\`.`;
    return {
      ok,
      detail: ok ? "this stack takes no backups, so there is no way back" : `There is no backup. ${remedy}`,
    };
  }
  const { ok, detail } = judgeAge((await new Repository(stack).backups()).at(-1), FRESH_HOURS, Date.now());
  // With its age, a saved plan would be stale a minute later.
  if (ok) return { ok, detail: `the way back is a backup of the last ${FRESH_HOURS} h` };
  return { ok, detail: `It needs a fresh backup, and ${detail}. Run \`nestor backup create -s ${name}\`.` };
}

/** A phase that is retired or half mounted has nothing that could be healthy. */
async function healthProblems(stack: Stack, { phase, serves }: Comparison): Promise<string[]> {
  const checks = (serves && phaseNamed(phase)?.upgrades?.(stack.topology).healthy) || [];
  const unmet = (await judge(stack, checks)).filter(({ status }) => status !== "ok");
  return unmet.map(({ detail }) => `It must be healthy first: ${detail}. See \`nestor status -s ${stack.name}\`.`);
}

async function admit(stack: Stack, comparison: Comparison): Promise<void> {
  const { phase, gaps } = comparison;
  if (!gaps) throw new Refusal(`${phase} is ${reasonOf(stack, comparison)}. Nothing was changed.`);
  const refusal = (problems: readonly string[]): Refusal =>
    new Refusal(
      `${phase} is not upgraded from ${gaps.map(describeGap).join(", ")}. Nothing was changed.\n  ${problems.join("\n  ")}`,
    );
  const objections = gaps.flatMap((gap) => objectionTo(gap) ?? []);
  if (objections.length > 0) throw refusal(objections);
  const [unhealthy, backup] = await Promise.all([healthProblems(stack, comparison), backupFinding(stack)]);
  if (unhealthy.length > 0 || !backup.ok) throw refusal([...unhealthy, ...(backup.ok ? [] : [backup.detail])]);
  const lines = gaps.map(
    (gap) => `upgrade ${gap.program.name} ${versionsOf(gap).join(" → ")}: ${gap.program.restarts}`,
  );
  announce(phase, [...lines, `this can't be undone; ${backup.detail}`]);
}

/** The phase with the plan that it has for the version that runs, if it has one. A revert has chosen its own. */
async function atRunningVersion(
  stack: Stack,
  phase: ResolvedPhase,
  { gaps: [gap, ...others] = [] }: Comparison,
): Promise<ResolvedPhase | undefined> {
  if (!gap?.running || others.length > 0 || stack.scope?.revertTo) return undefined;
  // Our plan would take away what a project's own has added to the phase.
  if (ownPhases().some(({ name, upgrades }) => name === phase.name && !upgrades)) return undefined;
  const plan = phaseNamed(phase.name)?.upgrades?.(stack.topology).planAt?.(gap.running);
  if (plan) announce(phase.name, [`it stays at ${describeGap(gap)}. ${wayOut(stack, phase.name, [gap])}`]);
  return plan && withPlan(stack, phase, plan);
}

export interface Versioned {
  readonly phases: readonly ResolvedPhase[];
  /** Those that the run must leave as they are. */
  readonly kept: ReadonlyMap<string, VersionFacts>;
}

/** No version changes but those that were asked for. It refuses an upgrade that is not safe. */
export async function keepingVersions(
  stack: Stack,
  stored: readonly StateResource[],
  declared: readonly ResolvedPhase[],
  clusterAnswers: () => Promise<boolean>,
): Promise<Versioned> {
  const [phases, kept] = [[] as ResolvedPhase[], new Map<string, VersionFacts>()];
  const comparisons = await Promise.all(declared.map((phase) => compare(stack, stored, phase, clusterAnswers)));
  for (const [phase, found] of declared.map((one, at) => following(one, comparisons[at]))) {
    const isAsked = stack.scope?.upgrade?.includes(phase.name);
    if (found && isAsked) await admit(stack, found);
    else if (found) warnOfNewKubernetes(stack, found);
    const applied = found && !isAsked ? await atRunningVersion(stack, phase, found) : phase;
    if (found && !applied) kept.set(phase.name, { reason: reasonOf(stack, found), isTakenOver: found.isTakenOver });
    phases.push(applied ?? phase);
  }
  return { phases, kept };
}
