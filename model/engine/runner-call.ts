// What a Command in state and the runner agree on. Changing any of it changes users' state.

/** Relative to the project, so that a stack survives its folder being moved. */
export const RUNNER = ".tools/bin/nestor-runner";

export interface RunnerEnvironment {
  readonly NESTOR_STACK: string;
  /** The id in the identity record when the Command was made. */
  readonly NESTOR_STACK_ID: string;
  readonly NESTOR_PHASE: string;
  readonly NESTOR_INPUT: string;
  /** Goes up by one to run a phase's tasks and gate again. */
  readonly NESTOR_REVISION?: string;
  /** Changes with what the phase declares. */
  readonly NESTOR_DIGEST?: string;
  /** Goes up by one to wait for the gate again, when pods restart in a phase that declares the same. */
  readonly NESTOR_RESTARTS?: string;
}

/** The Commands that the base gives every phase. */
export const ENTRY = "entry";
export const ROLLBACK = "rollback";
export const READY_MARKER = "seal";
/** The Command of `bootstrap` whose output every generated secret derives from. */
export const SEED = "secret-seed";

/** The digest on the ready marker of a retired phase. */
export const RETIRED = "retired";

export function runnerCommand(task: string, mode: "do" | "undo"): string {
  // With a second command the shell stays the runner's parent, and takes the SIGKILL of a cancelled run in its place.
  return `${RUNNER} ${mode} ${task}; exit $?`;
}
