// The plan, for a merge request. Whatever came from a file or from the cluster is inside a code block.
import type { Stack } from "../../adapters/stack";
import { entryFields, entryTitle, printable } from "../../model/engine/diff-text";
import type { PlannedPhase } from "../../model/engine/run";
import { closingLine, detailsOf, PLAN_COLUMNS, planRow, stackNotes } from "./plan-text";
import type { StackPlan } from "./survey";

const SIGNS = { create: "+", update: "!", replace: "-", delete: "-", keep: "#" } as const;

function fenced(lines: readonly string[]): string {
  const text = lines.join("\n");
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}diff\n${text}\n${fence}`;
}

const comments = (texts: readonly string[]): string[] =>
  texts.flatMap((text) => text.split("\n")).map((line) => `# ${printable(line)}`);

function section(phase: PlannedPhase): string[] {
  const { before, entries, after } = detailsOf(phase);
  const changes = entries.flatMap((entry) => [
    `${SIGNS[entry.action]} ${entryTitle(entry)}`,
    ...entryFields(entry).map((line) => `${line[0]}   ${line.slice(2)}`),
  ]);
  const lines = [...comments(before), ...changes, ...comments(after)];
  return lines.length > 0 ? [`#### ${phase.name}`, fenced(lines)] : [];
}

export function planMarkdown(stack: Stack, plan: StackPlan): string {
  const row = (cells: readonly string[]): string => `| ${cells.join(" | ")} |`;
  const rows = plan.phases.map((phase) => [
    ...planRow(stack, phase),
    phase.action === "none" ? "none" : `**${phase.action}**`,
  ]);
  const notes = [...plan.warnings.map((warning) => `warning: ${warning}`), ...stackNotes(plan)];
  return [
    `### Plan for \`${stack.name}\` (${stack.topology.kind})`,
    closingLine(plan),
    [PLAN_COLUMNS, PLAN_COLUMNS.map(() => "---"), ...rows].map(row).join("\n"),
    ...plan.phases.flatMap(section),
    ...(notes.length > 0 ? [fenced(comments(notes))] : []),
  ].join("\n\n");
}
