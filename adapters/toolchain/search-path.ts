import fs from "node:fs";
import path from "node:path";
import { searchPath } from "../system/process";

export function isExecutable(file: string): boolean {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

/** A program of the user's own. The folders that set-up fills don't count, so that no link leads to itself. */
export function findOnPath(program: string): string | undefined {
  return searchPath()
    .split(path.delimiter)
    .filter((folder) => path.isAbsolute(folder) && !path.resolve(folder).endsWith(path.join(".tools", "bin")))
    .map((folder) => path.join(folder, program))
    .find(isExecutable);
}
