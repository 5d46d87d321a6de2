import type { PhaseRecord, RunRecord } from "./record";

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

/** Only a mount from nothing that succeeded is proof that the topology still mounts. */
export function freshnessOf(runs: readonly RunRecord[], thresholdDays: number, now: number): Freshness {
  const proof = runs.findLast(({ outcome, fromScratch }) => outcome === "ok" && fromScratch);
  if (!proof) return { verdict: "never", thresholdDays };
  const ageDays = Math.max(0, Math.floor((now - Date.parse(proof.date)) / DAY_MS));
  return { verdict: ageDays <= thresholdDays ? "fresh" : "stale", thresholdDays, ageDays, run: proof.id };
}
