import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { messageOf, NestorError } from "../../model/common/errors";
import { encodingOf } from "../system/text-encoding";
import type { Stack } from ".";
import { shownPath } from "./topology-file";

/** A relative path is looked for beside the topology, then in the project's folder. `key` is where it was named. */
export function findNamed({ file, root }: Stack, key: string, named: string): string {
  const spelt = named.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => homedir());
  const places = [...new Set([path.resolve(path.dirname(file), spelt), path.resolve(root, spelt)])];
  const found = places.find((place) => fs.existsSync(place));
  if (found) return found;
  throw new NestorError(
    `${shownPath(file)}: ${key}: there is no ${places.map(shownPath).join(" or ")}. Mend the path.`,
  );
}

export function readNamed(stack: Stack, key: string, named: string): string {
  const file = findNamed(stack, key, named);
  try {
    const bytes = fs.readFileSync(file);
    return encodingOf(bytes).decode(bytes);
  } catch (error) {
    throw new NestorError(`${shownPath(stack.file)}: ${key}: cannot read ${shownPath(file)}: ${messageOf(error)}`);
  }
}
