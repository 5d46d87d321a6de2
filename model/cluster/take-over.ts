// How a phase's objects are fitted to those that another tool left running.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { ManagedFields } from "../engine/field-owners";
import { resourceNameOf, type KubeObject } from "../phase/kube-object";
import { fieldAt } from "../upstream/objects";

const keptSchema = z.object({
  object: z.string(),
  field: z.string(),
  live: z.unknown().optional(),
  declared: z.unknown().optional(),
  /** The topology's key that can say the same, and then change it. */
  key: z.string().optional(),
});

export const takeOverSchema = z.object({
  format: z.literal(1),
  phases: z.array(z.string()),
  kept: z.array(keptSchema),
  /** The objects whose spec now belongs to FIELD_MANAGER. */
  managed: z.array(z.string()),
  /** Where each generated secret has its live value. Null for one that was empty. */
  secrets: z.record(z.string(), z.object({ namespace: z.string(), name: z.string(), key: z.string() }).nullable()),
});

export type Kept = z.infer<typeof keptSchema>;
export type TakeOver = z.infer<typeof takeOverSchema>;

export const NO_TAKE_OVER: TakeOver = { format: 1, phases: [], kept: [], managed: [], secrets: {} };
export const FIELD_MANAGER = "nestor";

interface Fixed {
  readonly kinds: RegExp;
  readonly fields: readonly string[];
  /** The server adds defaults, so only what is declared is compared. */
  readonly defaulted?: true;
  readonly key?: string;
}

/** What the API would refuse to change, and what would cost data. */
const FIXED: readonly Fixed[] = [
  { kinds: /^PersistentVolumeClaim$/, fields: ["spec.storageClassName", "spec.accessModes"] },
  { kinds: /^PersistentVolumeClaim$/, fields: ["spec.resources.requests.storage"], key: "sizes" },
  { kinds: /^StorageClass$/, fields: ["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"] },
  { kinds: /^(Deployment|StatefulSet|DaemonSet)$/, fields: ["spec.selector"] },
  { kinds: /^StatefulSet$/, fields: ["spec.serviceName", "spec.podManagementPolicy"] },
  { kinds: /^StatefulSet$/, fields: ["spec.volumeClaimTemplates"], defaulted: true },
  { kinds: /^Job$/, fields: ["spec.template"], defaulted: true },
  { kinds: /^Service$/, fields: ["spec.clusterIP"] },
  { kinds: /RoleBinding$/, fields: ["roleRef"], defaulted: true },
  { kinds: /^Secret$/, fields: ["type"] },
  { kinds: /^Cluster$/, fields: ["spec.storage.storageClass"] },
  { kinds: /^Cluster$/, fields: ["spec.storage.size"], key: "sizes.postgres.storage" },
  { kinds: /^CephCluster$/, fields: ["spec.storage", "spec.dataDirHostPath"] },
  { kinds: /^CephBlockPool$/, fields: ["spec.failureDomain", "spec.replicated", "spec.erasureCoded"], defaulted: true },
  {
    kinds: /^Ceph(Filesystem|ObjectStore)$/,
    fields: ["spec.metadataPool", "spec.dataPool", "spec.dataPools"],
    defaulted: true,
  },
  { kinds: /^ObjectBucketClaim$/, fields: ["spec"], defaulted: true },
];

/** Merged with what another tool wrote, these would get its containers, volumes and ports beside ours. */
export function isRewrittenWhole({ kind }: KubeObject): boolean {
  return /^(Deployment|StatefulSet|DaemonSet|CronJob|Service|NetworkPolicy)$/.test(kind);
}

export function keyOf(object: KubeObject): string {
  return `${object.kind.toLowerCase()} ${resourceNameOf(object)}`;
}

type Tree = Record<string, unknown>;

function isTree(value: unknown): value is Tree {
  return typeof value === "object" && value !== null;
}

function isWithin(part: unknown, whole: unknown): boolean {
  if (!isTree(part) || !isTree(whole)) return part === whole;
  if (Array.isArray(part) && part.length !== whole.length) return false;
  return Object.entries(part).every(([name, value]) => value === undefined || isWithin(value, whole[name]));
}

export function withField(tree: unknown, [name = "", ...rest]: readonly string[], value: unknown): Tree {
  const { [name]: former, ...others } = isTree(tree) ? tree : {};
  const child = rest.length > 0 ? withField(former, rest, value) : value;
  return child === undefined ? others : { ...others, [name]: child };
}

export function keptFields(declared: KubeObject, live: KubeObject): Kept[] {
  return FIXED.filter(({ kinds }) => kinds.test(declared.kind)).flatMap(({ fields, defaulted, key }) =>
    fields.flatMap((field) => {
      const [ours, theirs] = [declared, live].map((object) => fieldAt(object, ...field.split(".")));
      // What we leave out stays as it is, but for the one field whose default would come back.
      const agrees =
        ours === undefined ? theirs !== "Parallel" : (defaulted ? isWithin : isDeepStrictEqual)(ours, theirs);
      return agrees ? [] : { object: keyOf(declared), field, live: theirs, declared: ours, key };
    }),
  );
}

/** A value that has a key gives way once the topology says something new. */
export function keptOf(object: KubeObject, { kept }: TakeOver): Kept[] {
  return kept.filter(
    ({ object: name, field, key, declared }) =>
      name === keyOf(object) && (!key || isDeepStrictEqual(declared, fieldAt(object, ...field.split(".")))),
  );
}

/** Whether the claims that `pattern` names keep their live size in place of `storage`. A Cluster numbers its claims. */
export function keepsSize({ kept }: TakeOver, pattern: string, storage: string): boolean {
  const claimOf = (object: string): string => object.replace(/^cluster .*/, "$&-1").replace(/^\S+ /, "");
  return kept.some(
    ({ object, key, declared }) => key && declared === storage && new RegExp(`^(${pattern})$`).test(claimOf(object)),
  );
}

export function fitted(object: KubeObject, takeOver: TakeOver): KubeObject {
  let result: unknown = object;
  const merge = (path: string[], more: unknown): void => {
    result = withField(result, path, { ...(fieldAt(result, ...path) as Tree), ...(more as Tree) });
  };
  for (const { field, live } of keptOf(object, takeOver)) {
    result = withField(result, field.split("."), live);
    // Pods then answer to both selectors: the live one, and that of our Services and policies.
    if (field === "spec.selector") merge(["spec", "template", "metadata", "labels"], fieldAt(live, "matchLabels"));
  }
  if (takeOver.managed.includes(keyOf(object)))
    merge(["metadata", "annotations"], { "pulumi.com/patchFieldManager": FIELD_MANAGER });
  return result as KubeObject;
}

export function describeKept({ object, field, live, declared, key }: Kept): string {
  const shown = (value: unknown): string => (JSON.stringify(value) ?? "none").replace(/^(.{120}).+/, "$1…");
  const holder = key ? `the key ${key} changes it` : "take-over.json holds it";
  const isGreedy = field === "spec.storage" && fieldAt(live, "useAllNodes") && fieldAt(live, "useAllDevices");
  const risk = isGreedy ? ". Rook then takes every blank disk of any node that joins, whatever its roles" : "";
  return `keep ${object} ${field}: ${shown(live)}, in place of ${shown(declared)}; ${holder}${risk}`;
}

function union(one: unknown, other: unknown): Tree {
  const [left, right] = [one, other].map((tree) => (isTree(tree) ? tree : {})) as [Tree, Tree];
  return Object.fromEntries(Object.keys({ ...left, ...right }).map((name) => [name, union(left[name], right[name])]));
}

/** With the whole spec as ours, the next apply drops what we do not declare. */
export function withSpecHandedOver(
  apiVersion: string,
  entries: readonly ManagedFields[],
  heir: string = FIELD_MANAGER,
  field: "f:spec" | "f:data" = "f:spec",
): object[] {
  const spec = entries.reduce((all, it) => (it.subresource ? all : union(all, it.fieldsV1?.[field])), {});
  const others = entries
    .filter(({ manager }) => manager !== heir)
    .map((it) => (it.subresource ? it : { ...it, fieldsV1: withField(it.fieldsV1, [field], undefined) }));
  const ours = { manager: heir, operation: "Apply", apiVersion, fieldsType: "FieldsV1" };
  return [...others, { ...ours, fieldsV1: { [field]: spec } }];
}

/** Where the server can't be asked: the fields of the spec that `live` does not have as declared. */
export function unmetFields(declared: KubeObject, live: KubeObject): string[] {
  return Object.entries((declared.spec ?? {}) as Tree).flatMap(([name, value]) =>
    value === undefined || isWithin(value, fieldAt(live, "spec", name)) ? [] : `spec.${name}`,
  );
}

/** Down to `depth` names. Labels and annotations restart nothing. */
export function changedFields(before: unknown, after: unknown, depth: number = 2, at: string = ""): string[] {
  if (isDeepStrictEqual(before, after) || ["metadata", "status"].includes(at)) return [];
  if (depth === 0 || !isTree(before) || !isTree(after) || Array.isArray(after)) return [at];
  return Object.keys({ ...before, ...after }).flatMap((name) =>
    changedFields(before[name], after[name], depth - 1, at ? `${at}.${name}` : name),
  );
}
