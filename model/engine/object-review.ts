// Which fields of a live object an apply changes, and what of them a plan may show.
import { z } from "zod";
import { parsedAs } from "../common/json";
import { PHASE_LABEL, type KubeObject, type ObjectMetadata } from "../phase/kube-object";
import {
  changedLeaves,
  isMapping,
  leavesOf,
  pathTo,
  SECRET,
  UNKNOWN,
  withoutCredentials,
  type FieldChange,
  type Leaf,
  type Mapping,
} from "./diff";
import { holds } from "./drift";
import { describeOwner, isByHand, otherOwner, ownedKeys, type ManagedFields } from "./field-owners";
import { isUnder } from "./immutable";
import { REVISIONS, rollsOut } from "./restarts";
import type { ObjectReview } from "./step-diff";

export type LiveObject = KubeObject & {
  readonly metadata: ObjectMetadata & { readonly resourceVersion?: string; readonly managedFields?: ManagedFields[] };
};

/** One object, as each party has it. */
export interface Versions {
  /** With its secrets filled in. */
  readonly declared: KubeObject;
  /** Its inputs in state, where secrets are encrypted. */
  readonly stored?: KubeObject;
  readonly live?: LiveObject;
  /** The field manager that the provider applies it as. */
  readonly manager: string;
  /** The texts of `declared` that hold a secret. */
  readonly secrets: readonly string[];
  /** The paths at which the live value stays, whatever is declared. */
  readonly ignored: readonly string[];
  /** When nestor took it over from another tool, whose fields are no edits. */
  readonly takenOverAt?: string;
}

/** State encrypts a whole list for one secret in it. This annotation tells which of the live values are secret. */
export const SECRET_FIELDS = "nestor/secret-fields";
/** A shorter secret would be found in texts that have nothing to do with it. */
export const SEARCHABLE_LENGTH = 8;

/** Bookkeeping. The first repeats the whole object, with its secrets. */
const HIDDEN_ANNOTATIONS = [
  ...["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"],
  ...["deprecated.daemonset.template.generation", REVISIONS, SECRET_FIELDS],
];
const RESTARTED_AT = pathTo("spec.template.metadata.annotations", "kubectl.kubernetes.io/restartedAt");
/** In a list that state holds encrypted, these are still shown. */
const NEVER_SECRET = /\.(image|imagePullPolicy|mountPath)$|\.resources\./;

const base64 = (text: string, from: "utf8" | "base64" = "utf8"): string => Buffer.from(text, from).toString("base64");
const isSecretObject = ({ apiVersion, kind }: KubeObject): boolean => apiVersion === "v1" && kind === "Secret";
const anyIndex = (path: string): string => path.replace(/\[\d+\]|#\d+(?=\])/g, "");

/** As the provider sends it: with no nulls, and with all of a Secret's values in `data`. */
export function asApplied(declared: KubeObject): KubeObject {
  const object = JSON.parse(JSON.stringify(declared, (_, value: unknown) => value ?? undefined)) as KubeObject;
  if (!isSecretObject(object) || !(object.data || object.stringData)) return object;
  const { stringData, data, ...rest } = object;
  const encoded = (values: unknown, from: "utf8" | "base64"): [string, string][] =>
    Object.entries(isMapping(values) ? values : {}).map(([key, value]) => [
      key,
      base64(String(value), value === UNKNOWN ? "utf8" : from),
    ]);
  return { ...rest, data: Object.fromEntries([...encoded(data, "base64"), ...encoded(stringData, "utf8")]) };
}

/** A chart leaves a blank `caBundle` for a controller to fill. Declared, it would be blanked again by each `up`. */
export function withoutBlankCaBundles(object: KubeObject): KubeObject {
  if (!/^((Mutating|Validating)WebhookConfiguration|APIService|CustomResourceDefinition)$/.test(object.kind))
    return object;
  const kept = (key: string, value: unknown): unknown =>
    key === "caBundle" && ["", "Cg=="].includes(value as string) ? undefined : value;
  return JSON.parse(JSON.stringify(object, kept)) as KubeObject;
}

function shownLeaves(object: KubeObject | undefined): Map<string, Leaf> {
  const { apiVersion, kind, status, metadata, ...content } = object ?? ({} as Partial<KubeObject>);
  const { labels, annotations, finalizers } = (metadata ?? {}) as Mapping;
  const shown = Object.entries(isMapping(annotations) ? annotations : {}).filter(
    ([key]) => !HIDDEN_ANNOTATIONS.includes(key) && !key.startsWith("pulumi.com/"),
  );
  const own = { labels, finalizers, annotations: shown.length > 0 ? Object.fromEntries(shown) : undefined };
  return leavesOf({ ...content, metadata: own });
}

function holdsAny(value: unknown, secrets: readonly string[]): boolean {
  const isIn = (text: unknown): boolean =>
    typeof text === "string" &&
    secrets.some((secret) => (secret.length < SEARCHABLE_LENGTH ? text === secret : text.includes(secret)));
  return [value].flat(Infinity).some((item) => (isMapping(item) ? holdsAny(Object.values(item), secrets) : isIn(item)));
}

function secretLeaves(declared: KubeObject, secrets: readonly string[]): [string, Leaf][] {
  if (secrets.length === 0) return [];
  return [...shownLeaves(declared)].filter(([, { value, isOrder }]) => !isOrder && holdsAny(value, secrets));
}

export function secretFieldsText(declared: KubeObject, secrets: readonly string[]): string | undefined {
  const leaves = secretLeaves(declared, secrets);
  const isNeeded = isSecretObject(declared) || leaves.some(([, { steps }]) => steps.some(isMapping));
  const paths = leaves.map(([path]) => path).filter((path) => !isSecretObject(declared) || !isUnder(path, "data"));
  return isNeeded && paths.length > 0 ? JSON.stringify(paths) : undefined;
}

/** Whether the live value at a path was a secret when it was applied, whatever is declared there now. */
function wasSecret({ stored, live }: Versions): (path: string) => boolean {
  const listed = parsedAs(z.array(z.string()), live?.metadata.annotations?.[SECRET_FIELDS] ?? "")?.map(anyIndex);
  if (listed) return (path) => listed.includes(anyIndex(path));
  const encrypted = [...leavesOf(stored).keys()].flatMap((path) => /^(.*)\.ciphertext$/.exec(path)?.[1] ?? []);
  return (path) => encrypted.some((parent) => path === parent || (isUnder(path, parent) && !NEVER_SECRET.test(path)));
}

/** `liveSecrets` are the values of the stack's Secrets, which someone may have pasted into a field. */
function masking(versions: Versions, liveSecrets: readonly string[]): (field: FieldChange) => FieldChange {
  const { declared, secrets } = versions;
  const secretPaths = secretLeaves(declared, secrets).map(([path]) => anyIndex(path));
  const isOldSecret = wasSecret(versions);
  return ({ path, from, to, by }) => {
    const isSecret = (isSecretObject(declared) && isUnder(path, "data")) || secretPaths.includes(anyIndex(path));
    const shown = (value: unknown, isHidden: boolean): unknown => {
      if (value === null || typeof value === "number" || typeof value === "boolean") return value;
      if (value === UNKNOWN || value === base64(UNKNOWN)) return UNKNOWN;
      return isHidden || holdsAny(value, secrets) ? SECRET : value;
    };
    const before = shown(from, isSecret || isOldSecret(path) || (by !== undefined && holdsAny(from, liveSecrets)));
    return { path, from: by ? withoutCredentials(path, before) : before, to: shown(to, isSecret), ...(by && { by }) };
  };
}

function isEdit(entry: ManagedFields, { takenOverAt }: Versions): boolean {
  return isByHand(entry) && !(takenOverAt && entry.time && Date.parse(entry.time) < Date.parse(takenOverAt));
}

/** Whether it may differ from what is declared, or holds an edit by hand. Saying yes for nothing costs two requests. */
export function mayDiffer(versions: Versions): boolean {
  const { declared, stored, live, manager } = versions;
  const entries = live?.metadata.managedFields ?? [];
  if (!live || !holds(live, declared) || entries.some((entry) => isEdit(entry, versions))) return true;
  // The engine also updates it for a field that is newly declared as it already is.
  if (entries.some(isByHand) && !holds(stored, declared)) return true;
  if (!isSecretObject(declared)) return !holds(declared, stored ?? {});
  const isDropped = (key: string): boolean => !Object.hasOwn(declared.data ?? {}, key);
  return !holds(declared.metadata, stored?.metadata ?? {}) || ownedKeys(entries, manager, "data").some(isDropped);
}

/**
 * For where the API server can't say what the object becomes. It compares only what is or was declared, and `more`,
 * since the rest are defaults. `after` is the declared object, or the same as the API server would store it.
 */
export function changesWithinDeclared(
  { declared, stored, live }: Versions,
  after: KubeObject,
  more: readonly FieldChange[] = [],
): FieldChange[] {
  const known = [declared, stored].flatMap((object) => [...shownLeaves(object).keys()]);
  const paths = new Set([...known, ...more.map(({ path }) => path)]);
  const isCompared = (path: string): boolean => paths.has(path) || (isSecretObject(declared) && isUnder(path, "data"));
  const [before = new Map(), wanted = new Map()] = [live, after].map(
    (object) => new Map([...shownLeaves(object)].filter(([path]) => isCompared(path))),
  );
  return changedLeaves(before, wanted);
}

export function changesTo({ live }: Versions, after: KubeObject): FieldChange[] {
  const changes = changedLeaves(shownLeaves(live), shownLeaves(after));
  return live ? changes : changes.filter(({ path }) => path !== pathTo("metadata.labels", PHASE_LABEL));
}

/** What was added by hand, and is not among `changes`. */
export function handEdits(versions: Versions, changes: readonly FieldChange[]): FieldChange[] {
  const { declared, live, manager, ignored } = versions;
  const entries = live?.metadata.managedFields ?? [];
  if (!entries.some(isByHand)) return [];
  const ours = shownLeaves(declared);
  return [...shownLeaves(live)].flatMap(([path, leaf]) => {
    const isDeclared = ours.has(path) && !ignored.includes(path);
    if (isDeclared || leaf.isOrder || path === RESTARTED_AT || changes.some((field) => field.path === path)) return [];
    const owner = otherOwner(leaf, entries, manager);
    return owner && isEdit(owner, versions) ? { path, from: leaf.value, to: leaf.value } : [];
  });
}

/** Whether each of the fields that the API server finds invalid is in a list or a mapping that was edited by hand. */
export function areBesideHandEdits({ live, manager }: Versions, invalid: readonly string[]): boolean {
  const withoutItems = (path: string): string => path.replace(/\[[^\]]*\]/g, "");
  const edited = [...shownLeaves(live)].flatMap(([path, leaf]) => {
    const owner = !leaf.isOrder && otherOwner(leaf, live?.metadata.managedFields ?? [], manager);
    const parent = withoutItems(path).split(".").slice(0, -1);
    // All of `spec` is beside one of its own fields.
    return owner && isByHand(owner) && parent.length > 1 ? parent.join(".") : [];
  });
  return invalid.length > 0 && invalid.every((path) => edited.some((parent) => isUnder(withoutItems(path), parent)));
}

function replacesPods({ declared, live }: Versions, changes: readonly FieldChange[]): boolean {
  const { paused, updateStrategy } = { ...(live?.spec as Mapping), ...(declared.spec as Mapping) };
  const waits = paused === true || (isMapping(updateStrategy) && updateStrategy.type === "OnDelete");
  const staysUp = (declared.spec as Mapping | undefined)?.replicas !== 0;
  return rollsOut(declared) && staysUp && !waits && changes.some(({ path }) => isUnder(path, "spec.template"));
}

/** With no secret in it. */
export function objectReview(
  versions: Versions,
  object: string,
  changes: readonly FieldChange[],
  kept: readonly FieldChange[],
  liveSecrets: readonly string[],
): ObjectReview {
  const { declared, live, manager } = versions;
  const [leaves, masked] = [shownLeaves(live), masking(versions, liveSecrets)];
  const shown = (field: FieldChange): FieldChange => {
    const leaf = leaves.get(field.path);
    const owner = leaf && otherOwner(leaf, live?.metadata.managedFields ?? [], manager);
    return masked({ ...field, by: owner && describeOwner(owner) });
  };
  const runsPods = rollsOut(declared) || ["Job", "Pod"].includes(declared.kind);
  const hasPods = runsPods && live !== undefined && (live.spec as Mapping | undefined)?.replicas !== 0;
  return {
    object,
    fields: changes.map(shown),
    kept: kept.map(shown).map((field) => ({ ...field, to: field.from })),
    restarts: hasPods && replacesPods(versions, changes),
    hasPods,
  };
}
