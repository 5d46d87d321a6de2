import fs from "node:fs";
import { writeAtomically } from "../adapters/system/files";
import { isReplaceable } from "../adapters/system/user-file";
import { messageOf, NestorError, Refusal } from "../model/common/errors";

/** With no `mode`, a file that exists keeps its own. */
export function writeOutputSilently(file: string, content: string | Buffer, mode?: number): void {
  try {
    const existing = fs.statSync(file, { throwIfNoEntry: false });
    writeAtomically(file, content, mode ?? (existing ? existing.mode & 0o777 : 0o644));
  } catch (error) {
    throw new NestorError(`Cannot write ${file} (${messageOf(error)}). Name another file.`);
  }
}

/** Before an option writes to a file that the user names. `what` is what `isOwn` recognizes. */
export function refuseForeignFile(file: string, what: string, isOwn: (text: string) => boolean): void {
  if (isReplaceable(file, isOwn)) return;
  throw new Refusal(`${file} exists, and is not ${what}. Name another file, or remove that one.`);
}

/** Writes what `-o` asked for. */
export function writeOutput(file: string, text: string): void {
  writeOutputSilently(file, text);
  console.error(`Wrote ${file}.`);
}

/** Reads a file that the command line names. */
export function readInput(file: string, remedy: string): Buffer {
  try {
    return fs.readFileSync(file);
  } catch (error) {
    throw new NestorError(`Cannot read ${file} (${messageOf(error)}). ${remedy}`);
  }
}
