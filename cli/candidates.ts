import { phaseNames } from "../model/phase/registry";
import { COMMANDS, GROUPS } from "./catalogue";
import { flagsOf, STACK_FLAG, type CommandSpec, type Flag } from "./command";

export interface Candidate {
  readonly word: string;
  readonly help?: string;
}

function spellingsOf([flags]: Flag): string[] {
  return flags.split(/[ ,]+/).filter((part) => part.startsWith("-"));
}

function specOf(names: readonly string[]): CommandSpec | undefined {
  return COMMANDS.find(({ name }) => name === names[0] || name === names.slice(0, 2).join(" "));
}

function flagsAfter(names: readonly string[]): Flag[] {
  const spec = specOf(names) ?? COMMANDS.find(({ name, isDefault }) => isDefault && name.startsWith(`${names[0]} `));
  return [...(spec ? flagsOf(spec) : [STACK_FLAG]), ["-h, --help", "show the help"]];
}

function commandsAfter([group, ...rest]: readonly string[]): Candidate[] {
  const rows = COMMANDS.flatMap(({ name, summary }): [string, string][] => {
    const [first = "", second] = name.split(" ");
    if (group === undefined) return [[first, GROUPS[first] ?? summary]];
    return first === group && second && rest.length === 0 ? [[second, summary]] : [];
  });
  return [...new Map(rows)].map(([word, help]) => ({ word, help }));
}

/** A placeholder says what fits it: `<phase>`, or its choices, as in `<text|dot>`. */
function valuesFor(placeholder: string = ""): readonly string[] {
  const name = /[<[](.*?)(?:\.\.\.)?[>\]]/.exec(placeholder)?.[1] ?? "";
  if (name.includes("|")) return name.split("|");
  return name.startsWith("phase") ? phaseNames() : [];
}

function allCandidates(before: readonly string[], current: string, stacks: readonly string[]): Candidate[] {
  const plain = (words: readonly string[]): Candidate[] => words.map((word) => ({ word }));
  const names: string[] = [];
  let pending: Flag | undefined;
  for (const word of before) {
    if (pending) pending = undefined;
    else if (!word.startsWith("-")) names.push(word);
    else pending = flagsAfter(names).find((flag) => spellingsOf(flag).includes(word) && flag[0].includes("<"));
  }
  const spec = specOf(names);
  const given = spec ? names.length - spec.name.split(" ").length : 0;
  if (spec?.passThrough && given > 0) return [];
  if (pending) return plain(pending === STACK_FLAG ? stacks : valuesFor(pending[0]));
  if (current.startsWith("-")) {
    return flagsAfter(names).map((flag) => ({ word: spellingsOf(flag).at(-1) ?? "", help: flag[1] }));
  }
  if (!spec) return commandsAfter(names);
  const placeholder = spec.arguments?.split(" ")[given];
  return plain(placeholder === "<stack>" ? stacks : valuesFor(placeholder));
}

/** What may complete the last of `words`, which are all that follows `nestor`. */
export function candidatesFor(words: readonly string[], stacks: readonly string[]): Candidate[] {
  const current = words.at(-1) ?? "";
  return allCandidates(words.slice(0, -1), current, stacks).filter(({ word }) => word.startsWith(current));
}
