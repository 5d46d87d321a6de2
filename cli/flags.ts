import type { CommandSpec } from "./command";

export type Flag = readonly [flags: string, help: string];

export const STACK_FLAG: Flag = ["-s, --stack <name>", "the stack, which reads topologies/<name>.yaml"];
const FILE_FLAG: Flag = ["-f, --file <path>", "read this topology file"];
const YES_FLAG: Flag = ["-y, --yes", "skip the question, never a proof"];
const JSON_FLAG: Flag = ["--json", "print one JSON document"];

/** The flags that a command has in common with others. */
export function sharedFlagsOf({ stack, json, onlyReads }: CommandSpec): Flag[] {
  const byAccess = { none: [], reads: [STACK_FLAG, FILE_FLAG], changes: [STACK_FLAG, YES_FLAG] };
  return [...byAccess[stack], ...(onlyReads ? [FILE_FLAG] : []), ...(json ? [JSON_FLAG] : [])];
}

export function flagsOf(spec: CommandSpec): Flag[] {
  return [...sharedFlagsOf(spec), ...Object.entries(spec.options ?? {})];
}
