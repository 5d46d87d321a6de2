// Changes one value in a file's text, and leaves its comments, order and layout alone.
import { isDeepStrictEqual } from "node:util";
import { isMap, isNode, isScalar, isSeq, parseDocument, stringify, type Node, type YAMLMap, type YAMLSeq } from "yaml";
import { NestorError } from "../common/errors";
import { fieldAt } from "../upstream/objects";
import { readSource } from "./document";
import { YAML_STYLE, yamlText } from "./write";

export interface Edit {
  readonly path: readonly string[];
  /** The new value, from the present one, whose scalars are text. */
  readonly update: (current: unknown) => unknown;
}

type Data = Record<string, unknown> | undefined;

export function withValue(data: unknown, [key, ...rest]: readonly string[], value: unknown): unknown {
  return key === undefined ? value : { ...(data as Data), [key]: withValue((data as Data)?.[key], rest, value) };
}

function isSame(a: unknown, b: unknown): boolean {
  const asText = (_: string, value: unknown): unknown =>
    ["number", "boolean"].includes(typeof value) ? String(value) : value;
  return isDeepStrictEqual(...([a, b].map((data) => JSON.parse(JSON.stringify([data], asText))) as [unknown, unknown]));
}

function splice(text: string, start: number, end: number, insert: string): string {
  return text.slice(0, start) + insert + text.slice(end);
}

const lineStart = (text: string, offset: number): number => text.slice(0, offset).lastIndexOf("\n") + 1;
const startOf = (node: unknown): number => (node as Node).range?.[0] ?? 0;

/** Just past the line on which the node's last value ends. */
function endOfLines(text: string, node: unknown): number {
  const last = isMap(node) && !node.flow ? node.items.at(-1)?.value : isSeq(node) && !node.flow && node.items.at(-1);
  return last ? endOfLines(text, last) : text.indexOf("\n", ((node as Node).range?.[1] ?? 1) - 1) + 1;
}

function appended(text: string, to: YAMLMap | YAMLSeq, value: unknown): string {
  const margin = " ".repeat(startOf(to) - lineStart(text, startOf(to)));
  const end = endOfLines(text, to);
  return splice(text, end, end, yamlText(value).replace(/^(?=.)/gm, margin));
}

function editBlockList(text: string, list: YAMLSeq, current: readonly unknown[], wanted: readonly unknown[]): string {
  const added = wanted.filter((item) => !current.includes(item));
  const dropped = list.items.filter((_, index) => !wanted.includes(current[index]));
  return dropped.reduceRight<string>(
    (edited, item) => splice(edited, lineStart(text, startOf(item)), endOfLines(text, item), ""),
    added.length > 0 ? appended(text, list, added) : text,
  );
}

function editInPlace(text: string, map: unknown, path: readonly string[], current: unknown, value: unknown): string {
  const [key = "", ...rest] = path;
  if (!isMap(map)) return text;
  const node = map.get(key, true) as unknown;
  if (!isNode(node) || !node.range) return appended(text, map, withValue({}, path, value));
  const isEmpty = isScalar(node) && node.value === null;
  if (rest.length > 0 && !isEmpty) return editInPlace(text, node, rest, current, value);
  if (isSeq(node) && !node.flow && Array.isArray(current) && Array.isArray(value)) {
    return editBlockList(text, node, current, value);
  }
  const [start, end] = node.range;
  if (text.slice(start, end).includes("#")) return text;
  const inline = stringify(withValue({}, rest, value), { ...YAML_STYLE, collectionStyle: "flow" }).trimEnd();
  return splice(text, start, end, (text[start - 1] === ":" ? " " : "") + inline + (text[end] === "#" ? " " : ""));
}

/** Keeps comments and order, but lays the file out anew. */
function editDocument(text: string, path: readonly string[], current: unknown, value: unknown): string {
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"] });
  const list = document.getIn(path);
  if (value === undefined) document.deleteIn(path);
  else if (isSeq(list) && Array.isArray(current) && Array.isArray(value)) {
    list.items = value.map((item) => list.items[current.indexOf(item)] ?? document.createNode(item));
  } else
    document.setIn(
      path,
      document.createNode(JSON.parse(JSON.stringify(value), (_, v) => (typeof v === "object" ? v : `${v}`))),
    );
  return document.toString(YAML_STYLE);
}

function applyEdit(text: string, { path, update }: Edit): string {
  const { data } = readSource(text, "");
  const current = fieldAt(data, ...path);
  const value = update(current);
  const expected = withValue(data, path, value);
  const section = path.slice(0, 1);
  const ways = [
    (): string => (value === undefined ? text : editInPlace(text, parseDocument(text).contents, path, current, value)),
    (): string => editDocument(text, path, current, value),
    (): string => editDocument(text, section, undefined, fieldAt(expected, ...section)),
  ];
  // Anchors and flow style can make an edit say more, or less, than was meant, so each result is read back.
  for (const way of ways) {
    try {
      const edited = way();
      if (isSame(readSource(edited, "").data, expected)) return edited;
    } catch {
      continue;
    }
  }
  throw new NestorError(
    `${path.join(".")} can't be changed alone: other keys share it by an anchor. Edit it yourself.`,
  );
}

export function applyEdits(original: string, edits: readonly Edit[]): string {
  const bom = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  const lineEnd = /\r\n|\r|\n/.exec(original)?.[0] ?? "\n";
  const text = original
    .slice(bom.length)
    .replace(/\r\n?/g, "\n")
    .replace(/(?<!\n)$/, "\n");
  return edits.length === 0 ? original : bom + edits.reduce(applyEdit, text).replaceAll("\n", lineEnd);
}
