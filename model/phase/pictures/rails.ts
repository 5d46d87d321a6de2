import { phaseRow } from "../../topology/graph";
import { phaseNamed } from "../registry";
import { withoutShortcuts, type Needs } from "./needs";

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
