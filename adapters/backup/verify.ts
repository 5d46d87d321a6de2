import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { CONTROL_PLANE, MANIFEST, manifestSchema, missingParts, STACK_PART } from "../../model/backup/catalogue";
import type { Backup, Manifest } from "../../model/backup/catalogue";
import { refuseUnfitSnapshot } from "../../model/cluster/etcd-snapshot";
import { NestorError } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { recordSchema, type IdentityRecord } from "../../model/hosts/identity";
import { RECORD_FILE } from "../stack/shared-files";
import { describeFailure, run } from "../system/process";
import type { StackPart } from "./create";
import type { Repository } from "./repository";

const LOCKED = 11;

export interface Verified {
  readonly backup: Backup;
  readonly manifest: Manifest;
  readonly part: StackPart;
  readonly record: IdentityRecord;
  /** Holds etcd.db, pki/ and, if Secrets are encrypted, encryption.yaml. */
  readonly folder: string;
}

export function dumpOf({ parts }: Backup, part: string): string[] {
  return ["dump", "--no-lock", parts[part] ?? "", `/${part}`];
}

export async function manifestOf(repository: Repository, backup: Backup): Promise<Manifest> {
  const manifest = parsedAs(manifestSchema, await repository.run(dumpOf(backup, MANIFEST)));
  if (manifest) return manifest;
  throw new NestorError(`The backup ${backup.id} was made by a newer nestor. Use that one.`);
}

function damaged({ name }: Repository, cause: string): NestorError {
  return new NestorError(
    `The backups in ${name} are damaged. Restore an earlier one by its id, use another copy, ` +
      `or see \`restic repair\` and take a new one.\n${cause}`,
  );
}

/** restic checks each piece of data against its hash as it reads it. */
async function readsWhole(repository: Repository, { parts }: Backup): Promise<boolean> {
  for (const snapshot of Object.values(parts)) {
    const dump = ["dump", "--no-lock", "--no-cache", snapshot, "/", "--target", os.devNull];
    if ((await repository.attempt(dump)).exitCode !== 0) return false;
  }
  return true;
}

/**
 * Reads every byte of the repository, and then what a restore starts from, into the private `folder`.
 * With `warn`, damage that spares this backup is only told.
 */
export async function verifyBackup(
  repository: Repository,
  backup: Backup,
  folder: string,
  warn?: (text: string) => void,
): Promise<Verified> {
  // A check takes the repository for itself, which one that is read-only does not allow.
  const isWritable = (await repository.attempt(["unlock"])).exitCode === 0;
  const check = await repository.attempt(["check", "--read-data", "--quiet", ...(isWritable ? [] : ["--no-lock"])]);
  if (check.exitCode === LOCKED) {
    throw new NestorError(
      `${repository.name} is in use. Wait for that backup to end; a dead one's lock lasts 30 minutes.`,
    );
  }
  if (check.exitCode !== 0) {
    if (!warn || !(await readsWhole(repository, backup))) throw damaged(repository, describeFailure(check));
    warn(`other backups in ${repository.name} are damaged, and ${backup.id} is whole. See \`restic repair\`.`);
  }
  const manifest = await manifestOf(repository, backup);
  const missing = missingParts(backup, manifest);
  if (missing.length > 0) throw damaged(repository, `${backup.id} lacks ${missing.join(", ")}.`);

  const part = JSON.parse(await repository.run(dumpOf(backup, STACK_PART))) as StackPart;
  const record = parsedAs(recordSchema, part.files[RECORD_FILE] ?? "");
  if (!record?.fingerprint) throw damaged(repository, `${backup.id} has no identity record.`);
  const archive = path.join(folder, CONTROL_PLANE);
  await repository.run([...dumpOf(backup, CONTROL_PLANE), "--target", archive]);
  await run("tar", ["-xf", archive, "-C", folder]);
  const snapshot = fs.readFileSync(path.join(folder, "etcd.db"));
  refuseUnfitSnapshot(snapshot, `the snapshot in ${backup.id}`, record.stack, record.fingerprint);
  return { backup, manifest, part, record, folder };
}
