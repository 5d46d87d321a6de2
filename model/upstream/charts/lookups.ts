// What a chart's `lookup` finds among objects that are declared, and not yet mounted.
import { keyOf, refOf, resourceOf, type KubeObject } from "../../phase/kube-object";
import { placeholdersIn, revealedText } from "../../phase/placeholders";
import { mapMappings, mapStrings } from "../objects";
import type { Lookup, ReleaseRecord } from "./release-record";

export function matching(objects: readonly KubeObject[], [apiVersion, kind, namespace, name]: Lookup): KubeObject[] {
  return objects.filter(
    ({ metadata, ...object }) =>
      object.apiVersion === apiVersion &&
      object.kind === kind &&
      [metadata.namespace, ""].includes(namespace) &&
      [metadata.name, ""].includes(name),
  );
}

/** As the API would give it back. Undefined if it holds a secret that only the mount will know. */
function served(declared: KubeObject): KubeObject | undefined {
  if (placeholdersIn(JSON.stringify(declared)).some(({ kind }) => kind !== "text")) return undefined;
  const { stringData = {}, ...object } = mapStrings(declared, revealedText) as KubeObject;
  const encoded = mapStrings(stringData, (text) => Buffer.from(text).toString("base64")) as object;
  return (
    object.kind === "Secret" ? { ...object, data: { ...(object.data as object), ...encoded } } : object
  ) as KubeObject;
}

/** In the API's order. The declared data of a ConfigMap or a Secret is laid over the live one. */
export function asItWillBe(live: readonly KubeObject[], declared: readonly KubeObject[]): KubeObject[] {
  const all = new Map(live.map((object) => [keyOf(refOf(object)), served(object) ?? object]));
  for (const object of declared.flatMap((one) => served(one) ?? [])) {
    const now = all.get(keyOf(refOf(object))) ?? object;
    all.set(keyOf(refOf(object)), object.data ? { ...now, data: { ...(now.data as object), ...object.data } } : now);
  }
  return [...all.keys()].sort().map((key) => all.get(key) as KubeObject);
}

/** Whether it names an object that the release itself puts on the cluster. */
export function isOwn({ objects, hooks }: ReleaseRecord, namespace: string, lookup: Lookup): boolean {
  const [apiVersion, kind, inside, name] = lookup;
  const own = [...objects, ...hooks.map(refOf), { resource: "namespace", name: namespace }];
  return own.map(keyOf).includes(keyOf({ resource: resourceOf({ apiVersion, kind }), namespace: inside, name }));
}

export function looksUpOthers(record: ReleaseRecord, namespace: string): boolean {
  return Object.keys(record.lookups).some((lookup) => !isOwn(record, namespace, JSON.parse(lookup) as Lookup));
}

/** Without what changes by itself. */
export function withoutStatus(lookups: unknown): unknown {
  return mapMappings(lookups, ({ status, resourceVersion, ...rest }) => rest);
}
