// Reads the files that users bring. No error quotes their content, which may be secret.
import fs from "node:fs";
import path from "node:path";
import { getBOMEncoding } from "whatwg-encoding";
import { messageOf, NestorError } from "../../model/common/errors";

export const MIB = 1024 * 1024;

const FAULTS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file. Check the path.",
  ENOTDIR: "there is no such file. Check the path.",
  EISDIR: "this is a folder. Name a file.",
  EACCES: "you may not read it. Check its owner and mode.",
  ELOOP: "this symbolic link leads back to itself. Remove it, or point it elsewhere.",
};

/** Relative to the current folder, if it is inside it. */
export function shownPath(file: string): string {
  const relative = path.relative(process.cwd(), file);
  return relative === "" || relative.startsWith("..") ? file : relative;
}

export function fileError(file: string, fault: string): NestorError {
  return new NestorError(`${shownPath(file)}: ${fault}`);
}

function accessing<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw fileError(file, FAULTS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error));
  }
}

/** Stops just past the limit, since a pipe has no size to ask for. */
export function readBytes(file: string, limit: number = MIB): Buffer {
  const descriptor = accessing(file, () => fs.openSync(file, "r"));
  const buffer = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size || limit, limit) + 1);
  let length = 0;
  try {
    accessing(file, () => {
      for (let read = -1; read !== 0; length += read) read = fs.readSync(descriptor, buffer.subarray(length));
    });
  } finally {
    fs.closeSync(descriptor);
  }
  if (length <= limit) return Buffer.from(buffer.subarray(0, length));
  throw fileError(file, `the file is over the limit of ${limit / MIB} MiB. Check the path, or make the file smaller.`);
}

/** UTF-8, or UTF-16 where a byte order mark says so. The mark is dropped. Undefined for anything else. */
export function decoded(bytes: Buffer): string | undefined {
  try {
    const text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
    return text.includes("\0") ? undefined : text;
  } catch {
    return undefined;
  }
}

export function textOf(file: string, bytes: Buffer): string {
  const text = decoded(bytes);
  if (text !== undefined) return text;
  throw fileError(file, "this is not text in UTF-8, or in UTF-16 with a byte order mark. Save it as UTF-8.");
}

export function readText(file: string, limit: number = MIB): string {
  return textOf(file, readBytes(file, limit));
}

/** The file's first line. */
export function readPassword(file: string): string {
  const [password] = readText(file).split(/[\r\n]/);
  if (password) return password;
  throw fileError(file, "its first line is empty. Write the password there.");
}

/** `place` if it is a file, or else every file below it but Git's, in order. Links are followed. */
export function filesAt(place: string, above: readonly string[] = []): string[] {
  const status = accessing(place, () => fs.statSync(place));
  if (status.isFile()) return [place];
  if (!status.isDirectory()) throw fileError(place, "this is neither a file nor a folder. Move it away.");
  const real = fs.realpathSync(place);
  if (above.includes(real)) throw fileError(place, "this symbolic link leads to a folder that holds it. Remove it.");
  const entries = accessing(place, () => fs.readdirSync(place)).filter((entry) => entry !== ".git");
  return entries.sort().flatMap((entry) => filesAt(path.join(place, entry), [...above, real]));
}

/** Whether writing to `file` loses nothing but what `isOwn` recognizes. */
export function isReplaceable(file: string, isOwn: (text: string) => boolean): boolean {
  try {
    if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return true;
    const text = readText(file, 16 * MIB);
    return text.trim() === "" || isOwn(text);
  } catch {
    // What can't be read can't be recognized. A path that is wrong fails at the write, with its own cause.
    return !fs.existsSync(file);
  }
}
