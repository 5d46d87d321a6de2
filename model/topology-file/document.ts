import * as yaml from "yaml";
import { messageOf } from "../common/errors";
import { readFlag } from "./fields";
import { quoted, TopologyError, type KeyPath } from "./problem";
import { syntaxFaults, type LineFault } from "./syntax";

export const MAX_FILE_BYTES = 1024 * 1024;
/** Far more than 1,000 nodes need, and few enough to expand at once. */
const MAX_VALUES = 500_000;
const MAX_DEPTH = 64;

export interface Source {
  /** Aliases and merges expanded, scalars as the text that was typed, and empty values as `undefined`. */
  readonly data: unknown;
  /** Faults that don't stop the file from being read. */
  readonly faults: readonly LineFault[];
  /** The line of a key, or of the nearest one above it that the file has. */
  lineOf(path: KeyPath): number;
}

class Fault extends Error {
  constructor(
    readonly node: unknown,
    message: string,
  ) {
    super(message);
  }
}

function offsetOf(node: unknown): number {
  return yaml.isNode(node) ? (node.range?.[0] ?? 0) : 0;
}

/** Not so a long id, which would be rounded, nor a hash such as 1e3456, which would be infinite. */
function survivesAsNumber(value: number, source: string): boolean {
  const digits = source.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  const vanished = value === 0 && digits !== "";
  return Number.isSafeInteger(value) ? !vanished : Math.abs(value) < Number.MAX_SAFE_INTEGER && digits.length <= 15;
}

/** Helm reads YAML 1.1: a bare `yes` is true, and 0644 is octal. A tag or a version stays as it was typed. */
function helmScalar({ value, type, source = "" }: yaml.Scalar, key: string): unknown {
  if (typeof value !== "number") return type === "PLAIN" && typeof value === "string" ? readFlag(value) : value;
  if (/(tag|version)$/i.test(key) && String(value) !== source) return source;
  if (!survivesAsNumber(value, source)) return source;
  return /^0[0-7]+$/.test(source) ? parseInt(source, 8) : value;
}

/** The source text, so that `1.30` is not 1.3 and a node named `007` is not 7. */
function typedText({ value, source }: yaml.Scalar): string | undefined {
  return value === null ? undefined : (source ?? "").trim() || undefined;
}

/** What lies below these is another program's data, and has that program's types. */
const FOREIGN_DATA = /^(charts\0[^\0]*|addons\0\d+\0values|kubernetes\0kubelet)\0/;
/** Here an empty text is a value, and spaces count. */
const VERBATIM = /^(nodes\0\d+\0labels|kubernetes\0\w+\0args)\0/;

/** Expands a document by itself, since the library's `toJS` keeps neither source text nor lines. */
class Expansion {
  readonly offsets = new Map<string, number>();
  readonly duplicates = new Map<unknown, string>();
  private readonly targets = new Map<yaml.Alias, unknown>();
  private budget = MAX_VALUES;

  constructor(document: yaml.Document) {
    const anchors = new Map<string, unknown>();
    yaml.visit(document, {
      Node: (_, node) => {
        if (yaml.isAlias(node)) this.targets.set(node, anchors.get(node.source));
        else if (node.anchor) anchors.set(node.anchor, node);
      },
    });
  }

  valueOf(written: unknown, path: KeyPath): unknown {
    const node = this.follow(written, path.length);
    const place = path.slice(0, 4).join("\0");
    const isHelmValue = FOREIGN_DATA.test(place);
    const child = (key: string | number, at: unknown, value: unknown): unknown => {
      if (!isHelmValue) this.offsets.set(JSON.stringify([...path, key]), offsetOf(at));
      return this.valueOf(value, [...path, key]);
    };
    if (yaml.isSeq(node)) return node.items.map((item, index) => child(index, item, item));
    if (yaml.isMap(node)) {
      const pairs = [...this.pairsOf(node, path.length)];
      return Object.fromEntries(pairs.map(([key, pair]) => [key, child(key, pair.key, pair.value)]));
    }
    if (VERBATIM.test(place)) return (yaml.isScalar(node) && node.source) || "";
    if (!yaml.isScalar(node)) return isHelmValue ? null : undefined;
    return isHelmValue ? helmScalar(node, String(path.at(-1))) : typedText(node);
  }

  private follow(node: unknown, depth: number): unknown {
    if (--this.budget < 0 || depth > MAX_DEPTH) {
      throw new Fault(node, "aliases or nesting run away. Remove any alias that repeats other aliases, or itself.");
    }
    if (yaml.isNode(node) && node.tag?.startsWith("!")) {
      throw new Fault(node, `the tag ${quoted(node.tag)} means nothing here. Write the value itself.`);
    }
    if (!yaml.isAlias(node)) return node;
    const target = this.targets.get(node);
    if (target) return target;
    throw new Fault(node, `the alias ${quoted(node.source)} has no anchor. Set its &anchor above it.`);
  }

  /** A mapping's own keys win over merged ones, and an earlier merge over a later. */
  private pairsOf(map: yaml.YAMLMap, depth: number): Map<string, yaml.Pair> {
    const pairs = new Map<string, yaml.Pair>();
    const merged: unknown[] = [];
    for (const pair of map.items) {
      const key = this.follow(pair.key, depth);
      if (!yaml.isScalar(key)) throw new Fault(map, "a key is not plain text. Quote a value that starts with { or [.");
      const name = key.source ?? "";
      if (name === "<<" && key.type === "PLAIN") {
        const value = this.follow(pair.value, depth);
        merged.push(...(yaml.isSeq(value) ? value.items : [value]));
      } else if (pairs.has(name)) this.duplicates.set(pair.key, name);
      else pairs.set(name, pair);
    }
    for (const written of merged) {
      const source = this.follow(written, depth + 1);
      if (!yaml.isMap(source))
        throw new Fault(map, "<< merges something that is no mapping. Give it a mapping's *alias.");
      for (const [name, pair] of this.pairsOf(source, depth + 1)) if (!pairs.has(name)) pairs.set(name, pair);
    }
    return pairs;
  }
}

function isBlank({ contents }: yaml.Document): boolean {
  return contents === null || (yaml.isScalar(contents) && contents.value === null);
}

/** Evens out what editors and pasting leave: a BOM, CR line ends, no-break spaces. */
export function tidied(text: string): string {
  return text
    .replace(/^\uFEFF+/, "")
    .replace(/\r+\n|\r/g, "\n")
    .replace(/[\u00A0\u202F]/g, " ");
}

export function readSource(text: string, file: string): Source {
  const tidy = tidied(text);
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const at = (offset: number, message: string): string => `${file}:${lineAt(offset)}: ${message}`;
  // Duplicate keys are found below: the library's search for them is quadratic.
  const documents = yaml.parseAllDocuments(tidy, { lineCounter, prettyErrors: false, uniqueKeys: false });
  const errors = documents.flatMap((document) => document.errors);
  if (errors.length > 0) {
    const faults = syntaxFaults(tidy, errors, lineAt);
    throw new TopologyError(faults.map(({ line, message }) => `${file}:${line}: ${message}`));
  }
  const [document, second] = documents.filter((each) => !isBlank(each));
  if (!document)
    throw new TopologyError([at(0, "the file is empty. It needs `nodes`; `nestor stack new` writes one.")]);
  if (second)
    throw new TopologyError([at(second.range[0], "a second document starts here. Keep one topology a file.")]);
  try {
    const expansion = new Expansion(document);
    const data = expansion.valueOf(document.contents, []);
    const faults = [...expansion.duplicates].map(([node, key]) => ({
      line: lineAt(offsetOf(node)),
      message: `the key ${quoted(key)} is a duplicate. Keep one, or merge the two.`,
    }));
    const lineOf = (path: KeyPath): number => {
      const offset = path.length > 0 ? expansion.offsets.get(JSON.stringify(path)) : offsetOf(document.contents);
      return offset === undefined ? lineOf(path.slice(0, -1)) : lineAt(offset);
    };
    return { data, faults, lineOf };
  } catch (error) {
    throw new TopologyError([at(error instanceof Fault ? offsetOf(error.node) : 0, messageOf(error))]);
  }
}
