// What only the runner can tell the history of a run of bare `pulumi`.
import { runOfCli } from "../../adapters/engine/run-folder";
import { runningEngine } from "../../adapters/engine/running-engine";
import type { Stack } from "../../adapters/stack";

const isBare = (verb: string): boolean => !runOfCli() && runningEngine()?.verb === verb;
const UNTIMED = { start: 0, seconds: 0, needs: [] };

/** No program runs under `pulumi destroy`. */
export async function recordBareRemoval(stack: Stack, name: string): Promise<void> {
  if (!isBare("destroy")) return;
  const { appendRun, newRun } = await import("../../adapters/engine/history");
  const phases = [{ name, action: "remove", status: "removed", ...UNTIMED }];
  appendRun(stack, { ...(await newRun(stack, "pulumi destroy")), outcome: "ok", phases });
}

/** The engine kills its program when a step fails. It holds the stack's lock, so the last such run is this one. */
export async function recordBareFailure(stack: Stack, name: string): Promise<void> {
  if (!isBare("up")) return;
  const { appendRun, readHistory, secondsSince } = await import("../../adapters/engine/history");
  const run = readHistory(stack).runs.findLast(({ command }) => command === "pulumi up");
  if (!run || run.outcome === "ok") return;
  const phases = [...run.phases, { name, action: "update", status: "failed", ...UNTIMED }];
  appendRun(stack, { ...run, outcome: "failed", seconds: secondsSince(run), phases });
}
