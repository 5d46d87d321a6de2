import path from "node:path";
import { readIfPresent, writeAtomically } from "../system/files";

function selectionPath(root: string): string {
  return path.join(root, ".nestor", "selected-stack");
}

/** The stack that commands use when they are given neither `-s` nor `-f`. */
export function selectedStack(root: string): string | undefined {
  return readIfPresent(selectionPath(root))?.trim() || undefined;
}

export function selectStack(name: string, root: string): void {
  writeAtomically(selectionPath(root), `${name}\n`, 0o644);
}
