import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../model/common/errors";
import { operatorHome } from "../system/project";
import { shownPath } from "../system/user-file";
import type { Stack } from ".";

/** A relative path is looked for beside the topology, then in the project's folder. */
export function placesOf({ file, root }: Stack, named: string): string[] {
  const spelt = named.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => operatorHome());
  return [...new Set([path.resolve(path.dirname(file), spelt), path.resolve(root, spelt)])];
}

/** A broken link counts as there, so that reading it names the real cause. */
function isThere(place: string): boolean {
  try {
    return Boolean(fs.lstatSync(place));
  } catch (error) {
    return !["ENOENT", "ENOTDIR"].includes((error as NodeJS.ErrnoException).code ?? "");
  }
}

/** Starts any error of `read` with the topology's `key`, which names the file. */
export function underKey<T>(stack: Stack, key: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof NestorError ? new NestorError(`${shownPath(stack.file)}: ${key}: ${error.message}`) : error;
  }
}

/** Finds the file that the topology's `key` names, and gives its path to `read`. */
export function readNamed<T>(stack: Stack, key: string, named: string, read: (file: string) => T): T {
  return underKey(stack, key, () => {
    const places = placesOf(stack, named);
    const found = places.find((place) => fs.existsSync(place)) ?? places.find(isThere);
    if (!found) throw new NestorError(`there is no ${places.map(shownPath).join(" or ")}. Fix the path.`);
    return read(found);
  });
}
