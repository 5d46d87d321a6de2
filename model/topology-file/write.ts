import { Document, isSeq, visit } from "yaml";
import type { TopologyFile } from "./schema";

export const YAML_STYLE = { lineWidth: 0, flowCollectionPadding: false } as const;

/** Roles go on one line, as people write them. */
export function yamlText(value: unknown): string {
  const document = new Document(value, { aliasDuplicateObjects: false, compat: "yaml-1.1" });
  visit(document, {
    Pair(_, pair) {
      if (String(pair.key) === "roles" && isSeq(pair.value)) pair.value.flow = true;
    },
  });
  return document.toString(YAML_STYLE);
}

/** A whole file: its heading as comments, then each section with a blank line before it. */
export function topologyFileText(file: TopologyFile, heading: readonly string[]): string {
  const sections = Object.entries(file).filter(([, value]) => value !== undefined);
  const comments = heading.map((line) => `# ${line.replace(/\p{C}/gu, " ")}\n`).join("");
  return comments + sections.map(([key, value]) => yamlText({ [key]: value })).join("\n");
}
