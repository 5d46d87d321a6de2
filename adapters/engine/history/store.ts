import fs from "node:fs";
import path from "node:path";
import { parseHistory, type History, type RunRecord } from "../../../model/engine/history/record";
import { readIfPresent } from "../../system/files";
import type { Stack } from "../../stack";

export function historyPath(stack: Stack): string {
  return path.join(stack.folder, "history.jsonl");
}

export function readHistory(stack: Stack): History {
  return parseHistory(readIfPresent(historyPath(stack)) ?? "");
}

/** Never rewrites the file. The leading newline keeps this record apart from one that a crash left torn. */
export function appendRun(stack: Stack, run: RunRecord): void {
  fs.mkdirSync(stack.folder, { recursive: true });
  fs.appendFileSync(historyPath(stack), `\n${JSON.stringify(run)}\n`, { flush: true });
}
