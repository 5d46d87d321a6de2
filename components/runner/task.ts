import { z } from "zod";
import type { Stack } from "../../adapters/stack";
import { NestorError } from "../../model/common/errors";
import type { TaskCall } from "../../model/phase";

export interface TaskContext<Input> {
  /** With the topology that the run began with, whatever the file says by now. */
  readonly stack: Stack;
  readonly phase: string;
  readonly input: Input;
  /** Appends to the phase's log file. Never give it a secret. */
  readonly log: (text: string) => void;
  /** Shows a few words on the phase's live line. */
  readonly progress: (text: string) => void;
}

export type PlanContext<Input> = Pick<TaskContext<Input>, "stack" | "phase" | "input">;

/** Its output or, from a check that does not apply, why not. */
export type TaskResult = string | void | { readonly skip: string };

export interface TaskDefinition<Input = unknown> {
  /** Kept in state. */
  readonly name: string;
  readonly input: z.ZodType<Input>;
  /** The stack's identity is verified first. It must be safe to repeat. */
  run(context: TaskContext<Input>): Promise<TaskResult>;
  /**
   * The lines that a plan shows for it, when its phase changes or needs repair and the cluster answers. It only reads,
   * and may refuse the run. Its input still has its placeholders.
   */
  foresee?(context: PlanContext<Input>): Promise<string[]>;
  /** Lets an undo past the guard on `disposable`, when it is part of an ordinary update. */
  destroysNothing?(context: TaskContext<Input>): boolean;
  /** For a plan. `undo` gets the same input. */
  call(input: Input, undo?: Pick<TaskDefinition<Input>, "name" | "run">): TaskCall & { readonly undo?: string };
}

export function defineTask<Input>(
  name: string,
  schema: z.ZodType<Input>,
  run: TaskDefinition<Input>["run"],
): TaskDefinition<Input> {
  // It goes into a command line.
  if (!/^[a-z][a-z0-9-]*$/.test(name))
    throw new NestorError(`"${name}" can't name a task. Use lower-case letters, digits and dashes.`);
  return { name, input: schema, run, call: (input, undo) => ({ run: name, undo: undo?.name, input }) };
}

/** For an input whose type is declared elsewhere: these fields are checked, and the others pass as they are. */
export function shaped<T>(fields: { [Field in keyof T]?: z.ZodType }): z.ZodType<T> {
  return z.looseObject(fields as z.ZodRawShape) as unknown as z.ZodType<T>;
}
