import type { Tags } from "yaml";
import { NestorError } from "../../../model/common/errors";

/** Kubernetes reads YAML 1.1, where 0644 is octal, but leaves dates and `12:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || (tag.format !== "TIME" && !tag.tag.endsWith(":timestamp")));
}

export async function parseManifests(text: string, origin: string): Promise<unknown[]> {
  const { parseAllDocuments, visit } = await import("yaml");
  return parseAllDocuments(text, { version: "1.1", customTags: withoutTimes, uniqueKeys: false }).map((document) => {
    const [error] = document.errors;
    if (error) throw new NestorError(`${origin} is not valid YAML: ${error.message}`);
    visit(document, {
      // YAML 1.1 takes `.` and `e2` for numbers, and Kubernetes does not.
      Scalar(_, scalar) {
        if (typeof scalar.value === "number" && !Number.isFinite(scalar.value)) scalar.value = scalar.source;
      },
    });
    return document.toJS({ maxAliasCount: -1 }) as unknown;
  });
}
