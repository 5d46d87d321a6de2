// What a plan says of each object, and the comparison of two documents field by field.
import { isDeepStrictEqual } from "node:util";

export const DIFF_ACTIONS = ["create", "update", "replace", "delete", "keep"] as const;
export type DiffAction = (typeof DIFF_ACTIONS)[number];

export interface FieldChange {
  /** `spec.template.spec.containers[web].image`. An item of a list goes by its name, if it has one. */
  readonly path: string;
  /** Null where there is no such field. A field that is kept has the same value in both. */
  readonly from: unknown;
  readonly to: unknown;
  /** Who set the live value and when, if it was not nestor: `kubectl-edit at 2026-03-02T09:14:07Z`. */
  readonly by?: string;
}

export interface DiffEntry {
  readonly action: DiffAction;
  readonly kind: string;
  readonly namespace?: string;
  readonly name: string;
  /** Whether its pods are replaced. */
  readonly restarts: boolean;
  readonly fields: readonly FieldChange[];
  /** A few words on why, such as `retired`. */
  readonly reason?: string;
}

/** What stands in a plan for a value that it must not, or cannot, show. */
export const SECRET = "(secret)";
export const UNKNOWN = "(known after apply)";

export type Mapping = Record<string, unknown>;

/** A field's name, or an item of a list. */
export type PathStep = string | Mapping;

export interface Leaf {
  readonly value: unknown;
  readonly steps: readonly PathStep[];
  /** The names of a list's items, which tell their order. */
  readonly isOrder?: true;
}

export function isMapping(value: unknown): value is Mapping {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function pathTo(parent: string, key: string): string {
  if (!/^[\w-]+$/.test(key)) return `${parent}[${JSON.stringify(key)}]`;
  return parent ? `${parent}.${key}` : key;
}

function labelsOf(items: readonly Mapping[]): string[] {
  const seen = new Map<string, number>();
  return items.map(({ name }, at) => {
    if (typeof name !== "string" || name === "") return String(at);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return seen.get(name) === 1 ? name : `${name}#${seen.get(name)}`;
  });
}

/** By path. A list of plain values, such as a command's arguments, is one leaf. */
export function leavesOf(document: unknown): Map<string, Leaf> {
  const leaves = new Map<string, Leaf>();
  const visit = (value: unknown, path: string, steps: readonly PathStep[]): void => {
    if (value === undefined || value === null) return;
    if (Array.isArray(value) && value.length > 0 && value.every(isMapping)) {
      const labels = labelsOf(value);
      leaves.set(path, { value: labels, steps, isOrder: true });
      value.forEach((item, at) => {
        // Its name is in the path already.
        const { name, ...rest } = item;
        const isNamed = typeof name === "string" && name !== "" && Object.keys(rest).length > 0;
        visit(isNamed ? rest : item, `${path}[${labels[at]}]`, [...steps, item]);
      });
    } else if (isMapping(value) && Object.keys(value).length > 0) {
      for (const [key, child] of Object.entries(value)) visit(child, pathTo(path, key), [...steps, key]);
    } else if (path) leaves.set(path, { value, steps });
  };
  visit(document, "", []);
  return leaves;
}

function isReordered(before: unknown, after: unknown): boolean {
  const shared = (one: unknown, other: unknown): unknown[] =>
    Array.isArray(one) && Array.isArray(other) ? one.filter((label) => other.includes(label)) : [];
  return !isDeepStrictEqual(shared(before, after), shared(after, before));
}

const isEmpty = (value: unknown): boolean => typeof value === "object" && Object.keys(value ?? {}).length === 0;

/** In the order of their paths. It masks nothing. */
export function changedLeaves(before: ReadonlyMap<string, Leaf>, after: ReadonlyMap<string, Leaf>): FieldChange[] {
  const paths = [...new Set([...before.keys(), ...after.keys()])].sort();
  const isParent = (path: string): boolean =>
    paths.some((one) => one.startsWith(`${path}.`) || one.startsWith(`${path}[`));
  return paths.flatMap((path) => {
    const [old, wanted] = [before.get(path), after.get(path)];
    if (old?.isOrder && wanted?.isOrder)
      return isReordered(old.value, wanted.value) ? { path, from: old.value, to: wanted.value } : [];
    const [from, to] = [old, wanted].map((leaf) => (leaf && !leaf.isOrder ? leaf.value : null));
    if (isDeepStrictEqual(from, to)) return [];
    // An empty mapping that gains or loses fields is told by those.
    return isEmpty(from) && isEmpty(to) && isParent(path) ? [] : { path, from, to };
  });
}

export function changedFields(before: unknown, after: unknown): FieldChange[] {
  return changedLeaves(leavesOf(before), leavesOf(after));
}

const CREDENTIAL =
  /(passw(or)?d|pass|secret|token|credentials?|(api|access|private|secret)[-_]?key)("?\](\.value)?)?$/i;

/** For a value that nobody has declared secret or not: it goes by names, and hides a URL's password. */
export function withoutCredentials(path: string, value: unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => withoutCredentials(path, item));
  if (typeof value !== "string") return value;
  if (CREDENTIAL.test(path)) return SECRET;
  return value
    .replace(/(:\/\/[^\s/:@]*:)[^\s/]+@/g, `$1${SECRET}@`)
    .replace(/((?:password|secret|token)(?:=|: +))\S+/gi, `$1${SECRET}`);
}

/** The changes between two sets of settings, which may hold a password in the clear. */
export function changedSettings(before: unknown, after: unknown): FieldChange[] {
  return changedFields(before, after).map(({ path, from, to }) => ({
    path,
    from: withoutCredentials(path, from),
    to: withoutCredentials(path, to),
  }));
}

/** `update deployment web/web`. */
export function describeEntry({ action, kind, namespace, name }: DiffEntry): string {
  return `${action} ${kind.toLowerCase()} ${namespace ? `${namespace}/` : ""}${name}`;
}
