import type { Stack } from "../../adapters/stack";
import { describeRef } from "../../model/phase/kube-object";
import { DIFF_ACTIONS, type DiffEntry } from "../../model/engine/diff";
import { entryFields, entryTitle } from "../../model/engine/diff-text";
import { pendingPhases, type Action, type PlannedPhase } from "../../model/engine/run";
import { SKIPPED } from "../../model/engine/scope";
import { colors } from "../colors";
import { columns } from "../text";
import type { StackPlan } from "./survey";

const SHOWN_DETAILS = 6;
const ACTIONS: Record<Action, string> = {
  mount: colors.green("+ mount"),
  update: colors.yellow("~ update"),
  repair: colors.yellow("! repair"),
  retire: colors.red("- retire"),
  remove: colors.red("- remove"),
  none: colors.dim("= none"),
};
const PAINTS: Readonly<Record<string, (line: string) => string>> = {
  "+": colors.green,
  "-": colors.red,
  "~": colors.yellow,
  "=": colors.dim,
};

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

function wanted({ topology }: Stack, { name, action, standing, objects, warnings }: PlannedPhase): string {
  if (standing) return standing.state;
  if (action === "remove") return "not in the file";
  if (name === "machines") return `${count(topology.nodes.length, "node")}, ${topology.driver}`;
  if (name === "bootstrap") return `Kubernetes ${topology.kubernetesVersion}, ${topology.network.cni}`;
  const unexpanded = warnings.some((warning) => warning.startsWith("could not expand"));
  return objects || unexpanded ? `${count(objects, "object")}${unexpanded ? " + sources" : ""}` : "node settings";
}

function real({ action, standing, findings, changes, diff }: PlannedPhase): string {
  if (standing?.state === "kept") return "other versions";
  if (standing && standing.state !== "retired") return "not checked";
  if (standing) return action === "retire" ? "mounted" : "data kept";
  if (findings.some((finding) => finding.startsWith("unconfirmed"))) return "unconfirmed";
  if (findings.length) return action === "mount" ? "half mounted" : "gate fails";
  if (action === "mount") return "not mounted";
  if (action === "remove") return "mounted";
  if (changes.length) return `${count(changes.length, "object")} to change`;
  return diff.some((entry) => entry.action !== "keep") ? "settings to change" : "gate holds";
}

export const PLAN_COLUMNS = ["phase", "wanted", "real", "plan"];

/** All but the action. */
export function planRow(stack: Stack, phase: PlannedPhase): string[] {
  return [phase.name, wanted(stack, phase), real(phase)];
}

function summaryOf(created: readonly DiffEntry[]): string[] {
  const kinds = [...new Set(created.map(({ kind }) => kind))].sort();
  const counts = kinds.map((kind) => `${created.filter((entry) => entry.kind === kind).length} ${kind}`);
  return created.length > 0 ? [`create ${counts.join(", ")}`] : [];
}

/** Only findings are ever cut short. What a first mount creates is counted, and all else is spelt out. */
export function detailsOf(phase: PlannedPhase): { before: string[]; entries: DiffEntry[]; after: string[] } {
  const { action, findings, diff, effects, warnings } = phase;
  const isExplained = phase.standing && phase.standing.reason !== SKIPPED.reason;
  const lines = [...(isExplained ? [phase.standing.reason] : []), ...warnings, ...findings];
  const hidden = lines.length - SHOWN_DETAILS;
  const shown = hidden > 1 ? [...lines.slice(0, SHOWN_DETAILS), `and ${hidden} more`] : lines;
  const isCounted = (entry: DiffEntry): boolean => action === "mount" && isPlainCreation(entry);
  return {
    before: [...shown, ...summaryOf(diff.filter(isCounted))],
    entries: diff.filter((entry) => !isCounted(entry)),
    after: [...effects],
  };
}

export function isPlainCreation({ action, restarts, reason }: DiffEntry): boolean {
  return action === "create" && !restarts && !reason;
}

export function entryText(phase: string, entry: DiffEntry): string {
  const paint = (line: string): string => (PAINTS[line[0] ?? ""] ?? String)(line);
  const title = entryTitle(entry);
  return [
    `${phase}: ${["delete", "replace"].includes(entry.action) ? colors.red(title) : title}`,
    ...entryFields(entry).map((line) => `    ${paint(line)}`),
  ].join("\n");
}

function details(phase: PlannedPhase): string[] {
  const { before, entries, after } = detailsOf(phase);
  const said = (line: string): string => `${phase.name}: ${line}`;
  return [...before.map(said), ...entries.map((entry) => entryText(phase.name, entry)), ...after.map(said)];
}

export function stackNotes({ leftovers }: StackPlan): string[] {
  return leftovers.map((ref) => `leftover to remove: ${describeRef(ref)}`);
}

function totalsOf({ phases }: StackPlan): string {
  const entries = phases.flatMap(({ diff }) => diff);
  const counts = DIFF_ACTIONS.filter((action) => action !== "keep").map(
    (action) => [entries.filter((entry) => entry.action === action).length, action] as const,
  );
  const totals = [...counts, [entries.filter(({ restarts }) => restarts).length, "restart"] as const]
    .filter(([number]) => number > 0)
    .map(([number, verb]) => `${number} to ${verb}`);
  return totals.length > 0 ? ` Objects: ${totals.join(", ")}.` : "";
}

export function closingLine(plan: StackPlan): string {
  const pending = pendingPhases(plan.phases).length;
  const kept = plan.phases.filter(({ standing }) => standing?.state === "kept").map(({ name }) => name);
  const waiting = kept.length > 0 ? ` Kept at other versions: ${kept.join(", ")}.` : "";
  if (pending || stackNotes(plan).length)
    return `${pending} of ${count(plan.phases.length, "phase")} to change.${totalsOf(plan)}${waiting}`;
  return plan.phases.some((phase) => real(phase) === "unconfirmed")
    ? `Nothing is known to need a change, but what is unconfirmed is not known to be sound.${waiting}`
    : `Nothing to do.${waiting}`;
}

export function planText(stack: Stack, plan: StackPlan): string {
  const { kind, storage } = stack.topology;
  const head = PLAN_COLUMNS.map((title) => colors.bold(title));
  const rows = plan.phases.map((phase) => [...planRow(stack, phase), ACTIONS[phase.action]]);
  return [
    `${colors.bold(stack.name)} (${kind === "prod" ? colors.red(kind) : kind}, ${storage.backend})`,
    columns(head, rows),
    [...plan.phases.flatMap(details), ...stackNotes(plan)].join("\n"),
    closingLine(plan),
  ]
    .filter(Boolean)
    .join("\n\n");
}
