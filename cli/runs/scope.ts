// The phases that a command line names.
import { readState } from "../../adapters/engine/state";
import type { Stack } from "../../adapters/stack";
import { refuseHeld } from "../../adapters/stack/holds";
import { UsageError, type NestorError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { hasUnfinishedChange } from "../../model/engine/declarations";
import type { Scope } from "../../model/engine/scope";
import { recordedPhases } from "../../model/engine/state";
import { sequenceOf } from "../../model/phase/sequence";
import { namesOfPhase } from "../../model/topology/addons";
import type { Invocation } from "../command";

/** A phase of the file, or one that only state still has. */
export function requirePhase(stack: Stack, phase: string): void {
  const inFile = [...sequenceOf(stack.topology), ...(stack.topology.retiredPhases ?? [])];
  if (inFile.includes(phase)) return;
  const known = [...new Set([...inFile, ...recordedPhases(readState(stack).resources ?? []).map(({ name }) => name)])];
  if (!known.includes(phase))
    throw new UsageError(`${stack.name} has no phase ${JSON.stringify(phase)}. ${suggest(phase, known)}`);
}

/** The stack, with the scope of `--only`, `--skip` and `--upgrade` or, with none of them, that of a saved plan. */
export function scoped(stack: Stack, options: Invocation["options"], saved?: Scope): Stack {
  const [only, skip, upgrade] = [options.only, options.skip, options.upgrade].map((values) =>
    (values as string[] | undefined)?.flatMap((value) => value.split(",")),
  );
  if (only && skip) throw new UsageError("Give --only or --skip, not both.");
  for (const phase of [...(only ?? skip ?? []), ...(upgrade ?? [])]) requirePhase(stack, phase);
  const leftOut = upgrade?.find((phase) => (only ? !only.includes(phase) : skip?.includes(phase)));
  if (leftOut) throw new UsageError(`--upgrade names ${leftOut}, which ${only ? "--only" : "--skip"} leaves out.`);
  return { ...stack, scope: only || skip || upgrade ? { only, skip, upgrade } : saved };
}

/** A command that is asked for a held phase by name must not end as if it had applied it. */
export function refuseHeldScope(stack: Stack): void {
  const { only = [], upgrade = [] } = stack.scope ?? {};
  refuseHeld(
    stack,
    [...only, ...upgrade].flatMap((phase) => namesOfPhase(stack.topology, phase)),
  );
}

/** The error of a run, with `revert` named for each phase that a change has broken. */
export function withWayBack(stack: Stack, error: NestorError, failed: readonly string[]): NestorError {
  const stored = error.exitCode === 1 && failed.length > 0 ? (readState(stack).resources ?? []) : [];
  for (const phase of failed.filter((name) => hasUnfinishedChange(stored, name)))
    error.message += `\n\n\`nestor revert ${phase} -s ${stack.name}\` goes back to what it declared when its gate last held.`;
  return error;
}
