import { z } from "zod";
import { parsedAs } from "../../common/json";

export const HISTORY_FORMAT = 1;

const phaseSchema = z.looseObject({
  name: z.string(),
  action: z.string(),
  status: z.string(),
  /** Seconds from the start of the run. */
  start: z.number(),
  seconds: z.number(),
  needs: z.array(z.string()),
});

const runSchema = z.looseObject({
  format: z.literal(HISTORY_FORMAT),
  id: z.string(),
  date: z.iso.datetime(),
  command: z.enum(["up", "next", "rollback", "destroy"]),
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
  /** It mounted every phase of the topology, so it proves all of it. */
  fromScratch: z.boolean().optional(),
  usage: z.looseObject({ cpuCoreSeconds: z.number(), memoryPeakMiB: z.number(), memoryMeanMiB: z.number() }).optional(),
});

export type RunRecord = z.infer<typeof runSchema>;
export type PhaseRecord = z.infer<typeof phaseSchema>;

export interface History {
  /** Oldest first. */
  readonly runs: readonly RunRecord[];
  /** Lines torn by a crash, or written in a newer format. */
  readonly unreadable: number;
}

/** One JSON object a line. A run is written when it starts and again when it ends; the later line wins. */
export function parseHistory(text: string): History {
  const lines = text.split("\n").filter((line) => line.trim());
  const records = lines.flatMap((line) => parsedAs(runSchema, line) ?? []);
  return {
    runs: [...new Map(records.map((run) => [run.id, run])).values()],
    unreadable: lines.length - records.length,
  };
}
