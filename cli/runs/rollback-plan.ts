import { refuseLostState } from "../../adapters/engine/lost-state";
import { readState } from "../../adapters/engine/state";
import { clusterIsProved, proveIdentity } from "../../adapters/kube/guard";
import type { Stack } from "../../adapters/stack";
import { refuseStateWithoutRecord } from "../../components/base/admission";
import { recordedPhases } from "../../model/engine/state";
import { NestorError, Refusal, UsageError } from "../../model/common/errors";
import { dependentsOf } from "../../model/topology/graph";
import { phaseNames } from "../../model/phase/registry";
import { suggest } from "../../model/common/suggestion";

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
  return [...dependents, phase];
}

/** A rollback that can't see the cluster would fail halfway. */
export async function requireLiveCluster(stack: Stack, phases: readonly string[]): Promise<void> {
  const proof = await proveIdentity(stack);
  if (clusterIsProved(proof) || phases.every((name) => ["machines", "bootstrap"].includes(name))) return;
  const reason = proof.find(({ status }) => status === "skip")?.detail ?? "there is no cluster";
  throw new NestorError(
    `Nothing was removed: ${reason}\n\`nestor up\` brings it back, and \`nestor destroy\` needs no API.`,
  );
}
