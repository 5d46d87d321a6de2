import type { ErrorCode, YAMLError } from "yaml";

export interface LineFault {
  readonly line: number;
  readonly message: string;
}

/** Causes that the parser reports only by their consequences, often lines away. */
const TELLTALES: readonly (readonly [RegExp, string])[] = [
  [/^ *\t\s*[^\s#]/, "a tab is used to indent. Indent with spaces."],
  [/^```/, "this is a Markdown fence. Remove the line."],
  [/^(<{7}|>{7}) /, "this marks a merge conflict. Resolve it."],
];

const REMEDIES: Partial<Record<ErrorCode, string>> = {
  BAD_INDENT: "the indentation is off, or a bracket is not closed. Line the entry up with its siblings.",
  BLOCK_AS_IMPLICIT_KEY: "a mapping starts inside a value. Check the indentation, and quote a value that holds `: `.",
  MULTILINE_IMPLICIT_KEY: "a key runs over several lines. Check for a missing colon, or a missing space after one.",
  RESOURCE_EXHAUSTION: "the nesting runs away. Is this a topology?",
};

/** Why a text is not YAML, with at most one cause a line. */
export function syntaxFaults(
  text: string,
  errors: readonly YAMLError[],
  lineAt: (offset: number) => number,
): LineFault[] {
  const evident = text
    .split("\n")
    .flatMap((content, index) =>
      TELLTALES.filter(([sign]) => sign.test(content)).map(([, message]) => ({ line: index + 1, message })),
    );
  if (evident.length > 0) return evident;
  const byLine = new Map<number, string>();
  for (const { code, message, pos } of errors) {
    const cause = message.replace(/\p{C}/gu, " ").slice(0, 120);
    const remedy = REMEDIES[code] ?? `this is not valid YAML (${cause}). Check the quotes, colons and indentation.`;
    if (!byLine.has(lineAt(pos[0]))) byLine.set(lineAt(pos[0]), remedy);
  }
  return [...byLine].map(([line, message]) => ({ line, message })).sort((a, b) => a.line - b.line);
}
