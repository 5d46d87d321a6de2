// What a run's record says of its surroundings. None of it may fail the run, so what can't be read is left out.
import type { RunRecord } from "../../../model/engine/history/record";
import { clusterOf } from "../../kube/credentials";
import { attempt } from "../../system/process";
import { attemptOnNode } from "../../hosts/ssh";
import type { Stack } from "../../stack";

export async function projectCommit({ root }: Stack): Promise<string | undefined> {
  const args = ["describe", "--always", "--dirty", "--exclude", "*"];
  const outcome = await attempt("git", args, { cwd: root }).catch(() => undefined);
  return outcome?.exitCode === 0 ? outcome.stdout : undefined;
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
