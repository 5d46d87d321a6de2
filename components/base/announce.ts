// How the program adds to the plan what the engine can't see. Under bare `pulumi`, it goes to the engine's log.
import * as pulumi from "@pulumi/pulumi";
import { tell } from "../../adapters/engine/run-folder";
import { describeEntry, type DiffEntry } from "../../model/engine/diff";
import { entryFields, entryTitle } from "../../model/engine/diff-text";

/** Call it in a preview and in an `up` alike, and with no secret in the fields. */
export function announceDiff(phase: string, diff: DiffEntry): void {
  if (tell({ kind: "diff", phase, message: describeEntry(diff), diff })) return;
  void pulumi.log.info([`${phase}: ${entryTitle(diff)}`, ...entryFields(diff).map((line) => `  ${line}`)].join("\n"));
}

export function announce(phase: string, effects: readonly string[]): void {
  for (const message of effects) {
    if (!tell({ kind: "effect", phase, message })) void pulumi.log.info(`${phase}: ${message}`);
  }
}
