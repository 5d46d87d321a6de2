import execa from "execa";
import { phaseOfUrn } from "../../model/engine/state";
import { runOfCli } from "./run-folder";

/** The phases that these arguments of the engine confine a run to. None, if it is not confined. */
export function phasesTargetedBy(args: readonly string[]): string[] {
  if (args.includes("--target-dependents")) return [];
  return [...new Set(args.flatMap((arg, at) => (/^(-t|--target)$/.test(args[at - 1] ?? "") && phaseOfUrn(arg)) || []))];
}

/** Under bare `pulumi`, only the command line of the engine above this process says so. */
export function targetedPhases(): readonly string[] {
  const given = runOfCli();
  if (given) return given.targeted;
  for (let pid = String(process.ppid); Number(pid) > 1;) {
    const { stdout } = execa.sync("ps", ["-ww", "-o", "ppid=", "-o", "args=", "-p", pid], { reject: false });
    const [parent = "", ...args] = (stdout ?? "").trim().split(/[\s=]+/);
    if (args.some((arg) => /^(up|update|preview)$/.test(arg))) return phasesTargetedBy(args);
    pid = parent;
  }
  return [];
}
