import { UsageError } from "../model/common/errors";
import { suggest } from "../model/common/suggestion";
import type { Invocation } from "./command";

type Options = Invocation["options"];

function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function textOption(options: Options, key: string): string | undefined {
  const value = options[key];
  return typeof value === "string" ? value : undefined;
}

export function oneOf<const T extends string>(what: string, value: string, choices: readonly T[]): T {
  const choice = choices.find((each) => each === value);
  if (choice !== undefined) return choice;
  throw new UsageError(`${what}: ${JSON.stringify(value)} is not known. ${suggest(value, choices)}`);
}

export function choiceOption<const T extends string>(
  options: Options,
  key: string,
  choices: readonly T[],
): T | undefined {
  const value = textOption(options, key);
  return value === undefined ? undefined : oneOf(flagOf(key), value, choices);
}

export function countOption(options: Options, key: string, min: number, max: number): number | undefined {
  const value = textOption(options, key);
  if (value === undefined) return undefined;
  if (/^\d+$/.test(value) && Number(value) >= min && Number(value) <= max) return Number(value);
  throw new UsageError(`${flagOf(key)} takes a whole number from ${min} to ${max}, not ${JSON.stringify(value)}.`);
}
