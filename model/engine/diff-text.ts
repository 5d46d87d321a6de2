// An entry of the plan as lines of text. Each line of a field starts with its sign, as in a unified diff.
import { structuredPatch } from "diff";
import { describeEntry, SECRET, UNKNOWN, type DiffEntry, type FieldChange } from "./diff";

const WIDTH = 200;
const MOST_LINES = 80;
/** Beyond this, comparing two texts would take seconds. */
const MOST_EDITS = 1000;
const SEE_JSON = "`preview --json` has the whole text";

/** Whoever can edit an object must not be able to draw on the terminal, or to forge a line. */
export function printable(text: string): string {
  return text.replace(/(?!\t)[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (one) => `\\u{${one.codePointAt(0)?.toString(16)}}`);
}

/** A long line is cut to the part in which it first differs from `other`. */
function clipped(text: string, other: string = ""): string {
  if (text.length <= WIDTH) return text;
  let same = 0;
  while (same < text.length && text[same] === other[same]) same += 1;
  const start = same < text.length ? Math.max(0, same - WIDTH / 4) : 0;
  const end = start + WIDTH;
  return `${start > 0 ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""} (${text.length} characters)`;
}

function spelt(value: unknown): string {
  return value === SECRET || value === UNKNOWN ? value : JSON.stringify(value);
}

function lineDiff(from: string, to: string): string[] {
  const patch = structuredPatch("", "", from, to, "", "", { context: 2, maxEditLength: MOST_EDITS });
  if (!patch) return [`      ${from.split("\n").length} lines become ${to.split("\n").length}; ${SEE_JSON}`];
  const lines = patch.hunks.flatMap(({ newStart, lines: own }) => {
    const first = (sign: string): string => own.find((line) => line.startsWith(sign))?.slice(1) ?? "";
    const shown = own
      .filter((line) => !line.startsWith("\\"))
      .map((line) => `${line[0]}     ${clipped(line.slice(1), first(line[0] === "+" ? "-" : "+"))}`);
    return [...(newStart > 1 ? [`      @@ line ${newStart}`] : []), ...shown];
  });
  const hidden = lines.length - MOST_LINES;
  return hidden > 1 ? [...lines.slice(0, MOST_LINES), `      and ${hidden} more lines; ${SEE_JSON}`] : lines;
}

function fieldLines({ path, from, to, by }: FieldChange, isKept: boolean): string[] {
  const author = by ? ` (set by ${by})` : "";
  const [before, after] = [spelt(from), spelt(to)];
  if (isKept) return [`= ${path}: ${clipped(before)}${author}`];
  const sign = from === null ? "+" : to === null ? "-" : "~";
  const texts = [from ?? "", to ?? ""].filter((value): value is string => typeof value === "string");
  if (texts.length === 2 && texts.some((text) => text.trimEnd().includes("\n")))
    return [`${sign} ${path}:${author}`, ...lineDiff(...(texts as [string, string]))];
  const values = [...(from === null ? [] : [clipped(before, after)]), ...(to === null ? [] : [clipped(after, before)])];
  return [`${sign} ${path}: ${values.join(" → ")}${author}`];
}

export function entryTitle(entry: DiffEntry): string {
  const restart = entry.kind === "Job" ? "it runs again" : "its pods restart";
  const notes = [entry.reason, entry.restarts && restart].filter(Boolean);
  return printable(describeEntry(entry) + (notes.length > 0 ? ` (${notes.join("; ")})` : ""));
}

export function entryFields({ action, fields }: DiffEntry): string[] {
  return fields.flatMap((field) => fieldLines(field, action === "keep")).map(printable);
}
