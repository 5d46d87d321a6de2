import { image, pinnedReferences, taggedImage } from "./images";
import { isMapping } from "../engine/diff";
import type { KubeObject } from "../phase/kube-object";
import type { Topology } from "../topology/types";

type Fields = Record<string, unknown>;

const CLUSTER_KINDS = [
  ...["Namespace", "PersistentVolume", "StorageClass", "CSIDriver", "PriorityClass", "RuntimeClass", "IngressClass"],
  ...["ClusterRole", "ClusterRoleBinding", "CustomResourceDefinition", "APIService"],
  ...["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"],
  ...["ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ClusterIssuer", "VolumeSnapshotClass"],
];

export { isMapping };

export function fieldAt(value: unknown, ...path: readonly string[]): unknown {
  return path.reduce((parent, key) => (isMapping(parent) ? parent[key] : undefined), value);
}

/** Rebuilds a document, with `edit` applied to each mapping in it, innermost first. */
export function mapMappings<T>(value: T, edit: (mapping: Fields) => Fields): T {
  if (Array.isArray(value)) return value.map((item: unknown) => mapMappings(item, edit)) as T;
  if (!isMapping(value)) return value;
  return edit(Object.fromEntries(Object.entries(value).map(([key, field]) => [key, mapMappings(field, edit)]))) as T;
}

export function isCrd({ kind }: KubeObject): boolean {
  return kind === "CustomResourceDefinition";
}

/** A property that is itself named `description` holds a schema, not text, and defaults are data: both stay. */
function withoutDescriptions(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withoutDescriptions);
  if (!isMapping(schema)) return schema;
  const kept = Object.entries(schema).filter(([key, field]) => key !== "description" || typeof field !== "string");
  return Object.fromEntries(kept.map(([key, field]) => [key, key === "default" ? field : withoutDescriptions(field)]));
}

function withoutNulls(mapping: Fields): Fields {
  return Object.fromEntries(Object.entries(mapping).filter(([, field]) => field !== null));
}

/** Drops hooks, statuses, empty fields and the prose of CRDs: the whole state is rewritten at every step of a run. */
export function slimmed(documents: readonly unknown[]): KubeObject[] {
  return documents
    .flatMap((document) => (fieldAt(document, "kind") === "List" ? fieldAt(document, "items") : document))
    .filter((document) => fieldAt(document, "metadata", "name") !== undefined)
    .filter((document) => fieldAt(document, "metadata", "annotations", "helm.sh/hook") === undefined)
    .map((document) => mapMappings({ ...(document as KubeObject), status: null }, withoutNulls) as KubeObject)
    .map((object) => (isCrd(object) ? { ...object, spec: withoutDescriptions(object.spec) } : object));
}

/** Gives `namespace` to each namespaced object that names none, and takes it off the others. */
export function inNamespace(objects: readonly KubeObject[], namespace: string): KubeObject[] {
  const defined = objects.filter((object) => isCrd(object) && fieldAt(object, "spec", "scope") === "Cluster");
  const clusterWide = new Set([...CLUSTER_KINDS, ...defined.map((crd) => fieldAt(crd, "spec", "names", "kind"))]);
  return objects.map((object) => {
    const { namespace: own, ...metadata } = object.metadata;
    return {
      ...object,
      metadata: clusterWide.has(object.kind) ? metadata : { ...metadata, namespace: own || namespace },
    };
  });
}

/** `redis:8` is `docker.io/library/redis:8`. */
export function qualified(reference: string): string {
  const [first = "", ...rest] = reference.split("/");
  if (rest.length === 0) return `docker.io/library/${first}`;
  return /[.:]/.test(first) ? reference : `docker.io/${reference}`;
}

/** Pins each image that a phase knows at that very tag. Operators also get theirs in a variable's `value`. */
export function withPinnedImages(topology: Topology, objects: readonly KubeObject[]): KubeObject[] {
  const pins = new Map([...pinnedReferences().keys()].map((id) => [taggedImage(id), image(topology, id)]));
  const pinOf = (text: unknown): string | undefined =>
    typeof text === "string" ? pins.get(qualified(text)) : undefined;
  const pin = (mapping: Fields): Fields => {
    const [container, variable] = [pinOf(mapping.image), pinOf(mapping.value)];
    return {
      ...mapping,
      ...(variable && { value: variable }),
      ...(container && { image: container }),
      ...(container && mapping.imagePullPolicy === "Always" && { imagePullPolicy: "IfNotPresent" }),
    };
  };
  return objects.map((object) => (isCrd(object) ? object : mapMappings(object, pin)));
}

/** The same data, with each string in it replaced. */
export function mapStrings(data: unknown, edit: (text: string) => unknown): unknown {
  if (typeof data === "string") return edit(data);
  if (Array.isArray(data)) return data.map((item) => mapStrings(item, edit));
  if (!isMapping(data)) return data;
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, mapStrings(value, edit)]));
}

export function stringsIn(data: unknown): string[] {
  const found: string[] = [];
  mapStrings(data, (text) => found.push(text));
  return found;
}
