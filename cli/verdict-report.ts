import colors from "picocolors";
import type { Verdict } from "../model/phase/checks";
import type { Invocation } from "./command";

const PAINT = { ok: colors.green, fail: colors.red, skip: colors.yellow };
const WIDEST_ID = 44;

function render(checks: readonly Verdict[]): string {
  const width = Math.min(WIDEST_ID, Math.max(...checks.map(({ id }) => id.length)));
  const lines = checks.map(({ id, status, detail }) => {
    // Details quote nodes and pods, whose text must not drive the terminal.
    const text = detail.replace(/[^\P{Cc}\n]/gu, " ").replace(/\n|(?<=\.) (?=Remedy: )/g, "\n      ");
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
