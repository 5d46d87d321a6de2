// A source that nestor ships no digest for is held to what the stack first mounted. That is in the identity record,
// so a clone or a pipeline with an empty cache trusts nothing anew.
import { NestorError } from "../../../model/common/errors";
import { describeSource } from "../../../model/upstream/sources";
import type { Stack } from "../../stack";
import { readRecord, recordPath, updateRecord } from "../../stack/identity-record";
import { sourceFolder, unpinnedFiles } from "./cache";

/** Call it once the sources are read, and before anything is done with their objects. */
export function refuseChangedSources(stack: Stack): void {
  const recorded = readRecord(stack)?.sources ?? {};
  for (const [file, { source, digest }] of unpinnedFiles()) {
    if ((recorded[file] ?? digest) === digest) continue;
    throw new NestorError(
      `The source ${describeSource(source)} has changed: it has SHA-256 ${digest}, and ${stack.name} has mounted ` +
        `${recorded[file]}. Delete ${sourceFolder(source)} to get it again. If you trust the new content, take ` +
        `"${file}" out of ${recordPath(stack)}.`,
    );
  }
}

/** For a run that is about to mount them. */
export async function recordSources(stack: Stack): Promise<void> {
  refuseChangedSources(stack);
  const recorded = readRecord(stack)?.sources ?? {};
  const added = [...unpinnedFiles()].flatMap(([file, { digest }]) => (recorded[file] ? [] : [[file, digest]]));
  if (added.length > 0)
    await updateRecord(stack, (record) => ({
      ...record,
      sources: { ...record.sources, ...Object.fromEntries(added) },
    }));
}
