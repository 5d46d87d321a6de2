import { provedLook } from "../adapters/verdicts/audit/proved-look";
import type { Observer } from "../adapters/verdicts/checks/observer";
import { readRecord } from "../adapters/stack/identity-record";
import type { Verdict } from "../model/phase/checks";
import { ensureTools } from "../adapters/toolchain";
import type { Invocation } from "./command";
import { reportVerdicts } from "./verdict-report";

const REFUSED = 2;

/** Proves the stack's identity, then reports what `audit` finds on whatever was confirmed. */
export async function runAudit(
  invocation: Invocation,
  audit: (observer: Observer) => Promise<Verdict[]>,
): Promise<number> {
  const stack = await invocation.stack();
  if (readRecord(stack)?.fingerprint) await ensureTools(["kubectl"], { root: stack.root, progress: console.error });
  const { identity, observer, refused } = await provedLook(stack);
  const exitCode = reportVerdicts(invocation, [...identity, ...(await audit(observer))]);
  return refused ? REFUSED : exitCode;
}
