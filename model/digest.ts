import { createHash } from "node:crypto";

/** A short hash of JSON data, to tell whether it has changed. */
export function digestOf(data: unknown): string {
  return createHash("sha256").update(JSON.stringify(data)).digest("hex").slice(0, 16);
}
