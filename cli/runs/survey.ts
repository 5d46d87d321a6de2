import { hasState, readState } from "../../adapters/engine/state";
import { clusterOf, providerKubeconfig } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { mayHaveDrifted, recordedObjects } from "../../model/engine/drift";
import { PHASE_LABEL, resourceOf } from "../../model/phase/kube-object";
import { refuseMountedNamesake } from "../../adapters/hosts/namesake";
import { Engine } from "../../adapters/engine/engine";
import { failureOf } from "../../adapters/engine/failure";
import { refuseLostState } from "../../adapters/engine/lost-state";
import { providerRouteIsStale } from "../../adapters/engine/provider-files";
import { PROJECT } from "../../adapters/stack/backend";
import { clusterIsVerified, verifyIdentity } from "../../adapters/kube/guard";
import { readRecord } from "../../adapters/stack/identity-record";
import { remainingLeftovers } from "../../adapters/kube/legacy-exposure";
import { benchHasVanished } from "../../adapters/cluster/bench";
import type { Verdict } from "../../model/phase/checks";
import type { Leftover } from "../../model/hosts/identity";
import { pendingPhases, planOf, type PlannedPhase } from "../../model/engine/run";
import { sequenceOf } from "../../model/phase/sequence";

/** A refresh reads each object through the engine, which is nearly half of a quiet run. One listing tells if it must. */
export async function refreshFlags(stack: Stack): Promise<string[]> {
  const recorded = recordedObjects(readState(stack).resources ?? []);
  if (recorded.length === 0) return [];
  const hasDrifted = async (): Promise<boolean> => {
    const kinds = [...new Set(recorded.map(({ inputs }) => resourceOf(inputs)))];
    const client = await clusterOf(stack);
    return mayHaveDrifted(recorded, await client.list(kinds, { selector: PHASE_LABEL }));
  };
  // The engine has its own words for a cluster that can't be read.
  return (await hasDrifted().catch(() => true)) ? ["--refresh"] : [];
}

/** What `up` must know before it starts the engine. */
export interface Situation {
  readonly identity: readonly Verdict[];
  readonly clusterAnswers: boolean;
  /** It also answers to the credentials in state, which a refresh uses. */
  readonly refreshable: boolean;
  /** Every machine of the bench is gone, so what state remembers is gone with them. */
  readonly vanished: boolean;
  /** What `stack adopt` listed of univ-lehavre/cluster's Gateways and pools, and is still there. */
  readonly leftovers: readonly Leftover[];
  /** Otherwise the run prints the plan as it goes. */
  readonly isPlanShown?: boolean;
}

export interface StackPlan extends Situation {
  readonly phases: readonly PlannedPhase[];
  readonly warnings: readonly string[];
}

const STALE_ROUTE = "the way to the API has changed since the last `up`, so objects edited by hand are unconfirmed";

export async function situationOf(stack: Stack): Promise<Situation> {
  const identity = await verifyIdentity(stack);
  const clusterAnswers = clusterIsVerified(identity);
  const vanished = !clusterAnswers && (await benchHasVanished(stack));
  if (!vanished) refuseLostState(stack);
  const listed = (clusterAnswers && !stack.scope?.only && readRecord(stack)?.leftovers) || [];
  return {
    identity,
    clusterAnswers,
    refreshable: clusterAnswers && !providerRouteIsStale(stack, await providerKubeconfig(stack)),
    vanished,
    leftovers: listed.length > 0 ? await remainingLeftovers(await clusterOf(stack), listed) : [],
  };
}

/** Runs the program as a preview. `up` runs the same program, so the two cannot disagree. */
export async function planFor(stack: Stack, situation: Situation): Promise<StackPlan> {
  const fromNothing = situation.vanished || !hasState(stack);
  // A target that is unreachable is then waited for once.
  const verified = ["--config", `${PROJECT}:previewIdentity=${JSON.stringify(situation.identity)}`];
  const flags = situation.refreshable && !fromNothing ? [...verified, ...(await refreshFlags(stack))] : verified;
  await refuseMountedNamesake(stack);
  const run = await Engine.preview(stack, flags, fromNothing);
  if (!run.succeeded) throw failureOf(stack, run);
  const warnings = run.notes.filter(({ urn, severity }) => severity === "warning" && !urn?.includes(":phase:"));
  return {
    ...situation,
    phases: planOf(run.steps, run.notes, sequenceOf(stack.topology), run.events),
    warnings: [
      ...(situation.vanished ? ["every machine is gone, so the bench will be mounted anew"] : []),
      ...(situation.clusterAnswers && !situation.refreshable ? [STALE_ROUTE] : []),
      ...new Set(warnings.map(({ message }) => message)),
    ],
  };
}

export function hasWork({ phases, leftovers }: StackPlan): boolean {
  return pendingPhases(phases).length + leftovers.length > 0;
}
