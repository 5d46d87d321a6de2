import path from "node:path";
import { NO_TAKE_OVER, takeOverSchema, type TakeOver } from "../../model/cluster/take-over";
import { Refusal } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { readIfPresent, writeAtomically } from "../system/files";
import type { Stack } from ".";

const fileOf = (stack: Stack): string => path.join(stack.folder, "take-over.json");

export function readTakeOver(stack: Stack): TakeOver {
  const text = readIfPresent(fileOf(stack));
  const found = text === undefined ? NO_TAKE_OVER : parsedAs(takeOverSchema, text);
  if (found) return found;
  throw new Refusal(
    `${fileOf(stack)} is damaged. Restore it, or move it away and run \`nestor stack adopt -s ${stack.name} --take-over all\`.`,
  );
}

export function writeTakeOver(stack: Stack, takeOver: TakeOver): void {
  writeAtomically(fileOf(stack), `${JSON.stringify(takeOver, null, 2)}\n`);
}
