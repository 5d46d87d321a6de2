import { readHistory } from "../adapters/engine/history";
import type { Stack } from "../adapters/stack";
import {
  criticalPath,
  DEFAULT_FRESHNESS_DAYS,
  freshnessOf,
  type ChangeRecord,
  type Freshness,
  type RunRecord,
} from "../model/engine/history";
import { colors } from "./colors";
import { columns, printable } from "./text";
import { warn } from "./invocation";

const BAR_WIDTH = 40;
const NAMED_OBJECTS = 3;

export function runsOf(stack: Stack): readonly RunRecord[] {
  const { runs, unreadable } = readHistory(stack);
  if (unreadable) warn(`${unreadable} line(s) of the history are torn, or from a newer nestor, and are left out.`);
  return runs;
}

export function freshnessNow(stack: Stack, runs: readonly RunRecord[], days?: number): Freshness {
  return freshnessOf(runs, days ?? stack.topology.freshnessDays ?? DEFAULT_FRESHNESS_DAYS, Date.now());
}

export function freshnessText({ verdict, ageDays, thresholdDays, run }: Freshness): string {
  if (verdict === "never") return "never: no mount from nothing has succeeded.";
  return `${verdict}: the last mount from nothing (${run}) is ${ageDays} day(s) old, against a limit of ${thresholdDays}.`;
}

export function duration(seconds: number | undefined): string {
  return seconds === undefined ? "-" : `${seconds.toFixed(1)} s`;
}

function describeChange({ action, kind, namespace, name }: ChangeRecord): string {
  return `${action} ${kind.toLowerCase()} ${namespace ? `${namespace}/` : ""}${name}`;
}

function commandLine({ command, args = [] }: RunRecord): string {
  return printable([command, ...args].join(" "));
}

/** The objects if they are few, and otherwise the phases. */
function summaryOf({ phases }: RunRecord): string {
  const changes = phases.flatMap((phase) => phase.changes ?? []);
  const others = phases.filter((phase) => !phase.changes?.length).map(({ name }) => name);
  if (changes.length <= NAMED_OBJECTS) return [...changes.map(describeChange), ...others].join(", ") || "-";
  return `${changes.length} objects in ${phases.map(({ name }) => name).join(", ")}`;
}

export function runTable(runs: readonly RunRecord[]): string {
  if (runs.length === 0) return "No run is recorded.";
  return columns(
    ["run", "command", "outcome", "time", "by", "changed"],
    runs.map((run) => [
      run.id,
      commandLine(run),
      run.outcome,
      duration(run.seconds),
      printable(run.operator ?? "-"),
      printable(summaryOf(run)),
    ]),
  );
}

export function changeList({ phases }: RunRecord): string {
  const rows = phases.flatMap(({ name, changes = [] }) =>
    changes.map((change) => [name, describeChange(change), change.fields?.join("\n") ?? ""].map(printable)),
  );
  return rows.length > 0 ? columns(["phase", "change", "fields"], rows) : "";
}

export function timeline(run: RunRecord): string {
  const { id, outcome, seconds, target, phases, operator, commit, topologyHash } = run;
  const origin = [operator && `by ${operator}`, commit && `commit ${commit}`, `topology ${topologyHash} (${target})`];
  const title = `${colors.bold(id)}: ${commandLine(run)}, ${outcome}, ${duration(seconds)}\n${printable(origin.filter(Boolean).join(", "))}`;
  // Bare Pulumi's phases have no times.
  if (phases.every((phase) => phase.seconds === 0)) return title;
  const path = criticalPath(phases);
  const scale = BAR_WIDTH / Math.max(seconds ?? 0, ...phases.map((phase) => phase.start + phase.seconds), 1);
  const rows = phases.map((phase) => {
    const bar = (path.includes(phase.name) ? "█" : "░").repeat(Math.max(1, Math.round(phase.seconds * scale)));
    const action = ["done", "removed"].includes(phase.status) ? phase.action : `${phase.action}, ${phase.status}`;
    return [phase.name, action, duration(phase.seconds), `│${" ".repeat(Math.floor(phase.start * scale))}${bar}`];
  });
  return [title, columns(["phase", "action", "time", ""], rows), `█ critical path: ${path.join(" > ")}`].join("\n\n");
}
