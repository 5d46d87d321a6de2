// Waits for a gate, and acts on what holds a rollout back.
import { NestorError, Refusal, REFUSAL_PREFIX } from "../../../model/common/errors";
import type { Check, Gate } from "../../../model/phase/checks";
import { refOf } from "../../../model/phase/kube-object";
import { checkId } from "../../../model/verdicts/health/check-names";
import { Patience, type Obstacle } from "../../../model/verdicts/health/obstacles";
import { ApiError } from "../../kube/connection";
import { clusterOf } from "../../kube/credentials";
import type { Stack } from "../../stack";
import { examine, GATE_LOOK_SECONDS, type Examined } from ".";
import { diagnose, podLog } from "./diagnosis";
import { Observer } from "./observer";
import { Watches } from "./watches";

/** For checks that no watch covers. Keeps short waits prompt and long ones cheap. */
const PACE = { pauseMs: 500, growth: 1.05, longestPauseMs: 4000 };
/** A watch can go quiet without ending, and a workload's says nothing of its pods. */
const RESYNC_MS = { object: 15_000, workload: 5000 };
const CONFLICT = 409;

export interface GateOptions {
  /** Hears what is awaited, each time that it changes. */
  readonly progress?: (text: string) => void;
  /** Hears once of each cause that holds a rollout back, and of each pod that is replaced. */
  readonly notice?: (text: string) => void;
  /** Lets it delete a pod that is not ready, and that its controller would leave as it is. */
  readonly replacesPods?: boolean;
}

async function failure(stack: Stack, head: string, checks: readonly Check[], seen: Examined[]): Promise<NestorError> {
  const failing = checks.filter((_, index) => seen[index]?.status === "fail" || seen[index]?.timedOut);
  const details = [...new Set(seen.filter(({ status }) => status !== "ok").map(({ detail }) => detail))];
  const more = await diagnose(new Observer(stack, GATE_LOOK_SECONDS), failing);
  const news = more.filter((line) => !line.startsWith("pod ") || !details.some((detail) => detail.includes(line)));
  return new NestorError([`${head} Last seen:`, ...details, ...news].join("\n  "));
}

async function replacePod(stack: Stack, { pod, kind }: Obstacle): Promise<string> {
  const { uid = "", namespace, name } = pod?.metadata ?? {};
  // A StatefulSet's next pod has the same name.
  await (await clusterOf(stack)).delete(refOf(pod!), { preconditions: { uid } }).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.status === CONFLICT)) throw error;
  });
  const why = kind === "image" ? "so that its image is pulled again now" : "which was stuck on an old revision";
  return `replaced the pod ${namespace}/${name}, ${why}`;
}

/** Returns once all checks hold in the same look. Fails early if one of them can no longer come to hold. */
export async function awaitGate(stack: Stack, gate: Gate, options: GateOptions = {}): Promise<void> {
  const { progress, notice, replacesPods = false } = options;
  const deadline = Date.now() + gate.timeoutSeconds * 1000;
  const watches = new Watches(() => clusterOf(stack));
  const isController = (check: Check): boolean => "object" in check && check.object.resource.endsWith(".apps");
  const patience = new Map(gate.checks.map((it) => [checkId(it), new Patience(replacesPods && isController(it))]));

  const isHopeless = async ({ id, detail, obstacle }: Examined): Promise<boolean> => {
    const moves = patience.get(id)?.moves(obstacle, Date.now()) ?? [];
    if (obstacle && moves.includes("replace")) await replacePod(stack, obstacle).then(notice);
    if (obstacle && notice && moves.includes("say")) {
      const hasRun = obstacle.pod && ["crash", "killed"].includes(obstacle.kind);
      const log = hasRun ? await podLog(new Observer(stack, GATE_LOOK_SECONDS), obstacle.pod).catch(() => []) : [];
      notice([detail, ...log].join("\n  "));
    }
    return moves.includes("give-up");
  };

  let [said, pending, pauseMs] = ["", gate.checks, PACE.pauseMs];
  try {
    for (;;) {
      const isLast = Date.now() >= deadline;
      const checks = isLast ? gate.checks : pending;
      const verdicts = await examine(new Observer(stack, GATE_LOOK_SECONDS), checks);
      pending = checks.filter((_, index) => verdicts[index]?.status !== "ok");
      const [awaited, ...others] = verdicts.filter(({ status }) => status !== "ok");
      if (!awaited && checks.length === gate.checks.length) return;
      if (!awaited) {
        pending = gate.checks;
        continue;
      }
      // Waiting does not fix a mistaken identity.
      const refused = verdicts.find(({ detail }) => detail.startsWith(REFUSAL_PREFIX));
      if (refused) throw new Refusal(refused.detail.slice(REFUSAL_PREFIX.length));
      if (isLast)
        throw await failure(stack, `The gate did not hold within ${gate.timeoutSeconds} s.`, checks, verdicts);
      const hopeless = await Promise.all(verdicts.map(isHopeless));
      const text = `waiting: ${awaited.detail}${others.length > 0 ? ` (and ${others.length} more)` : ""}`;
      if (text !== said) progress?.((said = text));
      if (hopeless.includes(true))
        throw await failure(stack, "The gate did not hold, and waiting will not help.", checks, verdicts);
      watches.follow(pending);
      // While a watched object holds the gate back, there is no point in asking the nodes again and again.
      const isWatched = checks.some((check, index) => verdicts[index]?.status === "fail" && watches.covers(check));
      const hasPods = pending.some(({ kind }) => kind === "rollout" || kind === "healthy");
      const resyncMs = hasPods ? RESYNC_MS.workload : RESYNC_MS.object;
      await watches.nextChange(Math.min(isWatched ? resyncMs : pauseMs, deadline - Date.now()));
      if (!isWatched) pauseMs = Math.min(pauseMs * PACE.growth, PACE.longestPauseMs);
    }
  } finally {
    watches.follow([]);
  }
}
