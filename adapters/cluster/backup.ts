import fs from "node:fs";
import path from "node:path";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import {
  checksumHolds,
  clusterOfSnapshot,
  SNAPSHOT_FOLDER,
  storedSnapshots,
  type StoredSnapshot,
} from "../../model/cluster/etcd-snapshot";
import { ANSIBLE_FOLDER } from "../ansible/run";
import { changeNode } from "../hosts/change";
import { runOnNode } from "../hosts/ssh";
import type { Stack } from "../stack";
import { observeControlPlane, requireCluster } from "./control-plane";
import type { Work } from "./session";

/** Sent along, since an adopted cluster's nodes don't have it. */
const SCRIPT = path.join(ANSIBLE_FOLDER, "roles", "node", "files", "etcd-snapshot");
const PART_MIB = 64;
const READ_PART = `dd if="$1" bs=1M skip="$2" count=${PART_MIB} status=none | base64 -w0`;

export interface Fetched {
  readonly node: string;
  readonly snapshot: Buffer;
  /** Absent from a fresh one. */
  readonly takenAt?: number;
}

/** In parts, since a command's output is text of a bounded size. */
export async function download(stack: Stack, node: string, file: string): Promise<Buffer> {
  const parts: Buffer[] = [];
  do {
    const read = ["sh", "-c", READ_PART, "sh", file, String(parts.length * PART_MIB)];
    parts.push(Buffer.from(await runOnNode(stack, node, read, { sudo: true }), "base64"));
  } while (parts.at(-1)?.length === PART_MIB * 2 ** 20);
  return Buffer.concat(parts);
}

/** One node's failure leaves the others to try. A refusal, or a bug, does not. */
function causeOf(error: unknown): string {
  if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
  return messageOf(error);
}

/** A fresh snapshot, from the first member that can give one. */
export async function fetchSnapshot(work: Work): Promise<Fetched> {
  const { stack, progress } = work;
  const causes: string[] = [];
  for (const node of (await observeControlPlane(work)).members) {
    try {
      progress(`taking a snapshot on ${node}`);
      const input = fs.readFileSync(SCRIPT);
      const save = { name: "etcd-snapshot", command: ["python3", "-", "backup"], sharesLock: true };
      const file = await changeNode(stack, node, save, { input });
      const snapshot = await download(stack, node, file.trim());
      if (checksumHolds(snapshot)) return { node, snapshot };
      causes.push(`The snapshot of ${node} was damaged on its way here.`);
    } catch (error) {
      causes.push(causeOf(error));
    }
  }
  throw new NestorError(
    `No member of etcd gave a snapshot:\n${causes.join("\n")}\n` +
      "Add --stored to bring home the newest one that the nodes keep.",
  );
}

/** The newest sound snapshot of this cluster that a control node keeps. etcd may be down. */
export async function fetchStoredSnapshot(work: Work): Promise<Fetched> {
  const { stack, progress } = work;
  const { members } = await observeControlPlane(work);
  const passOver = (cause: string): void => progress(`passed over: ${cause}`);
  const stored: StoredSnapshot[] = [];
  for (const node of members) {
    try {
      const names = await runOnNode(stack, node, ["ls", SNAPSHOT_FOLDER], { sudo: true });
      stored.push(...storedSnapshots(node, names.split("\n")));
    } catch (error) {
      passOver(causeOf(error));
    }
  }
  for (const { node, file, takenAt } of stored.sort((a, b) => b.takenAt - a.takenAt)) {
    try {
      progress(`reading ${file} on ${node}`);
      const snapshot = await download(stack, node, file);
      if (!checksumHolds(snapshot)) passOver("it is damaged");
      else if (clusterOfSnapshot(snapshot) !== requireCluster(stack)) passOver("it is not of this cluster");
      else return { node, snapshot, takenAt };
    } catch (error) {
      passOver(causeOf(error));
    }
  }
  throw new NestorError(
    `There is no sound snapshot in ${SNAPSHOT_FOLDER} on ${members.join(", ")}. If etcd runs, leave out --stored.`,
  );
}
