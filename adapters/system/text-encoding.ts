import { isUtf8 } from "node:buffer";

/** Both ways keep a byte order mark, so text goes back as it came. */
export interface Encoding {
  decode(bytes: Buffer): string;
  encode(text: string): Buffer;
}

function plain(name: BufferEncoding): Encoding {
  return { decode: (bytes) => bytes.toString(name), encode: (text) => Buffer.from(text, name) };
}

const UTF16_BIG_ENDIAN: Encoding = {
  decode: (bytes) =>
    Buffer.from(bytes.subarray(0, bytes.length & ~1))
      .swap16()
      .toString("utf16le"),
  encode: (text) => Buffer.from(text, "utf16le").swap16(),
};

/** UTF-8, or what Windows tools save: UTF-16 and the ANSI code page. */
export function encodingOf(bytes: Buffer): Encoding {
  const start = bytes.subarray(0, 2).toString("hex");
  if (start === "fffe" || bytes[1] === 0) return plain("utf16le");
  if (start === "feff" || bytes[0] === 0) return UTF16_BIG_ENDIAN;
  return plain(isUtf8(bytes) ? "utf8" : "latin1");
}
