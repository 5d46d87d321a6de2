import fs from "node:fs";
import { writeAtomically } from "../adapters/files";
import { messageOf, NestorError } from "../model/errors";

/** Writes what `-o` asked for. */
export function writeOutput(file: string, text: string): void {
  try {
    const existing = fs.statSync(file, { throwIfNoEntry: false });
    writeAtomically(file, text, existing ? existing.mode & 0o777 : 0o644);
  } catch (error) {
    throw new NestorError(`Cannot write ${file} (${messageOf(error)}). Name another file.`);
  }
  console.error(`Wrote ${file}.`);
}
