import { refuseLostState } from "../../adapters/engine/lost-state";
import { readState } from "../../adapters/engine/state";
import { clusterIsVerified, verifyIdentity } from "../../adapters/kube/guard";
import type { Stack } from "../../adapters/stack";
import { refuseHeld } from "../../adapters/stack/holds";
import { refuseStateWithoutRecord } from "../../components/base/preflight";
import { recordedPhases } from "../../model/engine/state";
import { NestorError, Refusal, UsageError } from "../../model/common/errors";
import { dependentsOf } from "../../model/topology/graph";
import { phaseNames } from "../../model/phase/registry";
import { suggest } from "../../model/common/suggestion";
import { clusterOf } from "../../adapters/kube/credentials";
import { usersClaims } from "../../adapters/kube/perimeter";
import { plansOf } from "../../components/catalogue";

/** The phases to take off, in order, ending with `phase`. Empty if it is not mounted. */
export function phasesToRemove(stack: Stack, phase: string, cascade: boolean): string[] {
  const recorded = recordedPhases(readState(stack).resources ?? []);
  const known = [...new Set([...phaseNames(), ...recorded.map(({ name }) => name)])];
  if (!known.includes(phase)) {
    throw new UsageError(`There is no phase called ${phase}. ${suggest(phase, known)}`);
  }
  refuseStateWithoutRecord(stack, recorded);
  refuseLostState(stack);
  if (!recorded.some(({ name }) => name === phase)) return [];
  const downstream = dependentsOf(phase, Object.fromEntries(recorded.map(({ name, needs }) => [name, needs])));
  const dependents = recorded
    .map(({ name }) => name)
    .filter((name) => downstream.includes(name))
    .reverse();
  if (dependents.length && !cascade) {
    throw new Refusal(`${phase} is needed by ${dependents.join(", ")}. Roll those back first, or add --cascade.`);
  }
  refuseHeld(stack, [...dependents, phase]);
  return [...dependents, phase];
}

/** A rollback that can't see the cluster would fail halfway. */
export async function requireLiveCluster(stack: Stack, phases: readonly string[]): Promise<void> {
  const check = await verifyIdentity(stack);
  if (clusterIsVerified(check) || phases.every((name) => ["machines", "bootstrap"].includes(name))) return;
  const reason = check.find(({ status }) => status === "skip")?.detail ?? "there is no cluster";
  throw new NestorError(
    `Nothing was removed: ${reason}\n\`nestor up\` brings it back, and \`nestor destroy\` needs no API.`,
  );
}

/** The users' own claims that would go with these phases. None can be listed where the cluster does not answer. */
export async function claimsLostWith(stack: Stack, phases: readonly string[]): Promise<string[]> {
  const plans = [...plansOf(stack.topology)].filter(([phase]) => phases.includes(phase));
  const owners = plans.filter(([, { perimeter }]) => perimeter.storageClasses?.length);
  const doomed = plans.flatMap(([, { perimeter }]) => perimeter.namespaces ?? []);
  if (owners.length === 0 || !clusterIsVerified(await verifyIdentity(stack))) return [];
  const kubectl = await clusterOf(stack);
  return (
    await Promise.all(owners.map(([phase, { perimeter }]) => usersClaims(kubectl, phase, perimeter, doomed)))
  ).flat();
}
