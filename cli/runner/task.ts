import type { Stack } from "../../adapters/stack";

export interface TaskContext<Input> {
  readonly stack: Stack;
  readonly phase: string;
  readonly input: Input;
  /** Appends to the phase's log file. Never give it a secret. */
  readonly log: (text: string) => void;
  /** Shows a few words on the phase's live line. */
  readonly progress: (text: string) => void;
}

/** Each file in tasks/ exports one as `task`. The stack's identity is proved before it runs. */
export type RunnerTask<Input = undefined> = (context: TaskContext<Input>) => Promise<string | void>;
