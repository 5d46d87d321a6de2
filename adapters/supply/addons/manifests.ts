import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Addon } from "../../../model/topology/addons";
import { fieldAt, isCrd } from "../../../model/upstream/objects";
import type { Stack } from "../../stack";
import { findNamed, readNamed } from "../../stack/named-file";
import { shownPath } from "../../stack/topology-file";
import { entriesOf } from "../../system/files";
import { parseManifests } from "../sources/manifest-text";

const REQUIRED = [["apiVersion"], ["kind"], ["metadata", "name"]];

/** The engine holds every number as a float. A schema's bounds may be rounded. */
function asDeclared({ status: _, ...object }: KubeObject, origin: string): KubeObject {
  JSON.stringify(isCrd(object) || object, (key, value: unknown) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new NestorError(
      `${origin}: ${key} of ${object.metadata.name} is too large a number to keep. Put it in quotes.`,
    );
  });
  return object;
}

/** The objects of a text, as they are written. What is no object is an error, never left out. */
export async function objectsIn(text: string, origin: string): Promise<KubeObject[]> {
  const documents = (await parseManifests(text, origin)).filter((document) => document !== null);
  const objects = documents.flatMap((document) => {
    const items = fieldAt(document, "items");
    return String(fieldAt(document, "kind")).endsWith("List") && Array.isArray(items) ? items : [document];
  });
  return objects.map((object, index) => {
    const lacking = REQUIRED.filter((field) => typeof fieldAt(object, ...field) !== "string");
    if (lacking.length === 0) return asDeclared(object as KubeObject, origin);
    const fields = lacking.map((field) => field.join(".")).join(", ");
    throw new NestorError(`${origin}: its object ${index + 1} lacks ${fields}, as text. Is it a Kubernetes manifest?`);
  });
}

export async function manifestObjects(stack: Stack, { name, manifests }: Addon): Promise<KubeObject[]> {
  const key = `the manifests of ${name}`;
  const files = manifests.flatMap((named) => {
    const found = findNamed(stack, key, named);
    if (!fs.statSync(found).isDirectory()) return found;
    return entriesOf(found).flatMap((entry) => (/\.(ya?ml|json)$/.test(entry) ? path.join(found, entry) : []));
  });
  return (await Promise.all(files.map((file) => objectsIn(readNamed(stack, key, file), shownPath(file))))).flat();
}
