// What a run's record says of its surroundings. None of it may fail the run, so what can't be read is left out.
import { randomBytes } from "node:crypto";
import { digestOf } from "../../model/common/digest";
import { operatorName } from "../hosts/change";
import { HISTORY_FORMAT, parseHistory, type History, type RunRecord } from "../../model/engine/history";
import { clusterOf } from "../kube/credentials";
import { attempt } from "../system/process";
import { attemptOnNode } from "../hosts/ssh";
import type { Stack } from "../stack";
import fs from "node:fs";
import path from "node:path";
import { readIfPresent } from "../system/files";

async function projectCommit({ root }: Stack): Promise<string | undefined> {
  const args = ["describe", "--always", "--dirty", "--exclude", "*"];
  const outcome = await attempt("git", args, { cwd: root }).catch(() => undefined);
  return outcome?.exitCode === 0 ? outcome.stdout : undefined;
}

export async function newRun(stack: Stack, command: string, args: readonly string[] = []): Promise<RunRecord> {
  const date = new Date().toISOString();
  return {
    format: HISTORY_FORMAT,
    id: `${date.slice(0, 19).replace(/[-:]/g, "")}-${randomBytes(2).toString("hex")}`,
    date,
    command,
    args: [...args],
    operator: operatorName(),
    topologyHash: digestOf(stack.topology),
    commit: await projectCommit(stack),
    target: stack.topology.layers.join(",") || "base",
    arch: process.arch,
    outcome: "unfinished",
    phases: [],
  };
}

export function secondsSince({ date }: RunRecord): number {
  return Math.round((Date.now() - Date.parse(date)) / 100) / 10;
}

/** From the hosts, not from the file: auditd and fail2ban run on every one. */
export async function hostsAreHardened(stack: Stack): Promise<boolean> {
  const ask = ["systemctl", "is-active", "auditd", "fail2ban"];
  const answers = await Promise.all(
    stack.topology.nodes.map(({ name }) =>
      attemptOnNode(stack, name, ask, { timeoutSeconds: 5 }).catch(() => undefined),
    ),
  );
  return answers.every((answer) => answer?.stdout === "active\nactive");
}

export function usageQueries(seconds: number): Record<keyof NonNullable<RunRecord["usage"]> & string, string> {
  const span = `${Math.max(60, Math.ceil(seconds))}s`;
  const used = `sum(node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes)[${span}:15s]`;
  return {
    cpuCoreSeconds: `sum(increase(node_cpu_seconds_total{mode!~"idle|iowait|steal"}[${span}]))`,
    memoryPeakMiB: `max_over_time(${used}) / 2^20`,
    memoryMeanMiB: `avg_over_time(${used}) / 2^20`,
  };
}

/** The nodes' CPU and memory over the last `seconds`. It asks from inside the pod, which no network policy stands before. */
export async function recentUsage(stack: Stack, pod: readonly string[], seconds: number): Promise<RunRecord["usage"]> {
  try {
    const kubectl = await clusterOf(stack);
    const figures = await Promise.all(
      Object.entries(usageQueries(seconds)).map(async ([name, query]) => {
        const ask = ["promtool", "query", "instant", "-o", "json", "http://localhost:9090", query];
        const answer = await kubectl.run(["exec", ...pod, "--", ...ask], { timeoutSeconds: 10 });
        const [sample] = JSON.parse(answer) as { value: [number, string] }[];
        return [name, Math.round(Number(sample?.value[1]))] as const;
      }),
    );
    return figures.every(([, figure]) => Number.isFinite(figure))
      ? (Object.fromEntries(figures) as RunRecord["usage"])
      : undefined;
  } catch {
    return undefined;
  }
}

export function historyPath(stack: Stack): string {
  return path.join(stack.folder, "history.jsonl");
}

export function readHistory(stack: Stack): History {
  return parseHistory(readIfPresent(historyPath(stack)) ?? "");
}

/** Never rewrites the file. The leading newline keeps this record apart from one that a crash left torn. */
export function appendRun(stack: Stack, ...runs: RunRecord[]): void {
  if (runs.length === 0) return;
  fs.mkdirSync(stack.folder, { recursive: true });
  fs.appendFileSync(historyPath(stack), `\n${runs.map((run) => JSON.stringify(run)).join("\n")}\n`, { flush: true });
}
