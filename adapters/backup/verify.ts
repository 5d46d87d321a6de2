import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { CONTROL_PLANE, manifestPart, manifestSchema, missingParts } from "../../model/backup/catalogue";
import type { Backup, Manifest } from "../../model/backup/catalogue";
import { refuseUnfitSnapshot } from "../../model/cluster/etcd-snapshot";
import { NestorError } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { describeFailure, run } from "../system/process";
import { dumpOf, type Repository } from "./repository";
import type { SavedStack } from "./stack-part";

const LOCKED = 11;

/** All that a control plane is rebuilt from: a backup, or the nodes' copy. */
export interface RestorePoint extends SavedStack {
  /** When etcd was saved. */
  readonly date: string;
  readonly manifest: Manifest;
  /** Holds etcd.db, pki/ and, if Secrets are encrypted, encryption.yaml. */
  readonly folder: string;
}

export interface Verified extends RestorePoint {
  readonly backup: Backup;
}

/** Opens the control-plane.tar in its folder, and refuses a snapshot that is damaged or of another cluster. */
export async function unpackControlPlane({ folder, source, record }: RestorePoint): Promise<void> {
  await run("tar", ["-xf", path.join(folder, CONTROL_PLANE), "-C", folder]);
  const snapshot = fs.readFileSync(path.join(folder, "etcd.db"));
  refuseUnfitSnapshot(snapshot, `the snapshot in ${source}`, record.stack, record.fingerprint ?? "");
}

export async function manifestOf(repository: Repository, backup: Backup): Promise<Manifest> {
  const manifest = parsedAs(manifestSchema, await repository.run(dumpOf(backup, manifestPart(backup))));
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

  const saved = await repository.savedStackOf(backup);
  if (!saved) throw damaged(repository, `${backup.id} has no identity record.`);
  await repository.run([...dumpOf(backup, CONTROL_PLANE), "--target", path.join(folder, CONTROL_PLANE)]);
  const verified = { ...saved, date: backup.date, backup, manifest, folder };
  await unpackControlPlane(verified);
  return verified;
}
