import colors from "picocolors";
import { readHistory } from "../adapters/engine/history/store";
import type { Stack } from "../adapters/stack";
import { criticalPath, DEFAULT_FRESHNESS_DAYS, freshnessOf, type Freshness } from "../model/engine/history/analysis";
import type { RunRecord } from "../model/engine/history/record";
import { columns } from "./columns";
import { warn } from "./invocation";

const BAR_WIDTH = 40;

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

export function runTable(runs: readonly RunRecord[]): string {
  if (runs.length === 0) return "No run is recorded.";
  return columns(
    ["run", "command", "outcome", "time", "commit", "phases that ran"],
    runs.map(({ id, command, outcome, seconds, commit, phases }) => [
      id,
      command,
      outcome,
      duration(seconds),
      commit ?? "-",
      phases.map(({ name }) => name).join(", ") || "none",
    ]),
  );
}

export function timeline({ id, command, outcome, seconds, target, phases }: RunRecord): string {
  const title = `${colors.bold(id)}: ${command} of ${target}, ${outcome}, ${duration(seconds)}`;
  if (phases.length === 0) return `${title}\nNo phase ran.`;
  const path = criticalPath(phases);
  const scale = BAR_WIDTH / Math.max(seconds ?? 0, ...phases.map((phase) => phase.start + phase.seconds), 1);
  const rows = phases.map((phase) => {
    const bar = (path.includes(phase.name) ? "█" : "░").repeat(Math.max(1, Math.round(phase.seconds * scale)));
    const action = ["done", "removed"].includes(phase.status) ? phase.action : `${phase.action}, ${phase.status}`;
    return [phase.name, action, duration(phase.seconds), `│${" ".repeat(Math.floor(phase.start * scale))}${bar}`];
  });
  return [title, columns(["phase", "action", "time", ""], rows), `█ critical path: ${path.join(" > ")}`].join("\n\n");
}
