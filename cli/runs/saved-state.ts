import type { StackPart } from "../../adapters/backup/stack-part";
import { makeRecordsPrivate, type Stack } from "../../adapters/stack";
import { resumeEngine } from "./changes";

/** In the place of whatever state there is, and under the passphrase that is exported now. */
export async function importSavedState(stack: Stack, { state }: StackPart): Promise<void> {
  makeRecordsPrivate(stack.root);
  await (await resumeEngine(stack)).editState(() => ({}));
  await (await resumeEngine(stack)).importPlainState({ ...state, pending_operations: [] });
}
