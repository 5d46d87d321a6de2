import fs from "node:fs";
import os from "node:os";
import { NestorError } from "../../model/common/errors";

/** For SSH's sockets. It is under /tmp because a socket's path has about 100 bytes, which macOS's TMPDIR half fills. */
export function privateRuntimeFolder(): string {
  const { uid } = os.userInfo();
  const folder = `/tmp/nestor-${uid}`;
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const found = fs.lstatSync(folder);
  if (!found.isDirectory() || found.uid !== uid || (found.mode & 0o077) !== 0) {
    throw new NestorError(`${folder} must be a folder that only you can open. Remove it, and try again.`);
  }
  return folder;
}
