import type { Check, Gate, Verdict } from "../../../model/phase/checks";
import { NestorError, Refusal, REFUSAL_PREFIX } from "../../../model/common/errors";
import { checkId } from "../../../model/verdicts/health/check-names";
import { skipped } from "../../../model/verdicts/health/live";
import { namesOf } from "../../../model/cluster/hosts";
import { controlNodes } from "../../../model/topology/nodes";
import { CLUSTER_PROOF, unreachableIn, type Unconfirmed } from "../../kube/guard";
import { readRecord } from "../../stack/identity-record";
import type { Stack } from "../../stack";
import { loadLibrary } from "../../kube/connection";
import { clusterOf } from "../../kube/credentials";
import { diagnose } from "./diagnosis";
import { observe } from "./observe";
import { Observer } from "./observer";
import { observeApiServer } from "./on-hosts";
import { Watches } from "./watches";

export const LOOK_SECONDS = 8;
/** A gate runs while the machine is at its busiest, and has time. */
const GATE_LOOK_SECONDS = 20;
/** For checks that no watch covers. Keeps short waits prompt and long ones cheap. */
const PACE = { pauseMs: 500, growth: 1.05, longestPauseMs: 4000 };
/** A watch can go quiet without ending. */
const RESYNC_MS = 15_000;

export function judgeWith(observer: Observer, checks: readonly Check[]): Promise<Verdict[]> {
  const verdicts = checks.map(async (check) => ({
    id: checkId(check),
    ...(await observer.inTime(observe(observer, check)).catch(skipped)),
  }));
  return Promise.all(verdicts);
}

/** One verdict for each check, in order. Read-only. What can't be read or proved is `skip`: it never throws. */
export async function judge(
  stack: Stack,
  checks: readonly Check[],
  unconfirmed: Unconfirmed = {},
  seconds: number = LOOK_SECONDS,
): Promise<Verdict[]> {
  await loadLibrary();
  return judgeWith(new Observer(stack, seconds, unconfirmed), checks);
}

/**
 * For an API that failed the identity proof: what shows that it is down, as a repair could fix. A refused connection
 * does, and so do credentials that no longer work. After a timeout, only a control node's own word does.
 */
export async function whyApiIsDown(stack: Stack, proof: readonly Verdict[]): Promise<string[]> {
  const api = proof.find(({ id }) => id === CLUSTER_PROOF);
  const unconfirmed = unreachableIn(proof);
  const bound = namesOf(controlNodes(stack.topology)).filter((name) => readRecord(stack)?.hosts[name]);
  const reachable = bound.filter((name) => !unconfirmed.hosts?.[name]);
  // This machine may be the one that is cut off.
  if (bound.length > 0 && reachable.length === 0) return [];
  if (api && !api.timedOut) return [api.detail];
  const observer = new Observer(stack, GATE_LOOK_SECONDS, unconfirmed);
  const findings = await Promise.all(reachable.map((node) => observeApiServer(observer, node).catch(skipped)));
  return findings.filter(({ status }) => status === "fail").map(({ detail }) => detail);
}

async function timedOut(stack: Stack, gate: Gate, verdicts: readonly Verdict[]): Promise<NestorError> {
  const failing = gate.checks.filter((_, index) => verdicts[index]?.status === "fail" || verdicts[index]?.timedOut);
  const lines = [
    ...new Set(verdicts.filter(({ status }) => status !== "ok").map(({ detail }) => detail)),
    ...(await diagnose(new Observer(stack, GATE_LOOK_SECONDS), failing)),
  ];
  return new NestorError([`The gate did not hold within ${gate.timeoutSeconds} s. Last seen:`, ...lines].join("\n  "));
}

/** Returns once all checks hold in the same look. `progress` hears what is awaited, each time that it changes. */
export async function awaitGate(stack: Stack, gate: Gate, progress: (text: string) => void = () => {}): Promise<void> {
  const deadline = Date.now() + gate.timeoutSeconds * 1000;
  const watches = new Watches(() => clusterOf(stack));
  let [said, pending, pauseMs] = ["", gate.checks, PACE.pauseMs];
  try {
    for (;;) {
      const isLast = Date.now() >= deadline;
      const checks = isLast ? gate.checks : pending;
      const verdicts = await judgeWith(new Observer(stack, GATE_LOOK_SECONDS), checks);
      pending = checks.filter((_, index) => verdicts[index]?.status !== "ok");
      const [awaited, ...others] = verdicts.filter(({ status }) => status !== "ok");
      if (!awaited && checks.length === gate.checks.length) return;
      if (!awaited) {
        pending = gate.checks;
        continue;
      }
      // Waiting does not fix a mistaken identity.
      const refused = verdicts.find(({ detail }) => detail.startsWith(REFUSAL_PREFIX));
      if (refused) throw new Refusal(refused.detail.slice(REFUSAL_PREFIX.length));
      const text = `waiting: ${awaited.detail}${others.length > 0 ? ` (and ${others.length} more)` : ""}`;
      if (text !== said) progress((said = text));
      if (isLast) throw await timedOut(stack, gate, verdicts);
      watches.follow(pending);
      // While a watched object holds the gate back, there is no point in asking the nodes again and again.
      const isWatched = checks.some((check, index) => verdicts[index]?.status === "fail" && watches.covers(check));
      await watches.nextChange(Math.min(isWatched ? RESYNC_MS : pauseMs, deadline - Date.now()));
      if (!isWatched) pauseMs = Math.min(pauseMs * PACE.growth, PACE.longestPauseMs);
    }
  } finally {
    watches.follow([]);
  }
}
