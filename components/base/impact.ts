// What a run will refuse and disturb, found before its first resource. A preview and an `up` run the same code.
import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { clusterImpact } from "../../adapters/cluster/impact";
import { clusterOf } from "../../adapters/kube/credentials";
import { Survey } from "../../adapters/kube/perimeter/survey";
import { describeTakeOver } from "../../adapters/kube/take-over";
import { readRecord } from "../../adapters/stack/identity-record";
import { readTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { describeVolume } from "../../model/cluster/impact";
import { fitted } from "../../model/cluster/take-over";
import { unlessUnreachable, Unreachable } from "../../model/common/errors";
import { hasUnfinishedChange, revertedFrom } from "../../model/engine/declarations";
import { unconfirmedWarning } from "../../model/engine/run";
import { awaitsSchema } from "../../model/upstream/new-schemas";
import { ENTRY, READY_MARKER } from "../../model/engine/runner-call";
import {
  commandEnvironment,
  kindOfType,
  nameOfUrn,
  recordedPhases,
  undeclaredObjects,
  type StateResource,
} from "../../model/engine/state";
import { footprintToClaim } from "../../model/engine/object-changes";
import type { PhaseFootprint } from "../../model/phase/perimeter";
import { ownObjects } from "../../model/phase/plan-contents";
import { planDigest } from "../../model/phase/releases";
import { deleteHooks, pendingHooks } from "../addons/releases";
import { closedAtOnce } from "../bricks/network-policy";
import { converge } from "../phases/bootstrap/tasks";
import { refuseForeignObjects } from "../runner/lifecycle";
import { taskNamed } from "../runner/lookup";
import { announce, announceDiff } from "./announce";
import { obstaclesTo, refusePublicPorts } from "./preflight";
import type { ResolvedPhase } from "./resolve";

/** How many phases are probed at the same time. */
export const PHASES_AT_ONCE = 4;

export function warnUnconfirmed(phase: string, reason: string, component?: pulumi.Resource): void {
  void pulumi.log.warn(unconfirmedWarning(phase, reason), component);
}

/** With the live values that `stack adopt` found could not change. */
export function fittedPhases(stack: Stack, phases: readonly ResolvedPhase[]): ResolvedPhase[] {
  const takeOver = readTakeOver(stack);
  return phases.map((phase) => {
    if (!takeOver.phases.includes(phase.name)) return phase;
    const steps = phase.plan.steps.map((step) =>
      step.kind === "objects" ? { ...step, objects: step.objects.map((object) => fitted(object, takeOver)) } : step,
    );
    return { ...phase, plan: { ...phase.plan, steps: closedAtOnce(steps) } };
  });
}

export function hasChanged(stored: readonly StateResource[], { name, plan }: ResolvedPhase): boolean {
  return commandEnvironment(stored, name, READY_MARKER)?.NESTOR_DIGEST !== planDigest(plan);
}

/** By its task, since a project may put a phase of its own in the place of ours. */
function runsTask({ plan }: ResolvedPhase, task: { readonly name: string }): boolean {
  return plan.steps.some((step) => step.kind === "tasks" && step.tasks.some(({ run }) => run === task.name));
}

export async function planNodeImpact(stack: Stack, phase: ResolvedPhase, clusterAnswers: boolean): Promise<void> {
  const [{ name }, record] = [phase, readRecord(stack)];
  if (runsTask(phase, converge) && Object.keys(record?.hosts ?? {}).length > 0)
    announce(name, await clusterImpact(stack, clusterAnswers, (entry) => announceDiff(name, entry)));
  const tasks = clusterAnswers ? phase.plan.steps.flatMap((step) => (step.kind === "tasks" ? step.tasks : [])) : [];
  for (const { run, input } of tasks)
    announce(
      name,
      (await taskNamed(run, name).foresee?.({ stack, phase: name, input }).catch(unlessUnreachable)) ?? [],
    );
}

async function lostVolumes(stack: Stack, stored: readonly StateResource[], name: string): Promise<string[]> {
  const { perimeter } = JSON.parse(commandEnvironment(stored, name, ENTRY)?.NESTOR_INPUT ?? "{}") as PhaseFootprint;
  const volumes = await new Survey(await clusterOf(stack), name, perimeter ?? {}).volumes({ ofNamespaces: true });
  return volumes.map((volume) => `${describeVolume(volume)} is deleted, with its data`);
}

function isBeingTakenOver(stack: Stack, stored: readonly StateResource[], phase: string): boolean {
  return readTakeOver(stack).phases.includes(phase) && !commandEnvironment(stored, phase, READY_MARKER);
}

async function effectsOf(
  stack: Stack,
  stored: readonly StateResource[],
  phase: ResolvedPhase,
  all: readonly ResolvedPhase[],
): Promise<string[]> {
  const [objects, takeOver] = [ownObjects(phase.plan), readTakeOver(stack)];
  const dropped = undeclaredObjects(obstaclesTo(phase).length > 0 ? [] : stored, phase.name, objects)
    .filter(({ type, retainOnDelete }) => kindOfType(type) === "PersistentVolumeClaim" && !retainOnDelete)
    .map(({ urn }) => `the claim ${nameOfUrn(urn)} is deleted, with its data`);
  if (!isBeingTakenOver(stack, stored, phase.name)) return dropped;
  const namespaces = phase.plan.perimeter.namespaces ?? [];
  const ofAllPhases = all.flatMap(({ plan }) => ownObjects(plan));
  const scope = { objects, namespaces, ofAllPhases, awaitsSchema: awaitsSchema(stored, ofAllPhases) };
  return [...dropped, ...(await describeTakeOver(await clusterOf(stack), scope, takeOver))];
}

/** `declared` are the phases before they are fitted. Only what has changed is looked at, so a quiet run stays quick. */
export async function planImpact(
  stack: Stack,
  stored: readonly StateResource[],
  declared: readonly ResolvedPhase[],
  clusterAnswers: boolean,
): Promise<void> {
  const phases = fittedPhases(stack, declared);
  const changed = declared.filter(
    ({ name }, at) => hasChanged(stored, phases[at] as ResolvedPhase) || hasUnfinishedChange(stored, name),
  );
  for (const { name, plan } of changed) {
    // A revert runs both stages, even one that the failed change never came to.
    const done = revertedFrom(stored, name, stack.scope) ? [] : stored;
    for (const hook of pendingHooks(stack, done, plan)) announceDiff(name, hook);
  }
  if (changed.length > 0) await refusePublicPorts(stack, phases, clusterAnswers, (text) => void pulumi.log.warn(text));
  for (const phase of changed) await planNodeImpact(stack, phase, clusterAnswers);
  if (!clusterAnswers) return;
  const inTurn = pLimit(PHASES_AT_ONCE);
  let outage: Unreachable | undefined;
  // Outside the phase's namespaces, its `entry` makes this check again before it changes anything.
  const checks = changed.map(({ name, plan }) =>
    inTurn(async () => {
      try {
        if (outage) throw outage;
        // All that its namespaces hold has been handed over to a phase that is being taken over.
        const wanted = footprintToClaim(isBeingTakenOver(stack, stored, name) ? [] : stored, name, plan);
        await refuseForeignObjects(stack, name, wanted);
      } catch (error) {
        if (!(error instanceof Unreachable)) throw error;
        outage = error;
        announce(name, [`whether it meets objects that nestor did not create is unconfirmed: ${error.message}`]);
      }
    }),
  );
  // In the order of the phases, so that the words don't depend on which answer came first.
  for (const check of await Promise.allSettled(checks)) if (check.status === "rejected") throw check.reason;
  for (const phase of changed) announce(phase.name, await effectsOf(stack, stored, phase, declared));
  for (const { name } of recordedPhases(stored)) {
    if (declared.some((phase) => phase.name === name)) continue;
    announce(name, await lostVolumes(stack, stored, name));
    for (const hook of await deleteHooks(stack, stored, name)) announceDiff(name, hook);
  }
}
