import fs from "node:fs";
import { getBOMEncoding } from "whatwg-encoding";
import { NestorError } from "../../model/common/errors";
import { applyEdits, type Edit } from "../../model/topology-file/edit";
import { TopologyError } from "../../model/topology-file/problem";
import { writeAtomically } from "../system/files";
import { readBytes, textOf } from "../system/user-file";
import { parseTopologyAt, shownPath } from "./topology-file";
import { isExampleFile } from "../../model/topology-file/stack-name";

export interface Rewrite {
  /** An example stays as it is shipped, so the edited text goes to the stack's own file. */
  readonly file: string;
  readonly before: string;
  readonly after: string;
  write(): void;
}

function encodedLike(original: Buffer, text: string): Buffer {
  const encoding = getBOMEncoding(original);
  const bytes = Buffer.from(encoding ? `\uFEFF${text}` : text, encoding?.startsWith("UTF-16") ? "utf16le" : "utf8");
  return encoding === "UTF-16BE" ? bytes.swap16() : bytes;
}

/** Prepares an edit of a topology file, in its own encoding. It throws if the result would not be valid. */
export function rewriteOf(source: string, edits: readonly Edit[]): Rewrite {
  const original = readBytes(source);
  const before = textOf(source, original);
  const after = applyEdits(before, edits);
  const file = isExampleFile(source) ? source.replace(/\.example(?=\.\w+$)/i, "") : source;
  try {
    parseTopologyAt(file, after);
  } catch (error) {
    if (!(error instanceof TopologyError)) throw error;
    throw new NestorError(`The edited file would not be valid, so nothing was written:\n${error.message}`);
  }
  const write = (): void => {
    if (!fs.readFileSync(source).equals(original)) {
      throw new NestorError(`${shownPath(source)} was changed meanwhile, so nothing was written. Run this again.`);
    }
    writeAtomically(file, encodedLike(original, after), fs.statSync(source).mode & 0o777);
  };
  return { file, before, after, write };
}
