import fs from "node:fs";
import path from "node:path";
import { devicePath } from "../../../model/topology/ceph-disks";
import { NestorError } from "../../../model/common/errors";
import type { Disk } from "../../../model/topology/types";
import { entriesOf } from "../../system/files";
import { run } from "../../system/process";

export const LOOP_MAJOR = 7;
/** Each node is denied these loop devices one by one, bar its own. */
export const GUARDED_LOOPS = 256;

export interface AttachedDisk {
  /** Where the node sees it. */
  readonly path: string;
  readonly minor: number;
}

function disksFolder(nodeFolder: string): string {
  return path.join(nodeFolder, "disks");
}

/** Backs each disk with a sparse file, which keeps its data over a restart and may grow. */
export async function attachDisks(nodeFolder: string, disks: readonly Disk[]): Promise<AttachedDisk[]> {
  const attached: AttachedDisk[] = [];
  for (const disk of disks) {
    const file = path.join(disksFolder(nodeFolder), encodeURIComponent(devicePath(disk.name)));
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.appendFileSync(file, "", { mode: 0o600 });
    if (fs.statSync(file).size < disk.bytes) fs.truncateSync(file, disk.bytes);
    const loop = path.basename((await run("losetup", ["--find", "--show", file])).trim());
    const minor = Number(fs.readFileSync(`/sys/class/block/${loop}/dev`, "utf8").split(":")[1]);
    if (minor >= GUARDED_LOOPS) {
      throw new NestorError(`Too many loop devices are in use to add the disk ${disk.name}. Declare fewer disks.`);
    }
    attached.push({ path: devicePath(disk.name), minor });
  }
  return attached;
}

/** Detaches the loop devices that are backed by this node's files, and no other. */
export async function detachDisks(nodeFolder: string): Promise<void> {
  for (const entry of entriesOf(disksFolder(nodeFolder))) {
    const file = path.join(disksFolder(nodeFolder), entry);
    const loops = await run("losetup", ["--list", "--noheadings", "--output=NAME", "--associated", file]);
    for (const loop of loops.split("\n").filter(Boolean)) await run("losetup", ["--detach", loop.trim()]);
  }
}
