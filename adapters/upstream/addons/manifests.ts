import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Addon } from "../../../model/topology/addons";
import { sizeFaultOf } from "../../../model/upstream/object-size";
import { fieldAt, isCrd } from "../../../model/upstream/objects";
import type { Stack } from "../../stack";
import { placesOf, readNamed } from "../../stack/named-file";
import { MAX_YAML_BYTES } from "../../stack/yaml-documents";
import { attempt, describeFailure } from "../../system/process";
import { toolPath } from "../../system/project";
import { fileError, filesAt, readText, shownPath } from "../../system/user-file";
import { ensureTools } from "../../toolchain";
import { parseManifests } from "../sources/manifest-text";

const REQUIRED = [["apiVersion"], ["kind"], ["metadata", "name"]];
const KUSTOMIZATION = /^(kustomization\.ya?ml|Kustomization)$/;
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
    const isList = String(fieldAt(document, "kind")).endsWith("List") && (items === null || Array.isArray(items));
    return isList ? ((items ?? []) as unknown[]) : [document];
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

/** A file of manifests, or a folder for Kustomize to build. */
interface Found {
  readonly place: string;
  readonly text?: string;
}

/** Subfolders count, but for hidden ones. A kustomization says itself which of its files do. */
function manifestsAt(stack: Stack, place: string, warn: (text: string) => void): Found[] {
  const isKustomization = (file: string): boolean => KUSTOMIZATION.test(path.basename(file));
  const files = filesAt(place).filter((file) => file === place || !isNamedApart(stack, place, file));
  const folders = [...new Set(files.filter(isKustomization).map((file) => path.dirname(file)))];
  const isIn = (file: string): boolean => folders.some((folder) => file.startsWith(folder + path.sep));
  const isHidden = (file: string): boolean => /(^|\/)\.[^/]*\//.test(path.relative(place, file));
  const loose = files.filter((file) => !isIn(file));
  const chart = loose.find((file) => path.basename(file) === "Chart.yaml");
  if (chart) throw fileError(path.dirname(chart), "this is a Helm chart. Name it as an add-on's `chart`.");
  const isRead = (file: string): boolean => file === place || (MANIFEST.test(file) && !isHidden(file));
  const names = loose.filter((file) => !isRead(file)).map((file) => path.relative(place, file));
  if (names.length > 0) {
    warn(
      `${shownPath(place)}: only .yaml, .yml and .json files outside hidden folders are mounted, so these are not: ` +
        `${names.join(", ")}.`,
    );
  }
  return [
    ...loose.filter(isRead).map((file) => ({ place: file, text: readText(file, MAX_YAML_BYTES) })),
    ...folders.filter((folder) => !isIn(folder)).map((folder) => ({ place: folder })),
  ];
}

async function kustomized(stack: Stack, folder: string): Promise<string> {
  await ensureTools(["kubectl"], { root: stack.root, progress: console.error });
  const outcome = await attempt(toolPath("kubectl"), ["kustomize", folder], { timeoutSeconds: 120 });
  if (outcome.exitCode === 0) return outcome.stdout;
  throw fileError(folder, `this kustomization does not build. Fix it.\n${describeFailure(outcome)}`);
}

export async function manifestObjects(
  stack: Stack,
  { name, manifests }: Addon,
  warn: (text: string) => void,
): Promise<KubeObject[]> {
  const found = manifests.flatMap((named) =>
    readNamed(stack, `the manifests of ${name}`, named, (place) => manifestsAt(stack, place, warn)),
  );
  const objects = await Promise.all(
    found.map(async ({ place, text }) =>
      objectsIn(text ?? (await kustomized(stack, place)), shownPath(place), { isGenerated: text === undefined }),
    ),
  );
  for (const [index, { place }] of found.entries())
    if (objects[index]?.length === 0) warn(`${shownPath(place)} holds no object, so nothing is mounted from it.`);
  return objects.flat();
}
