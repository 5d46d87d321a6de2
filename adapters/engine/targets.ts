import { phaseOfUrn } from "../../model/engine/state";
import { runningEngine } from "./ancestor";
import { runOfCli } from "./run-folder";

/** The phases that these arguments of the engine confine a run to. None, if it is not confined. */
export function phasesTargetedBy(args: readonly string[]): string[] {
  if (args.includes("--target-dependents")) return [];
  return [...new Set(args.flatMap((arg, at) => (/^(-t|--target)$/.test(args[at - 1] ?? "") && phaseOfUrn(arg)) || []))];
}

/** Under bare `pulumi`, only the command line of the engine above this process says so. */
export function targetedPhases(): readonly string[] {
  return runOfCli()?.targeted ?? phasesTargetedBy(runningEngine()?.args ?? []);
}
