import type { Stack } from "../adapters/stack";

export interface Invocation {
  /** The positional arguments, variadic ones included. */
  readonly args: readonly string[];
  /** By camel-cased long name, global ones included. */
  readonly options: Readonly<Record<string, unknown>>;
  /** The stack that `-s`, `-f` or the selection names. Prints its warnings, and applies the rules of `changes`. */
  stack(): Promise<Stack>;
  /** Prints `document` under `--json`, and `text()` otherwise. */
  report(document: unknown, text: () => string): void;
  /** Passes with `--yes`, asks on a terminal, and otherwise throws a usage error. */
  confirm(question: string): Promise<void>;
  /** The same, for a question that may be answered no. */
  agrees(question: string): Promise<boolean>;
}

/** Each file in commands/ exports one as `run`. It returns its exit code, or nothing for 0. */
export type CommandRunner = (invocation: Invocation) => Promise<number | void>;

/** What `--help`, completion and the command reference know of a command, without loading it. */
export interface CommandSpec {
  /** `up`, or `stack validate`, whose code is in commands/stack-validate.ts. */
  readonly name: string;
  /** As commander takes them: `<phase>`, `[args...]`. */
  readonly arguments?: string;
  readonly summary: string;
  /** `changes` needs `-s` on prod and takes `--yes`; `reads` also takes `-f`; `none` has no stack. */
  readonly stack: "changes" | "reads" | "none";
  /** For a `changes` command that, given these, only reads. */
  readonly onlyReads?: (options: Invocation["options"], args: readonly string[]) => boolean;
  /**
   * A `changes` command holds the stack's lock from `stack()` to its end, unless it says otherwise here.
   * `engine` is refused while another holds it. Pulumi then takes it, and `withEngineLock` does for all other work.
   */
  readonly lock?: "engine" | "none";
  /** It runs without the identity record that a shared backend has. */
  readonly offline?: boolean;
  readonly json?: boolean;
  /** All that follows the first argument belongs to the tool that it runs. */
  readonly passThrough?: boolean;
  /** Runs when only its group is named. */
  readonly isDefault?: boolean;
  /** Flags as commander takes them, with their help. */
  readonly options?: Readonly<Record<string, string>>;
  readonly examples: readonly string[];
}

export type Flag = readonly [flags: string, help: string];

export const STACK_FLAG: Flag = ["-s, --stack <name>", "the stack, which reads topologies/<name>.yaml"];
const FILE_FLAG: Flag = ["-f, --file <path>", "read this topology file"];
const YES_FLAG: Flag = ["-y, --yes", "skip the question, never a check"];
const JSON_FLAG: Flag = ["--json", "print one JSON document"];

/** The flags that a command has in common with others. */
export function sharedFlagsOf({ stack, json, onlyReads }: CommandSpec): Flag[] {
  const byAccess = { none: [], reads: [STACK_FLAG, FILE_FLAG], changes: [STACK_FLAG, YES_FLAG] };
  return [...byAccess[stack], ...(onlyReads ? [FILE_FLAG] : []), ...(json ? [JSON_FLAG] : [])];
}

export function flagsOf(spec: CommandSpec): Flag[] {
  return [...sharedFlagsOf(spec), ...Object.entries(spec.options ?? {})];
}
