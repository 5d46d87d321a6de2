import { z } from "zod";
import { parsedAs } from "../common/json";

/** Format 1 knew only the engine's commands, and neither who ran them nor what they changed. */
export const HISTORY_FORMAT = 2;

const changeSchema = z.looseObject({
  action: z.string(),
  kind: z.string(),
  namespace: z.string().optional(),
  name: z.string(),
  /** Paths, with no value. */
  fields: z.array(z.string()).optional(),
});

const phaseSchema = z.looseObject({
  name: z.string(),
  action: z.string(),
  status: z.string(),
  /** Seconds from the start of the run. */
  start: z.number(),
  seconds: z.number(),
  needs: z.array(z.string()),
  changes: z.array(changeSchema).optional(),
});

const runSchema = z.looseObject({
  format: z.literal([1, HISTORY_FORMAT]),
  id: z.string(),
  date: z.iso.datetime(),
  command: z.string(),
  /** Those of its arguments that can hold no secret. */
  args: z.array(z.string()).optional(),
  operator: z.string().optional(),
  topologyHash: z.string(),
  commit: z.string().optional(),
  /** The layers, with `+hardening` when the hosts were seen to be hardened. */
  target: z.string(),
  arch: z.string(),
  /** `unfinished` is a run that is going on, or that was killed. */
  outcome: z.enum(["ok", "failed", "refused", "interrupted", "unfinished"]),
  seconds: z.number().optional(),
  /** Only those that really ran. */
  phases: z.array(phaseSchema),
  /** It mounted every phase of the topology, so it verifies all of it. */
  fromScratch: z.boolean().optional(),
  usage: z.looseObject({ cpuCoreSeconds: z.number(), memoryPeakMiB: z.number(), memoryMeanMiB: z.number() }).optional(),
});

export type RunRecord = z.infer<typeof runSchema>;
export type ChangeRecord = z.infer<typeof changeSchema>;
export type PhaseRecord = z.infer<typeof phaseSchema>;

export interface History {
  /** Oldest first. */
  readonly runs: readonly RunRecord[];
  /** Lines torn by a crash, or written in a newer format. */
  readonly unreadable: number;
}

const linesOf = (text: string): string[] => text.split("\n").filter((line) => line.trim());

/** One JSON object a line. A run is written when it starts and again when it ends, and other clones' runs come late. */
export function parseHistory(text: string): History {
  const lines = linesOf(text);
  const records = lines.flatMap((line) => parsedAs(runSchema, line) ?? []);
  const runs = new Map<string, RunRecord>();
  for (const run of records) if (run.outcome !== "unfinished" || !runs.has(run.id)) runs.set(run.id, run);
  return {
    runs: [...runs.values()].sort((one, other) => Date.parse(one.date) - Date.parse(other.date)),
    unreadable: lines.length - records.length,
  };
}

export function unreadableLines(text: string): string[] {
  return linesOf(text).filter((line) => !parsedAs(runSchema, line));
}

const DAY_MS = 86_400_000;
export const DEFAULT_FRESHNESS_DAYS = 7;

export interface Freshness {
  readonly verdict: "fresh" | "stale" | "never";
  readonly thresholdDays: number;
  /** In whole days, rounded down. */
  readonly ageDays?: number;
  readonly run?: string;
}

function lastToEnd(phases: readonly PhaseRecord[]): PhaseRecord | undefined {
  return phases.toSorted((one, other) => other.start + other.seconds - (one.start + one.seconds))[0];
}

/** The chain of phases that decided how long the run took, first to last. */
export function criticalPath(phases: readonly PhaseRecord[]): string[] {
  // Removal follows the edges backwards.
  const waitedFor = (phase: PhaseRecord, other: PhaseRecord): boolean =>
    phase.action === "remove" ? other.needs.includes(phase.name) : phase.needs.includes(other.name);
  const path: string[] = [];
  for (let phase = lastToEnd(phases); phase;) {
    const current: PhaseRecord = phase;
    path.unshift(current.name);
    phase = lastToEnd(phases.filter((other) => !path.includes(other.name) && waitedFor(current, other)));
  }
  return path;
}

/** Only a mount from nothing that succeeded shows that the topology still mounts. */
export function freshnessOf(runs: readonly RunRecord[], thresholdDays: number, now: number): Freshness {
  const latest = runs.findLast(({ outcome, fromScratch }) => outcome === "ok" && fromScratch);
  if (!latest) return { verdict: "never", thresholdDays };
  const ageDays = Math.max(0, Math.floor((now - Date.parse(latest.date)) / DAY_MS));
  return { verdict: ageDays <= thresholdDays ? "fresh" : "stale", thresholdDays, ageDays, run: latest.id };
}
