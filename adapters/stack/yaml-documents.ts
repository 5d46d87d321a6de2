// YAML that other programs define, such as manifests and kubeconfigs, within limits like the topology's.
import * as yaml from "yaml";
import { NestorError } from "../../model/common/errors";
import { quoted } from "../../model/topology-file/problem";
import { syntaxFaults } from "../../model/topology-file/syntax";
import { MIB } from "../system/user-file";

/** Three times the largest bundles of CRDs that upstream projects ship. */
export const MAX_YAML_BYTES = 16 * MIB;
/** A CRD's schema takes two levels for each level of its objects. */
const MAX_DEPTH = 128;
/** What a value counts for besides its text, so that aliases add at most half a million values to a file. */
const VALUE_BYTES = 32;
const RUNAWAY = "aliases or nesting run away. Remove any alias that repeats other aliases, or itself.";
/** JSON, which the API takes, has no form for these. */
const FOREIGN_TAG = /^!.|:(binary|set|omap|pairs)$/;

export interface YamlOptions {
  /** For what a chart or upstream wrote, and a user can't edit. The last of a repeated key wins, as in kubectl. */
  readonly isGenerated?: boolean;
  readonly schema?: Pick<yaml.DocumentOptions & yaml.SchemaOptions, "version" | "customTags">;
}

interface Extent {
  bytes: number;
  depth: number;
}

/** Checks a document, and puts each alias's target in its place: the library's own search is quadratic. */
class Resolver {
  private readonly anchors = new Map<string, yaml.Node>();
  private readonly extents = new Map<unknown, Extent>();
  private added = 0;

  constructor(
    private readonly fault: (node: unknown, message: string) => NestorError,
    private readonly isGenerated: boolean,
  ) {}

  resolve(document: yaml.Document): void {
    this.anchors.clear();
    this.resolved(document.contents, 0, { bytes: 0, depth: 0 });
  }

  /** Adds the node's extent to its parent's. */
  private resolved(written: unknown, depth: number, parent: Extent): unknown {
    if (!yaml.isNode(written)) return written;
    const node = yaml.isAlias(written) ? this.anchors.get(written.source) : written;
    if (!node) throw this.fault(written, "this alias has no anchor. Set one above it, or quote a value with a *.");
    // A node that is still being measured has no extent: the alias is inside it.
    const extent = node === written ? this.measure(node, depth) : this.extents.get(node);
    if (extent && node !== written) this.added += extent.bytes;
    if (!extent || depth + extent.depth > MAX_DEPTH || this.added > MAX_YAML_BYTES) throw this.fault(written, RUNAWAY);
    parent.bytes += extent.bytes;
    parent.depth = Math.max(parent.depth, extent.depth + 1);
    return node;
  }

  private measure(node: yaml.Node, depth: number): Extent {
    if (depth > MAX_DEPTH) throw this.fault(node, RUNAWAY);
    if (!this.isGenerated && FOREIGN_TAG.test(node.tag ?? ""))
      throw this.fault(node, "this tag means nothing here. Write the value itself, in quotes if it starts with !.");
    if (node.anchor) this.anchors.set(node.anchor, node);
    const extent = { bytes: VALUE_BYTES + ((yaml.isScalar(node) && node.source?.length) || 0), depth: 0 };
    if (yaml.isSeq(node)) node.items = node.items.map((item) => this.resolved(item, depth + 1, extent));
    if (yaml.isMap(node)) {
      for (const pair of node.items) {
        pair.key = this.resolved(pair.key, depth + 1, extent);
        pair.value = this.resolved(pair.value, depth + 1, extent);
      }
      this.checkKeys(node, depth);
    }
    if (node.anchor) this.extents.set(node, extent);
    return extent;
  }

  private checkKeys(map: yaml.YAMLMap, depth: number): void {
    const seen = new Map<string, unknown>();
    for (const { key, value } of map.items) {
      if (!yaml.isScalar(key)) throw this.fault(map, "a key is not plain text. Quote a value that starts with { or [.");
      const name = key.source ?? "";
      if (key.type === "PLAIN" && /^[\u00A0\u202F]/.test(name))
        throw this.fault(key, "a no-break space is used to indent. Indent with spaces.");
      if (name === "<<" && key.type === "PLAIN") {
        if ((yaml.isSeq(value) ? value.items : [value]).every(yaml.isMap)) continue;
        throw this.fault(key, "<< merges something that is no mapping. Give it a mapping's *alias.");
      }
      const first = seen.get(name);
      // Published manifests often repeat a label with the same value, which loses nothing.
      const isLost = seen.has(name) && !(yaml.isScalar(first) && yaml.isScalar(value) && first.value === value.value);
      const startsObject = depth === 0 && ["apiVersion", "kind", "metadata"].includes(name);
      if (isLost && (!this.isGenerated || (startsObject && name === "metadata"))) {
        const remedy = startsObject ? "Put a line --- between two objects." : "Keep one, or merge the two.";
        throw this.fault(key, `the key ${quoted(name)} is a duplicate. ${remedy}`);
      }
      seen.set(name, value);
    }
  }
}

/** The documents of a text, with their aliases resolved. An error starts with `origin` and the line. */
export function yamlDocuments(text: string, origin: string, options: YamlOptions = {}): yaml.Document[] {
  // The library takes no lone CR for a line end. Files that were joined have a byte order mark at each seam.
  const source = text.replace(/\r\r\n|\r\n?/g, "\n").replace(/^\uFEFF+/gm, "");
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const documents = yaml.parseAllDocuments(source, {
    ...options.schema,
    lineCounter,
    prettyErrors: false,
    uniqueKeys: false,
  });
  const error = documents.flatMap(({ errors }) => errors).at(0);
  if (error?.code === "RESOURCE_EXHAUSTION") throw new NestorError(`${origin}:${lineAt(error.pos[0])}: ${RUNAWAY}`);
  if (error) {
    // The library's message may quote a value, which may be secret.
    error.message = error.code.toLowerCase().replaceAll("_", " ");
    const [fault] = syntaxFaults(source, [error], lineAt);
    throw new NestorError(`${origin}:${fault?.line}: ${fault?.message}`);
  }
  const fault = (node: unknown, message: string): NestorError =>
    new NestorError(`${origin}:${lineAt((yaml.isNode(node) && node.range?.[0]) || 0)}: ${message}`);
  const resolver = new Resolver(fault, options.isGenerated ?? false);
  for (const document of documents) resolver.resolve(document);
  return documents;
}
