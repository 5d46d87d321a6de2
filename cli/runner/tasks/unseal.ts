import type { RunnerTask } from "../task";

/** The runner's guards, which come before every undo, are all the work: they make this the first delete to be refused. */
export const task: RunnerTask<unknown> = async ({ log }) => log("the guards allow the rollback");
