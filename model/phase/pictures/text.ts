import { dependentsOf, phaseRow } from "../../topology/graph";
import { phaseNamed } from "../registry";

/** Phases in mount order, each with its direct needs. */
export type Needs = Readonly<Record<string, readonly string[]>>;

/** Drops each edge that a longer route implies. */
export function withoutShortcuts(needs: Needs): Needs {
  const essential = (all: readonly string[]): string[] =>
    all.filter((need) => !dependentsOf(need, needs).some((later) => all.includes(later)));
  return Object.fromEntries(Object.entries(needs).map(([phase, all]) => [phase, essential(all)]));
}

export function edgesOf(needs: Needs): [need: string, phase: string][] {
  return Object.entries(needs).flatMap(([phase, all]) => all.map((need): [string, string] => [need, phase]));
}

function junction(isFirst: boolean, ends: boolean): string {
  if (isFirst) return ends ? "╰" : "├";
  return ends ? "┴" : "┼";
}

/** For a terminal: a row a phase, and a rail from each phase down to those that need it. */
export function asRails(allNeeds: Needs): string {
  const rows = Object.entries(withoutShortcuts(allNeeds));
  const rails: (string | undefined)[] = [];
  const drawings = rows.map(([phase, needs], row) => {
    const neededBelow = (name?: string): boolean => rows.slice(row + 1).some(([, all]) => all.includes(name ?? ""));
    const first = rails.findIndex((rail) => needs.includes(rail ?? ""));
    const cells = rails.map((rail, at) => {
      const filler = first >= 0 && at >= first ? "─" : " ";
      if (rail === undefined) return filler + filler;
      return (needs.includes(rail) ? junction(at === first, !neededBelow(rail)) : "│") + filler;
    });
    rails.push(phase);
    for (const [at, rail] of rails.entries()) if (!neededBelow(rail)) rails[at] = undefined;
    rails.length = rails.findLastIndex((rail) => rail !== undefined) + 1;
    return `${cells.join("")}● ${phase}`;
  });
  const width = Math.max(...drawings.map((drawing) => drawing.length));
  const summaryOf = (phase: string): string => (phaseRow(phase) ?? phaseNamed(phase))?.summary ?? "";
  return rows.map(([phase], row) => `${drawings[row]?.padEnd(width)}  ${summaryOf(phase)}`).join("\n");
}

/** Arrows follow the mount: from a need to the phase that has it. */
export function asMermaid(needs: Needs): string {
  const id = (phase: string): string => phase.replaceAll("-", "_");
  const nodes = Object.keys(needs).map((phase) => `  ${id(phase)}["${phase}"]`);
  const edges = edgesOf(needs).map(([need, phase]) => `  ${id(need)} --> ${id(phase)}`);
  return ["flowchart LR", ...nodes, ...edges].join("\n");
}

export function asDot(needs: Needs): string {
  const nodes = Object.keys(needs).map((phase) => `  "${phase}";`);
  const edges = edgesOf(needs).map(([need, phase]) => `  "${need}" -> "${phase}";`);
  return ["digraph phases {", "  rankdir=LR;", "  node [shape=box, style=rounded];", ...nodes, ...edges, "}"].join(
    "\n",
  );
}
