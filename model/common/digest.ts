import { createHash } from "node:crypto";

export function sha256(content: string | Buffer, encoding: "hex" | "base64" = "hex"): string {
  return createHash("sha256").update(content).digest(encoding);
}

/** A short hash of JSON data, to tell whether it has changed. */
export function digestOf(data: unknown, length: number = 16): string {
  return sha256(JSON.stringify(data)).slice(0, length);
}
