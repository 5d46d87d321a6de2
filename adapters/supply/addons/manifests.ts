import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Addon } from "../../../model/topology/addons";
import { sizeFaultOf } from "../../../model/upstream/object-size";
import { fieldAt, isCrd } from "../../../model/upstream/objects";
import type { Stack } from "../../stack";
import { placesOf, readNamed } from "../../stack/named-file";
import { MAX_YAML_BYTES } from "../../stack/yaml-documents";
import { fileError, filesAt, readText, shownPath } from "../../system/user-file";
import { parseManifests } from "../sources/manifest-text";

const REQUIRED = [["apiVersion"], ["kind"], ["metadata", "name"]];
const MANIFEST = /\.(ya?ml|json)$/i;

const isText = (value: unknown): boolean => typeof value === "string" && value !== "";

/** The engine holds every number as a float. A schema's bounds may be rounded. */
function asDeclared({ status: _, ...object }: KubeObject, origin: string): KubeObject {
  JSON.stringify(isCrd(object) || object, (key, value: unknown) => {
    if (typeof value !== "number" || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
    throw new NestorError(
      `${origin}: ${key} of ${object.metadata.name} is too large a number to keep. Put it in quotes.`,
    );
  });
  const fault = sizeFaultOf(object);
  if (fault) throw new NestorError(`${origin}: the ${object.kind} ${object.metadata.name} ${fault}`);
  return object;
}

/** The objects of a text, as they are written. What is no object is an error, never left out. */
export async function objectsIn(text: string, origin: string, { isGenerated = false } = {}): Promise<KubeObject[]> {
  const documents = (await parseManifests(text, origin, { isGenerated })).filter((document) => document !== null);
  const objects = documents.flatMap((document) => {
    const items = fieldAt(document, "items");
    return String(fieldAt(document, "kind")).endsWith("List") && Array.isArray(items) ? items : [document];
  });
  return objects.map((object, index) => {
    const lacking = REQUIRED.filter((field) => !isText(fieldAt(object, ...field)));
    if (lacking.length === 0) return asDeclared(object as KubeObject, origin);
    const fields = lacking.map((field) => field.join(".")).join(", ");
    throw new NestorError(`${origin}: its object ${index + 1} lacks ${fields}, as text. Is it a Kubernetes manifest?`);
  });
}

/** Whether an add-on names the file, or a folder that has it and is below `folder`. */
function isNamedApart(stack: Stack, folder: string, file: string): boolean {
  return stack.topology.addons
    .flatMap(({ manifests, valuesFiles, secretFiles, chart }) => [
      ...[...manifests, ...valuesFiles, ...Object.values(secretFiles)],
      ...(chart && "path" in chart ? [chart.path] : []),
    ])
    .flatMap((named) => placesOf(stack, named))
    .some((place) => place.startsWith(folder + path.sep) && (file + path.sep).startsWith(place + path.sep));
}

/** A subfolder may hold what is wanted or what was put aside, so the topology has to say which. */
function manifestsAt(stack: Stack, place: string, warn: (text: string) => void): string[] {
  const files = filesAt(place);
  const isRead = (file: string): boolean => file === place || (path.dirname(file) === place && MANIFEST.test(file));
  const others = files.filter((file) => !isRead(file) && !isNamedApart(stack, place, file));
  const below = others.find((file) => MANIFEST.test(file));
  if (below) throw fileError(below, "subfolders are not read. Add its folder to `manifests`, or move it out.");
  if (others.length > 0) {
    const names = others.map((file) => path.relative(place, file)).join(", ");
    warn(`${shownPath(place)}: only .yaml, .yml and .json files are mounted, so these are not: ${names}.`);
  }
  return files.filter(isRead);
}

export async function manifestObjects(
  stack: Stack,
  { name, manifests }: Addon,
  warn: (text: string) => void,
): Promise<KubeObject[]> {
  const read = (file: string): [text: string, origin: string] => [readText(file, MAX_YAML_BYTES), shownPath(file)];
  const texts = manifests.flatMap((named) =>
    readNamed(stack, `the manifests of ${name}`, named, (place) => manifestsAt(stack, place, warn).map(read)),
  );
  const objects = await Promise.all(texts.map((one) => objectsIn(...one)));
  for (const [index, [, origin]] of texts.entries())
    if (objects[index]?.length === 0) warn(`${origin} holds no object, so nothing is mounted from it.`);
  return objects.flat();
}
