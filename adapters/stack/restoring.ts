// How far a restore has come, so that it can be run again, and nothing else runs before it has ended.
import fs from "node:fs";
import path from "node:path";
import { Refusal } from "../../model/common/errors";
import { readIfPresent, writeAtomically } from "../system/files";
import { shareFiles } from "./shared-files";
import type { Stack } from ".";

/**
 * While `rebuilding`, the cluster is an empty one that the restore may reset. While `filling`, its claims wait for their
 * data. `mounting` is an ordinary `up`.
 */
export type RestoreStage = "rebuilding" | "filling" | "mounting";

const markPath = (stack: Stack): string => path.join(stack.folder, "restoring");

export function restoreStage(stack: Stack): RestoreStage | undefined {
  return readIfPresent(markPath(stack)) as RestoreStage | undefined;
}

export async function setRestoreStage(stack: Stack, stage: RestoreStage | undefined): Promise<void> {
  if (stage) writeAtomically(markPath(stack), stage);
  else fs.rmSync(markPath(stack), { force: true });
  await shareFiles(stack);
}

export function refuseHalfRestored(stack: Stack): void {
  if ((restoreStage(stack) ?? "mounting") === "mounting" || stack.scope?.isOfRestore) return;
  throw new Refusal(`a restore of ${stack.name} did not finish. Run \`nestor backup restore -s ${stack.name}\` again.`);
}
