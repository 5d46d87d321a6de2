import type { Tags } from "yaml";
import { NestorError } from "../../../model/common/errors";

/** Kubernetes reads YAML 1.1, where 0644 is octal, but leaves dates and `12:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || (tag.format !== "TIME" && !tag.tag.endsWith(":timestamp")));
}

export async function parseManifests(text: string, origin: string): Promise<unknown[]> {
  const { parseAllDocuments } = await import("yaml");
  return parseAllDocuments(text, { version: "1.1", customTags: withoutTimes, uniqueKeys: false }).map((document) => {
    const [error] = document.errors;
    if (error) throw new NestorError(`${origin} is not valid YAML: ${error.message}`);
    return document.toJS({ maxAliasCount: -1 }) as unknown;
  });
}
