// Counts the processes that a command starts, so that a later feature can't slow every run unseen.
import path from "node:path";
import type { Project } from "./project";

const { readTimeline, recordingTo } = require("../../tools/bench/timeline.cjs");

/** The compiler runs only while its cache is cold. */
const UNCOUNTED = ["esbuild"];

/** `env` is for one command. What one process starts again and again counts once: a busy machine is polled for longer. */
export function countProcesses(project: Project, name: string) {
  const file = path.join(project.home, `${name}.timeline`);
  const processes = () => {
    const rows = readTimeline(file).filter(({ program }) => program && !UNCOUNTED.includes(program));
    return [
      ...new Map<string, any>(
        rows.map((row) => [JSON.stringify([row.by ?? row.pid, row.program, row.args]), row]),
      ).values(),
    ];
  };
  return {
    env: recordingTo(file),
    playbooks: () =>
      processes().flatMap(({ program, args }) => (program === "ansible-playbook" ? path.basename(args[4]) : [])),
    /** The programs that were started more often than `limits` allows. Those that it does not name share `others`. */
    beyond(limits: Record<string, number>) {
      const counts = new Map<string, number>();
      for (const { program } of processes()) {
        const key = program in limits ? program : "others";
        counts.set(key, (counts.get(key) ?? 0) + 1);
      }
      return [...counts].filter(([key, count]) => count > limits[key]!).map(([key, count]) => `${key}: ${count}`);
    },
  };
}
