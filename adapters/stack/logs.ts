import fs from "node:fs";
import path from "node:path";
import type { Stack } from ".";

const ROTATE_AT_BYTES = 5 * 2 ** 20;

/** `name` is a phase, or `engine`. */
export function logPath(stack: Stack, name: string): string {
  return path.join(stack.folder, "logs", `${name}.log`);
}

export function openLog(stack: Stack, name: string): (text: string) => void {
  const file = logPath(stack, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  if ((fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0) > ROTATE_AT_BYTES) fs.renameSync(file, `${file}.1`);
  return (text) => {
    try {
      fs.appendFileSync(file, text.endsWith("\n") ? text : `${text}\n`, { mode: 0o600 });
    } catch (error) {
      // A log is written from the handlers of a program's output, where an error would end us under that program.
      if ((error as NodeJS.ErrnoException).code !== "ENOSPC") throw error;
    }
  };
}
