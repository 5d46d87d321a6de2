import { z } from "zod";
import { NestorError } from "../../model/common/errors";
import type { PhasePlan, Task } from "../../model/phase";
import { placeholdersIn } from "../../model/phase/placeholders";
import { allPhases, phaseNamed } from "../../model/phase/registry";
import { SHARED_TASKS } from "../bricks/tasks";
import { applyCrdsTask } from "./crds";
import { runHooks } from "./hooks";
import { awaitChecks, enterPhase, leavePhase, loadImages, allowRollback, retirePhase, wipePhase } from "./lifecycle";
import type { TaskContext, TaskDefinition, TaskResult } from "./task";

/** The nearest comes first, so that other phases load only when one of their tasks is borrowed. */
export function taskNamed(name: string, phase: string): TaskDefinition {
  const among = (tasks: readonly { name: string }[] = []): unknown => tasks.find((task) => task.name === name);
  const task =
    among([
      enterPhase,
      leavePhase,
      retirePhase,
      wipePhase,
      allowRollback,
      awaitChecks,
      loadImages,
      applyCrdsTask,
      runHooks,
    ]) ??
    among(phaseNamed(phase)?.tasks) ??
    among(SHARED_TASKS) ??
    among(allPhases().flatMap(({ tasks = [] }) => tasks));
  if (!task) throw new NestorError(`There is no task called ${name}. Add it to the \`tasks\` of the phase ${phase}.`);
  return task as TaskDefinition;
}

function inputFor(task: TaskDefinition, phase: string, input: unknown): unknown {
  const { data, error } = task.input.safeParse(input ?? undefined);
  if (!error) return data;
  throw new NestorError(
    `The phase ${phase} gives the task ${task.name} a wrong input. Fix its plan:\n${z.prettifyError(error)}`,
  );
}

export function runTask(name: string, context: TaskContext<unknown>): Promise<TaskResult> {
  const task = taskNamed(name, context.phase);
  return task.run({ ...context, input: inputFor(task, context.phase, context.input) });
}

export function checkCalls(phase: string, { steps, perimeter }: PhasePlan): void {
  const calls = steps.flatMap((step) => (step.kind === "tasks" ? step.tasks : []));
  for (const { run, undo, input } of [...calls, perimeter.nodeCleanup ?? []].flat() as Task[]) {
    const json = JSON.stringify(input ?? null);
    for (const task of [run, undo ?? run].map((name) => taskNamed(name, phase))) {
      // What a placeholder stands for is checked when the task runs.
      if (placeholdersIn(json).length === 0) inputFor(task, phase, JSON.parse(json));
    }
  }
}
