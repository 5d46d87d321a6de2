import { clusterOf, providerKubeconfig } from "../../adapters/kube/credentials";
import { pendingSchedule } from "../../adapters/backup/schedule";
import { Engine } from "../../adapters/engine/engine";
import { failureOf } from "../../adapters/engine/failure";
import { refuseLostState } from "../../adapters/engine/lost-state";
import { providerRouteIsStale } from "../../adapters/engine/provider-route";
import { hasState } from "../../adapters/engine/state";
import { PROJECT } from "../../adapters/stack/backend";
import { clusterIsProved, proveIdentity } from "../../adapters/kube/guard";
import { readRecord } from "../../adapters/stack/identity-record";
import { remainingLeftovers } from "../../adapters/kube/legacy-exposure";
import { benchHasVanished } from "../../adapters/cluster/bench";
import type { Stack } from "../../adapters/stack";
import type { Verdict } from "../../model/phase/checks";
import type { Leftover } from "../../model/hosts/identity";
import { pendingPhases, planOf, type PlannedPhase } from "../../model/engine/run";
import { sequenceOf } from "../../model/phase/sequence";
import { refreshFlags } from "./refresh";

/** What `up` must know before it starts the engine. */
export interface Situation {
  readonly proof: readonly Verdict[];
  readonly clusterAnswers: boolean;
  /** It also answers to the credentials in state, which a refresh uses. */
  readonly refreshable: boolean;
  /** Every machine of the bench is gone, so what state remembers is gone with them. */
  readonly vanished: boolean;
  /** What `stack adopt` listed of the original's Gateways and address pools, and is still there. */
  readonly leftovers: readonly Leftover[];
}

export interface StackPlan extends Situation {
  readonly phases: readonly PlannedPhase[];
  /** What is to be done about the schedule of backups. */
  readonly schedule?: string;
  readonly warnings: readonly string[];
}

const STALE_ROUTE = "the way to the API has changed since the last `up`, so objects edited by hand are unconfirmed";

export async function situationOf(stack: Stack): Promise<Situation> {
  const proof = await proveIdentity(stack);
  const clusterAnswers = clusterIsProved(proof);
  const vanished = !clusterAnswers && (await benchHasVanished(stack));
  if (!vanished) refuseLostState(stack);
  const listed = (clusterAnswers && readRecord(stack)?.leftovers) || [];
  return {
    proof,
    clusterAnswers,
    refreshable: clusterAnswers && !providerRouteIsStale(stack, await providerKubeconfig(stack)),
    vanished,
    leftovers: listed.length > 0 ? await remainingLeftovers(await clusterOf(stack), listed) : [],
  };
}

/** Runs the program as a preview. `up` runs the same program, so the two cannot disagree. */
export async function planFor(stack: Stack, situation: Situation): Promise<StackPlan> {
  const fromNothing = situation.vanished || !hasState(stack);
  // A target that is silent is then waited for once.
  const proved = ["--config", `${PROJECT}:previewProof=${JSON.stringify(situation.proof)}`];
  const flags = situation.refreshable && !fromNothing ? [...proved, ...(await refreshFlags(stack))] : proved;
  const run = await Engine.preview(stack, flags, fromNothing);
  if (!run.succeeded) throw failureOf(stack, run);
  const warnings = run.notes.filter(({ urn, severity }) => severity === "warning" && !urn?.includes(":phase:"));
  return {
    ...situation,
    phases: planOf(run.steps, run.notes, sequenceOf(stack.topology), run.events),
    schedule: pendingSchedule(stack),
    warnings: [
      ...(situation.vanished ? ["every machine is gone, so the bench will be mounted anew"] : []),
      ...(situation.clusterAnswers && !situation.refreshable ? [STALE_ROUTE] : []),
      ...new Set(warnings.map(({ message }) => message)),
    ],
  };
}

export function hasWork({ phases, leftovers, schedule }: StackPlan): boolean {
  return pendingPhases(phases).length + leftovers.length > 0 || schedule !== undefined;
}
