// Who set each field of a live object, from its managedFields.
import { isMapping, type Leaf, type Mapping } from "./diff";

export interface ManagedFields {
  readonly manager: string;
  readonly subresource?: string;
  readonly time?: string;
  readonly fieldsV1?: Mapping;
}

/** Before each update, the provider takes over the fields of these managers, and so drops those that are not declared. */
const TAKEN_OVER = /^(kubectl|before-first-apply)/;
/** What such a manager is renamed to, so that its fields stay. The time keeps two edits by one command apart. */
const KEPT = /^(?:kubectl:)?kept:(.*)@[^@]*$/;
/** Tools that people drive. Any other manager is taken for a controller, whose additions are no news. */
const BY_HAND = /^(kubectl|kept:|ancient-changes|k9s|curl|Mozilla|node-fetch|OpenAPI-Generator|headlamp|dashboard)/i;

const isOfStatus = ({ subresource }: ManagedFields): boolean => subresource === "status";
const isTakenOver = ({ manager, subresource }: ManagedFields): boolean => !subresource && TAKEN_OVER.test(manager);

export function isByHand(entry: ManagedFields): boolean {
  return BY_HAND.test(entry.manager) && !isOfStatus(entry);
}

function childFor(fields: Mapping, step: Leaf["steps"][number]): unknown {
  if (typeof step === "string") return fields[`f:${step}`];
  const isKeyOfItem = (key: string): boolean =>
    key.startsWith("k:") &&
    Object.entries(JSON.parse(key.slice(2)) as Mapping).every(([name, value]) => step[name] === value);
  return fields[Object.keys(fields).find(isKeyOfItem) ?? ""];
}

/** How many steps down its claim on the leaf goes, or 0. A claim that stops short is on an atomic list or mapping. */
function claimOn({ steps }: Leaf, { fieldsV1 }: ManagedFields): number {
  let fields: unknown = fieldsV1;
  for (const [depth, step] of steps.entries()) {
    if (!isMapping(fields)) return 0;
    if (Object.keys(fields).length === 0) return depth;
    fields = childFor(fields, step);
  }
  return fields ? steps.length : 0;
}

/** The manager that set a leaf, unless `ours` did too. */
export function otherOwner(leaf: Leaf, entries: readonly ManagedFields[], ours: string): ManagedFields | undefined {
  const claims = entries.filter((entry) => !isOfStatus(entry)).map((entry) => ({ entry, depth: claimOn(leaf, entry) }));
  const deepest = Math.max(1, ...claims.map(({ depth }) => depth));
  const owners = claims.filter(({ depth }) => depth === deepest).map(({ entry }) => entry);
  return owners.some(({ manager }) => manager === ours) ? undefined : owners.at(-1);
}

export function describeOwner({ manager, subresource, time }: ManagedFields): string {
  const name = KEPT.exec(manager)?.[1] ?? manager;
  return [name, subresource && `(${subresource})`, time && `at ${time}`].filter(Boolean).join(" ");
}

/** The keys of a mapping at the top of an object, such as `data`, that a manager has set. */
export function ownedKeys(entries: readonly ManagedFields[], manager: string, field: string): string[] {
  const fields = entries.find((entry) => entry.manager === manager)?.fieldsV1?.[`f:${field}`];
  return Object.keys(isMapping(fields) ? fields : {}).flatMap((key) => (key.startsWith("f:") ? key.slice(2) : []));
}

function without(fields: Mapping, others: Mapping): Mapping {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, child]) => {
      if (!isMapping(others[key])) return [[key, child]];
      const rest = without(child as Mapping, others[key]);
      return Object.keys(rest).length > 0 ? [[key, rest]] : [];
    }),
  );
}

function shared(fields: Mapping, others: Mapping): Mapping {
  return Object.fromEntries(
    Object.entries(fields).flatMap(([key, child]) =>
      isMapping(others[key]) ? [[key, shared(child as Mapping, others[key])]] : [],
    ),
  );
}

/**
 * The entries with which what was added by hand outlives an update. `applied` are the entries after that update: a
 * field that is then both by hand and ours has been declared since, and must go when its declaration does.
 */
export function withHandEditsKept(
  entries: readonly ManagedFields[],
  applied: readonly ManagedFields[],
  ours: string,
): ManagedFields[] {
  const fieldsOf = (manager: string): Mapping =>
    applied.find((entry) => entry.manager === manager && !entry.subresource)?.fieldsV1 ?? {};
  return entries.flatMap((entry) => {
    if (entry.subresource || !(isTakenOver(entry) || isByHand(entry))) return entry;
    const fieldsV1 = without(entry.fieldsV1 ?? {}, shared(fieldsOf(entry.manager), fieldsOf(ours)));
    const name = KEPT.exec(entry.manager)?.[1] ?? entry.manager;
    const manager = isTakenOver(entry) ? `kept:${name}@${entry.time ?? ""}` : entry.manager;
    return Object.keys(fieldsV1).length > 0 ? { ...entry, manager, fieldsV1 } : [];
  });
}

/** The entries with which the provider takes over all that was added by hand, and so drops it. */
export function withHandEditsGivenUp(entries: readonly ManagedFields[]): ManagedFields[] {
  return entries.map((entry) =>
    isByHand(entry) && !entry.subresource && !isTakenOver(entry)
      ? { ...entry, manager: `kubectl:${entry.manager}` }
      : entry,
  );
}
