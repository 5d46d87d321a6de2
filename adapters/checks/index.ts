import { setTimeout as sleep } from "node:timers/promises";
import type { Check, Gate, Verdict } from "../../model/checks";
import { messageOf, NestorError, Refusal, REFUSAL_PREFIX } from "../../model/errors";
import { checkId } from "../../model/health/check-names";
import { skip } from "../../model/health/live";
import type { Stack } from "../stack";
import { diagnose } from "./diagnosis";
import { observe } from "./observe";
import { Observer } from "./observer";

export const LOOK_SECONDS = 8;
/** A gate runs while the machine is at its busiest, and has time. */
const GATE_LOOK_SECONDS = 20;
const PAUSE_MS = { least: 500, most: 4000 };

export function judgeWith(observer: Observer, checks: readonly Check[]): Promise<Verdict[]> {
  const verdicts = checks.map(async (check) => ({
    id: checkId(check),
    ...(await observer.inTime(observe(observer, check)).catch((error) => skip(messageOf(error)))),
  }));
  return Promise.all(verdicts);
}

/** One verdict for each check, in order. Read-only. What can't be read or proved is `skip`: it never throws. */
export function judge(stack: Stack, checks: readonly Check[]): Promise<Verdict[]> {
  return judgeWith(new Observer(stack, LOOK_SECONDS), checks);
}

async function timedOut(stack: Stack, gate: Gate, verdicts: readonly Verdict[]): Promise<NestorError> {
  const failing = gate.checks.filter((_, index) => verdicts[index]?.status === "fail");
  const lines = [
    ...new Set(verdicts.filter(({ status }) => status !== "ok").map(({ detail }) => detail)),
    ...(await diagnose(new Observer(stack, GATE_LOOK_SECONDS), failing)),
  ];
  return new NestorError([`The gate did not hold within ${gate.timeoutSeconds} s. Last seen:`, ...lines].join("\n  "));
}

/** Returns once all checks hold in the same look. `progress` hears what is awaited, each time that it changes. */
export async function awaitGate(stack: Stack, gate: Gate, progress: (text: string) => void = () => {}): Promise<void> {
  const start = Date.now();
  const deadline = start + gate.timeoutSeconds * 1000;
  for (let said = ""; ;) {
    const verdicts = await judgeWith(new Observer(stack, GATE_LOOK_SECONDS), gate.checks);
    const [awaited, ...others] = verdicts.filter(({ status }) => status !== "ok");
    if (!awaited) return;
    // Waiting mends no mistaken identity.
    const refused = verdicts.find(({ detail }) => detail.startsWith(REFUSAL_PREFIX));
    if (refused) throw new Refusal(refused.detail.slice(REFUSAL_PREFIX.length));
    if (Date.now() >= deadline) throw await timedOut(stack, gate, verdicts);
    const text = `waiting: ${awaited.detail}${others.length > 0 ? ` (and ${others.length} more)` : ""}`;
    if (text !== said) progress((said = text));
    // Pausing for a twentieth of the time waited so far keeps short waits prompt and long ones cheap.
    const pause = Math.min(Math.max((Date.now() - start) / 20, PAUSE_MS.least), PAUSE_MS.most);
    await sleep(Math.min(pause, Math.max(0, deadline - Date.now())));
  }
}
