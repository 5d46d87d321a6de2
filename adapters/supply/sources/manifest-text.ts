import { visit, type Tags } from "yaml";
import { yamlDocuments } from "../../stack/yaml-documents";

/** Kubernetes reads YAML 1.1, where 0644 is octal, but leaves dates and `12:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || (tag.format !== "TIME" && !tag.tag.endsWith(":timestamp")));
}

/** A user's own file is not `isGenerated`, and is held to stricter rules. */
export async function parseManifests(text: string, origin: string, { isGenerated = true } = {}): Promise<unknown[]> {
  const schema = { version: "1.1", customTags: withoutTimes } as const;
  return yamlDocuments(text, origin, { isGenerated, schema }).map((document) => {
    visit(document, {
      // YAML 1.1 takes `.` and `e2` for numbers, and Kubernetes does not.
      Scalar(_, scalar) {
        if (typeof scalar.value === "number" && !Number.isFinite(scalar.value)) scalar.value = scalar.source;
      },
    });
    return document.toJS() as unknown;
  });
}
