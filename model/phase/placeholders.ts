// Plans are plain data. A value known only at mount time stands in them between two private-use characters.
import { createHmac } from "node:crypto";

const SECRET_LENGTH = 32;
const PLACEHOLDER = /\uE000(secret|output|text):([^\uE001]+)\uE001/g;

export type PlaceholderKind = "secret" | "output" | "text";

/** 32 letters and digits, generated for this stack. One name gives one value, in every phase. */
export function generatedSecret(name: string): string {
  return `\uE000secret:${name}\uE001`;
}

/** The value of `generatedSecret(name)`, from the stack's seed. */
export function deriveSecret(seed: string, name: string): string {
  return createHmac("sha512", seed)
    .update(name)
    .digest("base64")
    .replace(/[^A-Za-z0-9]/g, "")
    .slice(0, SECRET_LENGTH);
}

/** What an earlier task of the same phase returned. */
export function taskOutput(task: string): string {
  return `\uE000output:${task}\uE001`;
}

/** A secret that is known already, and must be encrypted in state. */
export function secretText(text: string): string {
  return text && `\uE000text:${Buffer.from(text).toString("base64")}\uE001`;
}

export type FileKey = "alerts.smtp.password_file" | "site.ca_file";

/** What is in the file that this key of the topology names. It must be a whole value, in a step of objects. */
export function fileText(key: FileKey): string {
  return `\uE000file:${key}\uE001`;
}

/** Undoes `secretText`. */
export function revealedText(text: string): string {
  return text.replace(PLACEHOLDER, (whole, kind, name) =>
    kind === "text" ? Buffer.from(name, "base64").toString() : whole,
  );
}

export function placeholdersIn(text: string): { kind: PlaceholderKind; name: string }[] {
  return [...text.matchAll(PLACEHOLDER)].map((match) => ({ kind: match[1] as PlaceholderKind, name: match[2] ?? "" }));
}

export function renameSecrets(text: string, rename: (name: string) => string): string {
  return text.replace(PLACEHOLDER, (whole, kind, name) => (kind === "secret" ? generatedSecret(rename(name)) : whole));
}

/** `values` are in the order of `placeholdersIn(text)`. */
export function fillPlaceholders(text: string, values: readonly string[]): string {
  const remaining = [...values];
  return text.replace(PLACEHOLDER, () => remaining.shift() ?? "");
}
