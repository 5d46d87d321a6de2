import { randomBytes } from "node:crypto";
import path from "node:path";
import { Refusal } from "../../model/common/errors";
import { IDENTITY_FORMAT, recordSchema, recoveryHint, type IdentityRecord } from "../../model/hosts/identity";
import { readIfPresent, withFileLock, writeAtomically } from "../system/files";
import { RECORD_FILE, shareFiles } from "./shared-files";
import type { Stack } from ".";
import { parsedAs } from "../../model/common/json";

export function recordPath(stack: Stack): string {
  return path.join(stack.folder, RECORD_FILE);
}

export function readRecord(stack: Stack): IdentityRecord | undefined {
  const text = readIfPresent(recordPath(stack));
  if (text === undefined) return undefined;
  const record = parsedAs(recordSchema, text);
  if (record?.stack === stack.name) return record;
  const fault = record ? `belongs to the stack ${record.stack}` : "is damaged, or was written by a newer nestor";
  throw new Refusal(
    `${recordPath(stack)} ${fault}. Restore it, or move it away and run \`nestor stack recover -s ${stack.name}\` or, ` +
      `with no backup or copy, \`nestor stack adopt -s ${stack.name}\`.`,
  );
}

export function requireRecord(stack: Stack): IdentityRecord {
  const record = readRecord(stack);
  if (record) return record;
  throw new Refusal(
    `the stack ${stack.name} is bound to no cluster. Mount it with \`nestor up -s ${stack.name}\`, ` +
      `or bind it to one that another tool made with \`nestor stack adopt -s ${stack.name}\`. ${recoveryHint(stack.name)}`,
  );
}

/** Changes the record under its lock, creating it if there is none. A shared backend gets it at once. */
export function updateRecord(
  stack: Stack,
  change: (record: IdentityRecord) => IdentityRecord = (record) => record,
): Promise<IdentityRecord> {
  return withFileLock(recordPath(stack), async () => {
    const fresh = {
      format: IDENTITY_FORMAT,
      stack: stack.name,
      id: randomBytes(8).toString("hex"),
      hosts: {},
    } as const;
    const changed = change(readRecord(stack) ?? fresh);
    const record = { ...changed, driver: changed.driver ?? stack.topology.driver };
    writeAtomically(recordPath(stack), `${JSON.stringify(record, null, 2)}\n`);
    await shareFiles(stack);
    return record;
  });
}

/** For a node that has left the cluster, or a machine that nestor is about to create anew. */
export async function forgetHost(stack: Stack, node: string): Promise<void> {
  await updateRecord(stack, (record) => ({
    ...record,
    hosts: Object.fromEntries(Object.entries(record.hosts).filter(([name]) => name !== node)),
  }));
}

export function refuseChangedDriver(stack: Stack, { driver }: IdentityRecord): void {
  if (!driver || driver === stack.topology.driver) return;
  throw new Refusal(
    `the stack ${stack.name} is bound to other machines than its file describes: expected the driver ${driver}, ` +
      `found ${stack.topology.driver}. Put the kind and driver back in ${stack.file}, or give this topology a new name.`,
  );
}
