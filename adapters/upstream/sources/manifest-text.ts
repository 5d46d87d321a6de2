import { createHash } from "node:crypto";
import path from "node:path";
import { visit, type Tags } from "yaml";
import { sha256 } from "../../../model/common/digest";
import { version } from "../../../package.json";
import { yamlDocuments } from "../../stack/yaml-documents";
import { decrypt, encrypt } from "../../system/encrypted-text";
import { readIfPresent, writeAtomically } from "../../system/files";
import { cacheRoot } from "../../system/project";

/** A text this long takes a tenth of a second to parse. */
const CACHED_FROM = 100_000;

/** Kubernetes reads YAML 1.1, where 0644 is octal, but leaves dates and `12:30` as text. */
function withoutTimes(tags: Tags): Tags {
  return tags.filter((tag) => typeof tag === "string" || (tag.format !== "TIME" && !tag.tag.endsWith(":timestamp")));
}

function parse(text: string, origin: string, isGenerated: boolean): unknown[] {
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

/** A user's own file is not `isGenerated`, and is held to stricter rules. */
export async function parseManifests(text: string, origin: string, { isGenerated = true } = {}): Promise<unknown[]> {
  if (text.length < CACHED_FROM) return parse(text, origin, isGenerated);
  // The text may hold secrets, so only the same text opens its cache entry. An origin has one entry.
  const key = createHash("sha256").update(`${version} ${isGenerated} `).update(text).digest();
  const file = path.join(cacheRoot(), "manifests", sha256(origin));
  let json = decrypt(readIfPresent(file) ?? "", key);
  if (!json) {
    json = JSON.stringify(parse(text, origin, isGenerated));
    writeAtomically(file, encrypt(json, key));
  }
  return JSON.parse(json) as unknown[];
}
