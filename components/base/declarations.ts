// Records what a phase declares in its component's outputs, and reads that back for `revert`.
import { gunzipSync, gzipSync } from "node:zlib";
import * as pulumi from "@pulumi/pulumi";
import { revealedResources } from "../../adapters/engine/mounted-texts";
import { tell } from "../../adapters/engine/run-folder";
import { targetedPhases } from "../../adapters/engine/running-engine";
import type { Stack } from "../../adapters/stack";
import { decrypt, encrypt } from "../../adapters/system/encrypted-text";
import { recordedForm, revertedPlan } from "../../model/cluster/revert";
import { NestorError } from "../../model/common/errors";
import {
  declarationsOf,
  FILE_DIFFERS,
  heldDeclarations,
  isRevertible,
  withDeclaration,
  type Declaration,
} from "../../model/engine/declarations";
import { objectChanges } from "../../model/engine/object-changes";
import { isPhaseCommand, type StateResource } from "../../model/engine/state";
import type { PhasePlan } from "../../model/phase";
import { withRotations } from "../../model/phase/passwords";
import { ownObjects } from "../../model/phase/plan-contents";
import { planDigest } from "../../model/phase/releases";
import { withDrawsOf } from "../addons/releases";
import { checkCalls } from "../runner/lookup";
import { fittedPhases } from "./impact";
import type { PhaseSite } from "./phase";
import type { ResolvedPhase } from "./resolve";
import { deriveSecret } from "../../model/phase/placeholders";
import { SEED } from "../../model/engine/runner-call";

/** Not one of Pulumi's secrets: a run could not copy those from state without the passphrase. */
const keyOf = (seed: string): Buffer => Buffer.from(deriveSecret(seed, "nestor/declarations"));

function isTargeted(phase: string): boolean {
  const targeted = targetedPhases();
  return targeted.length === 0 || targeted.includes(phase);
}

/** A change is recorded before it is applied, so that no kill can come between a gate and its record. */
export function recordOf({ name, plan }: ResolvedPhase, digest: string, site: PhaseSite): pulumi.Inputs {
  const earlier = declarationsOf(site.stored, name);
  if (pulumi.runtime.isDryRun() || !isRevertible(name) || earlier[0]?.digest === digest || !isTargeted(name))
    return earlier.length > 0 ? { declarations: earlier } : {};
  const declarations = site.seed().apply((seed) => {
    const packed = gzipSync(JSON.stringify(recordedForm(plan))).toString("base64");
    const next = { format: 1, digest, date: new Date().toISOString(), plan: encrypt(packed, keyOf(seed)) } as const;
    return withDeclaration(heldDeclarations(site.stored, name), next, site.stack.scope?.revertTo);
  });
  return { declarations: pulumi.unsecret(declarations) };
}

/** The phases of the file, with the earlier plan of the one that is being reverted. */
export async function withRevert(
  stack: Stack,
  stored: readonly StateResource[],
  phases: readonly ResolvedPhase[],
): Promise<readonly ResolvedPhase[]> {
  const { only: [name = ""] = [], revertTo } = stack.scope ?? {};
  if (!revertTo) return phases;
  const seed = (await revealedResources(stack)).find(({ urn }) => isPhaseCommand(urn, SEED))?.outputs?.stdout ?? "";
  const planOf = (declaration: Declaration | undefined): PhasePlan => {
    const packed = declaration && decrypt(declaration.plan, keyOf(seed));
    const plan = packed && (JSON.parse(gunzipSync(Buffer.from(packed, "base64")).toString()) as PhasePlan);
    // A revert brings no password back: the run gives each plan the present ones.
    if (plan) return withRotations(stack.topology, name, plan, {});
    throw new NestorError(`State no longer holds what ${name} declared then. Put that back in the file instead.`);
  };
  const held = planOf(heldDeclarations(stored, name).find(({ digest }) => digest === revertTo));
  const applied = planOf(declarationsOf(stored, name)[0]);
  checkCalls(name, held);
  return phases.map((phase) => {
    if (phase.name !== name) return phase;
    const ofOthers = phases.flatMap((other) => (other === phase ? [] : ownObjects(other.plan)));
    const mounted = objectChanges(stored, name, ownObjects(applied)).map(({ before }) => before);
    const plan = withDrawsOf(applied, revertedPlan(name, { held, applied, inFile: phase.plan, mounted, ofOthers }));
    if (fittedPhases(stack, [phase]).some((inFile) => planDigest(inFile.plan) !== planDigest(plan)))
      tell({ kind: "effect", phase: name, message: FILE_DIFFERS });
    return { ...phase, plan, missingSources: [] };
  });
}
