// What the watch has seen and said. It decides when a problem is news, and when it is over.
import { z } from "zod";
import type { Problem } from "../health/problems";

/** A rollout or a restart is over by then. Five minutes to the next look, and this, are under ten. */
export const SETTLE_MS = 180_000;
/** More changes than this in one look share a message. */
const MOST_MESSAGES = 10;
/** While a receiver is down, the oldest messages give way. */
const MOST_WAITING = 200;
/** A control node that has not run for this long has missed a turn. */
const MISSED_TURN_MS = 420_000;

const problemSchema = z.object({
  id: z.string(),
  status: z.enum(["fail", "skip", "warn"]),
  detail: z.string(),
  remedy: z.string().optional(),
  affects: z.array(z.string()).readonly().optional(),
});

const messageSchema = z.object({
  status: z.enum(["firing", "resolved", "test"]),
  at: z.number(),
  problems: z.array(problemSchema),
  /** The ids of the receivers that have it. */
  deliveredTo: z.array(z.string()),
});

const entrySchema = z.object({
  problem: problemSchema,
  since: z.number(),
  isTold: z.boolean(),
  /** It was told as a failure, and so can get no worse. */
  hasFailed: z.boolean().optional(),
  goneSince: z.number().optional(),
  isHidden: z.boolean().optional(),
});

const ledgerSchema = z.object({
  /** Of the first look, and of the last. */
  since: z.number(),
  at: z.number(),
  open: z.record(z.string(), entrySchema),
  outbox: z.array(messageSchema),
});

/** What a control node keeps of its last turn. The ledger is the newest that it has seen, whoever wrote it. */
export const turnSchema = z.object({
  format: z.literal(1),
  at: z.number(),
  /** Why it could not deliver. */
  faults: z.array(z.string()),
  ledger: ledgerSchema,
});

export type Message = z.infer<typeof messageSchema>;
export type Ledger = z.infer<typeof ledgerSchema>;
export type Turn = z.infer<typeof turnSchema>;

export interface Look {
  readonly problems: readonly Problem[];
  /** Whether this look can't tell that a problem which it lacks is over. */
  isHidden(problem: Problem): boolean;
}

/** One fault keeps one key, though it shows in other ways as time passes, or on several nodes. */
function keyOf({ id }: Problem): string {
  return id
    .replace(/^(node\/[^/]+)\/ssh$/, "$1/down")
    .replace(/^(pod\/[^/]+\/[^/]+)\/.*/, "$1")
    .replace(/^host\/[^/]+\/(?=volume\/)/, "")
    .replace(/^host\/[^/]+\/job\/nestor-backup$/, "backup/age");
}

function messagesOf(status: Message["status"], problems: Problem[], at: number): Message[] {
  const groups = problems.length > MOST_MESSAGES ? [problems] : problems.map((problem) => [problem]);
  return groups.map((group) => ({ status, at, problems: group, deliveredTo: [] }));
}

/** A problem is told once it has lasted `settleMs`, again if it becomes a failure, and its end once it has been gone that long. */
export function advance(ledger: Ledger, look: Look, now: number, settleMs: number): Ledger {
  const open: Ledger["open"] = {};
  const [broken, mended]: [Problem[], Problem[]] = [[], []];
  for (const problem of look.problems) {
    const key = keyOf(problem);
    if (open[key]) continue;
    const { since = now, isTold: wasTold = false, hasFailed: hadFailed = false } = ledger.open[key] ?? {};
    const isTold = wasTold || now - since >= settleMs;
    // A node that is silent is told as down.
    const hasFailed = hadFailed || (isTold && (problem.status === "fail" || key.startsWith("node/")));
    open[key] = { problem, since, isTold, hasFailed };
    if (isTold !== wasTold || hasFailed !== hadFailed) broken.push(problem);
  }
  for (const [key, { goneSince = now, isHidden, ...entry }] of Object.entries(ledger.open)) {
    if (open[key]) continue;
    if (look.isHidden(entry.problem)) open[key] = { ...entry, isHidden: true };
    else if (!entry.isTold) continue;
    else if (now - goneSince < settleMs) open[key] = { ...entry, goneSince };
    else mended.push(entry.problem);
  }
  const outbox = [...ledger.outbox, ...messagesOf("firing", broken, now), ...messagesOf("resolved", mended, now)];
  return { ...ledger, at: now, open, outbox: outbox.slice(-MOST_WAITING) };
}

export function isSettling({ open }: Ledger): boolean {
  return Object.values(open).some(
    ({ isTold, isHidden, goneSince }) => !isHidden && (!isTold || goneSince !== undefined),
  );
}

export function newestLedger(turns: readonly (Turn | undefined)[], now: number): Ledger {
  const ledgers = turns.flatMap((turn) => turn?.ledger ?? []).sort((one, other) => other.at - one.at);
  return ledgers[0] ?? { since: now, at: now, open: {}, outbox: [] };
}

/** The first control node that does is the one that speaks. */
export function isWatching(turn: Turn | undefined, now: number): boolean {
  return turn !== undefined && now - turn.at < MISSED_TURN_MS && turn.faults.length === 0;
}
