import { NestorError } from "../common/errors";

export type KeyPath = readonly (string | number)[];

export interface Problem {
  readonly path: KeyPath;
  /** What is wrong, then how to fix it. */
  readonly message: string;
  /** Other keys that it was judged on. It is dropped if one of them is itself at fault. */
  readonly given?: readonly KeyPath[];
}

const MOST_SHOWN = 50;

/** All that is wrong with a file, one line each. */
export class TopologyError extends NestorError {
  constructor(readonly problems: readonly string[]) {
    const hidden = problems.length - MOST_SHOWN;
    super([...problems.slice(0, MOST_SHOWN), ...(hidden > 0 ? [`… and ${hidden} more.`] : [])].join("\n"));
  }
}

export function showPath(path: KeyPath): string {
  return path.map((key, at) => (typeof key === "number" ? `[${key}]` : `${at ? "." : ""}${printable(key)}`)).join("");
}

function printable(key: string): string {
  return /^[\w./-]{1,80}$/.test(key) ? key : quoted(key);
}

/** The user's text, short, on one line, and with what is invisible made visible. */
export function quoted(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text).replace(/\p{C}|(?! )\p{Z}/gu, escape);
}

export function overlap(a: KeyPath, b: KeyPath): boolean {
  return a.every((key, at) => at >= b.length || key === b[at]);
}
