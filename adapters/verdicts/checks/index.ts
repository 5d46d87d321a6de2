import type { Check, Verdict } from "../../../model/phase/checks";
import { checkId } from "../../../model/verdicts/health/check-names";
import { skipped } from "../../../model/verdicts/health/live";
import { namesOf } from "../../../model/cluster/hosts";
import { controlNodes } from "../../../model/topology/nodes";
import { CLUSTER_CHECK, unreachableIn, type Unconfirmed } from "../../kube/guard";
import { readRecord } from "../../stack/identity-record";
import type { Stack } from "../../stack";
import { loadLibrary } from "../../kube/connection";
import { observe } from "./observe";
import { Observer } from "./observer";
import { observeApiServer } from "./on-hosts";
import type { Explained } from "./workloads";

export const LOOK_SECONDS = 8;
/** A gate runs while the machine is at its busiest, and has time. */
export const GATE_LOOK_SECONDS = 20;

export type Examined = Verdict & Explained;

export function examine(observer: Observer, checks: readonly Check[]): Promise<Examined[]> {
  const verdicts = checks.map(async (check) => ({
    id: checkId(check),
    ...(await observer.inTime(observe(observer, check)).catch(skipped)),
  }));
  return Promise.all(verdicts);
}

/** One verdict for each check, in order. Read-only. What can't be read or verified is `skip`: it never throws. */
export async function judge(
  stack: Stack,
  checks: readonly Check[],
  unconfirmed: Unconfirmed = {},
  seconds: number = LOOK_SECONDS,
): Promise<Verdict[]> {
  await loadLibrary();
  const verdicts = await examine(new Observer(stack, seconds, unconfirmed), checks);
  return verdicts.map(({ obstacle, ...verdict }) => verdict);
}

/**
 * For an API that failed the identity check: what shows that it is down, as a repair could fix. A refused connection
 * does, and so do credentials that no longer work. After a timeout, only a control node's own word does.
 */
export async function whyApiIsDown(stack: Stack, identity: readonly Verdict[]): Promise<string[]> {
  const api = identity.find(({ id }) => id === CLUSTER_CHECK);
  const unconfirmed = unreachableIn(identity);
  const bound = namesOf(controlNodes(stack.topology)).filter((name) => readRecord(stack)?.hosts[name]);
  const reachable = bound.filter((name) => !unconfirmed.hosts?.[name]);
  // This machine may be the one that is cut off.
  if (bound.length > 0 && reachable.length === 0) return [];
  if (api && !api.timedOut) return [api.detail];
  const observer = new Observer(stack, GATE_LOOK_SECONDS, unconfirmed);
  const findings = await Promise.all(reachable.map((node) => observeApiServer(observer, node).catch(skipped)));
  return findings.filter(({ status }) => status === "fail").map(({ detail }) => detail);
}
