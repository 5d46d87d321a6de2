import { isUtf8 } from "node:buffer";
import { decoded, fileError, readBytes, textOf } from "../../system/user-file";

/** Bytes, if no string can hold them. */
export type Secret = string | Buffer;

export interface SecretFile {
  readonly file: string;
  readonly secret: Secret;
  /** What nestor 0.2.0 made of the same bytes, which a mounted add-on may have for a password. */
  readonly former: string;
}

const CONTROL = /(?![\t\n\r])\p{Cc}/u;

function secretIn(file: string, bytes: Buffer): Secret {
  const text = decoded(bytes);
  // A raw key may happen to start like UTF-16.
  if (text !== undefined && !CONTROL.test(text) && (isUtf8(bytes) || /[ -~]/.test(text))) {
    const [line = "", ...more] = text.split(/[\r\n]/).filter((one) => one.trim() !== "");
    // An editor ends a password with a line end. A key in PEM needs its own.
    return more.length > 0 ? text : line;
  }
  // Whole lines in a legacy code page are neither a key nor text that can be decoded, and `textOf` refuses them.
  if (bytes.at(-1) === 0x0a && !CONTROL.test(bytes.toString())) return textOf(file, bytes);
  return isUtf8(bytes) ? bytes.toString() : bytes;
}

function formerSecretIn(bytes: Buffer): string {
  const even = Buffer.from(bytes.subarray(0, bytes.length & ~1));
  const mark = bytes.toString("hex", 0, 2);
  let text = bytes.toString(isUtf8(bytes) ? "utf8" : "latin1");
  if (mark === "fffe" || bytes[1] === 0) text = even.toString("utf16le");
  else if (mark === "feff" || bytes[0] === 0) text = even.swap16().toString("utf16le");
  return text.replace(/^\uFEFF?([^\r\n]*)(\r?\n)?$/, "$1");
}

/** Text comes without its byte order mark, and a single line without the line ends around it. The rest is untouched. */
export function readSecretFile(file: string): SecretFile {
  const bytes = readBytes(file);
  const secret = secretIn(file, bytes);
  if (secret.length === 0) throw fileError(file, "the file is empty. Write the secret in it.");
  return { file, secret, former: formerSecretIn(bytes) };
}
