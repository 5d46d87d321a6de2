import type { Verdict } from "../model/phase/checks";
import type { Invocation } from "./command";
import { verifiedObserver } from "../adapters/verdicts/audit/verified-observer";
import type { Observer } from "../adapters/verdicts/checks/observer";
import { colors } from "./colors";
import { printable } from "./text";
import { readRecord } from "../adapters/stack/identity-record";
import { ensureTools } from "../adapters/toolchain";

const PAINT = { ok: colors.green, fail: colors.red, skip: colors.yellow };
const WIDEST_ID = 44;

function render(checks: readonly Verdict[]): string {
  const width = Math.min(WIDEST_ID, Math.max(...checks.map(({ id }) => id.length)));
  const lines = checks.map(({ id, status, detail }) => {
    const text = printable(detail).replace(/\n|(?<=\.) (?=Remedy: )/g, "\n      ");
    return `${PAINT[status](status.padEnd(4))}  ${id.padEnd(width)}  ${text}`;
  });
  const count = (wanted: Verdict["status"]): number => checks.filter(({ status }) => status === wanted).length;
  const doubt = count("skip") > 0 ? colors.yellow(" What is skipped is unconfirmed, and is not a pass.") : "";
  return [...lines, "", `${count("ok")} ok, ${count("fail")} failed, ${count("skip")} skipped.${doubt}`].join("\n");
}

/** Prints verdicts, and returns the exit code: 0 only if every one is `ok`. */
export function reportVerdicts({ report }: Invocation, checks: readonly Verdict[]): number {
  report({ checks }, () => render(checks));
  return checks.every(({ status }) => status === "ok") ? 0 : 1;
}

const REFUSED = 2;

/** Verifies the stack's identity, then reports what `audit` finds on whatever was confirmed. */
export async function runAudit(
  invocation: Invocation,
  audit: (observer: Observer) => Promise<Verdict[]>,
): Promise<number> {
  const stack = await invocation.stack();
  if (readRecord(stack)?.fingerprint) await ensureTools(["kubectl"], { root: stack.root, progress: console.error });
  const { identity, observer, refused } = await verifiedObserver(stack);
  const exitCode = reportVerdicts(invocation, [...identity, ...(await audit(observer))]);
  return refused ? REFUSED : exitCode;
}
