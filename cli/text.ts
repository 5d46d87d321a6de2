import { stripVTControlCharacters } from "node:util";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { colors } from "./colors";

const widthOf = (cell: string): number => [...stripVTControlCharacters(cell)].length;

/** What quotes nodes, pods or other operators must not drive the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n]/gu, " ");
}

/** A table with no borders, in linear time: a history may have 100,000 rows. */
export function columns(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [...(head.length > 0 ? [head] : []), ...rows].flatMap((row) => {
    const cells = row.map((cell) => cell.split("\n"));
    const height = Math.max(...cells.map((cell) => cell.length));
    return Array.from({ length: height }, (_, at) => cells.map((cell) => cell[at] ?? ""));
  });
  const widths: number[] = [];
  for (const line of lines) line.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, widthOf(cell))));
  const padded = (cell: string, at: number): string => cell + " ".repeat((widths[at] ?? 0) - widthOf(cell));
  return lines.map((line) => line.map(padded).join("  ").trimEnd()).join("\n");
}

interface NamedText {
  readonly name: string;
  readonly text: string;
}

export function unifiedDiff(before: NamedText, after: NamedText): string {
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(before.name, after.name, before.text, after.text, undefined, undefined, options)
    .trimEnd()
    .replace(/^\+.*/gm, (line) => colors.green(line))
    .replace(/^-.*/gm, (line) => colors.red(line));
}
