import { requireRecord } from "../../adapters/stack/identity-record";
import { readStatus, type Status } from "../../adapters/verdicts/audit/status";
import { plansOf } from "../../components/catalogue";
import { describeEndOfLife } from "../../model/topology/support";
import type { Problem } from "../../model/verdicts/health/problems";
import type { CommandRunner } from "../command";
import { colors } from "../colors";
import { printable } from "../text";

const SHOWN = 10;
const PAINT = { fail: colors.red, skip: colors.yellow, warn: colors.yellow };
const WORDS = { fail: "failing", skip: "unconfirmed", warn: "to know" };

function describe({ status, detail, affects, remedy }: Problem): string {
  const lines = [
    detail,
    ...(affects ? [`Affects: ${affects.join(", ")}`] : []),
    ...(remedy ? [`Remedy: ${remedy}.`] : []),
  ];
  return `${PAINT[status](status)}  ${printable(lines.join("\n")).replaceAll("\n", "\n      ")}`;
}

function render(stack: string, { nodes, phases, problems, endOfLife }: Status): string {
  const counts = Object.entries(WORDS).flatMap(([wanted, word]) => {
    const { length } = problems.filter(({ status }) => status === wanted);
    return length > 0 ? `${length} ${word}` : [];
  });
  const isWell = problems.every(({ status }) => status === "warn");
  const summary = [...(isWell ? [colors.green("healthy")] : []), ...counts].join(", ");
  // A hold changes what every remedy does, so it is never left out.
  const shown = problems.filter(({ id }, at) => at < SHOWN || id.startsWith("hold/"));
  const rest = problems.length - shown.length;
  return [
    `${stack}: ${summary} (${nodes} node(s), ${phases.length} phase(s))`,
    ...(shown.length > 0 ? ["", ...shown.map(describe)] : []),
    ...(rest > 0 ? [`And ${rest} more, which --json lists.`] : []),
    ...(endOfLife.length > 0 ? ["", ...endOfLife.map(describeEndOfLife)] : []),
  ].join("\n");
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  requireRecord(stack);
  const status = await readStatus(stack, plansOf(stack.topology));
  const healthy = status.problems.every((problem) => problem.status === "warn");
  const { problems, endOfLife } = status;
  invocation.report({ stack: stack.name, healthy, problems, endOfLife }, () => render(stack.name, status));
  return healthy ? 0 : 1;
};
