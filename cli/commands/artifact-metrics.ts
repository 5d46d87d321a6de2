import { columns } from "../text";
import type { CommandRunner } from "../command";
import { duration, runsOf } from "../history-view";
import { countOption } from "../options";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const last = countOption(invocation.options, "last", 1, 100_000) ?? 5;
  const runs = runsOf(stack)
    .filter(({ phases }) => phases.length > 0)
    .slice(-last)
    .map(({ id, outcome, seconds, phases, usage }) => {
      const times = Object.fromEntries(phases.map((phase) => [phase.name, phase.seconds]));
      return { id, outcome, seconds, phases: times, usage };
    });
  const names = [...new Set(runs.flatMap(({ phases }) => Object.keys(phases)))];
  const row = (title: string, cell: (past: (typeof runs)[number]) => unknown): string[] => [
    title,
    ...runs.map((past) => String(cell(past) ?? "-")),
  ];
  const rows = [
    row("outcome", ({ outcome }) => outcome),
    row("total", ({ seconds }) => duration(seconds)),
    ...names.map((name) => row(name, ({ phases }) => duration(phases[name]))),
    row("CPU, core seconds", ({ usage }) => usage?.cpuCoreSeconds),
    row("peak memory, MiB", ({ usage }) => usage?.memoryPeakMiB),
    row("mean memory, MiB", ({ usage }) => usage?.memoryMeanMiB),
  ];
  invocation.report({ stack: stack.name, runs }, () =>
    runs.length
      ? columns(
          row("run", ({ id }) => id),
          rows,
        )
      : "No run has changed a phase yet.",
  );
};
