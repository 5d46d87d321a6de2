// Plans are plain data. A value known only at mount time stands in them between two private-use characters.
const PLACEHOLDER = /\uE000(secret|output|text):([^\uE001]+)\uE001/g;

export type PlaceholderKind = "secret" | "output" | "text";

/** 32 letters and digits, generated for this stack. One name gives one value, in every phase. */
export function generatedSecret(name: string): string {
  return `\uE000secret:${name}\uE001`;
}

/** What an earlier task of the same phase returned. */
export function taskOutput(task: string): string {
  return `\uE000output:${task}\uE001`;
}

/** A secret that is known already, and must be encrypted in state. */
export function secretText(text: string): string {
  return text && `\uE000text:${Buffer.from(text).toString("base64")}\uE001`;
}

export function placeholdersIn(text: string): { kind: PlaceholderKind; name: string }[] {
  return [...text.matchAll(PLACEHOLDER)].map((match) => ({ kind: match[1] as PlaceholderKind, name: match[2] ?? "" }));
}

/** `values` are in the order of `placeholdersIn(text)`. */
export function fillPlaceholders(text: string, values: readonly string[]): string {
  const remaining = [...values];
  return text.replace(PLACEHOLDER, () => remaining.shift() ?? "");
}
