// The objects that state holds, beside those that a phase now declares.
import type { PhasePlan } from "../phase";
import { footprintOf, type PhaseFootprint } from "../phase/perimeter";
import { refOf, resourceNameOf, resourceOf, type KubeObject } from "../phase/kube-object";
import { ownObjects } from "../phase/plan-contents";
import { isKept } from "../phase/releases";
import { bytesIn } from "../phase/sizes";
import type { RetentionName, ShorterRetention } from "../topology/destruction";
import { crdNamed, isKeptCrd, isReleasedCrd, recordedCrds } from "./crds";
import { kindOfType, nameOfUrn, phaseOfUrn, recordedPhases, type StateResource } from "./state";

export interface ObjectChange {
  readonly before: KubeObject;
  /** Absent if the phase drops it. */
  readonly after?: KubeObject;
  readonly isProtected: boolean;
}

/** With the version: Pulumi takes a custom resource in another version for a new one, and then deletes the old. */
function identityOf(object: KubeObject): string {
  return `${object.apiVersion} ${object.kind} ${resourceNameOf(object)}`;
}

/** Named as it was declared: the provider adds a default namespace to its inputs. */
export function storedObject({ urn, type, inputs }: StateResource): KubeObject {
  const [name = "", namespace] = nameOfUrn(urn).split("/").reverse();
  const apiVersion = type.split(":")[1]?.replace(/^core\//, "") ?? "";
  return { ...inputs, apiVersion, kind: kindOfType(type), metadata: { name, namespace } };
}

/** One for each object that state has for the phase, but for those that it drops and leaves on the cluster. */
export function objectChanges(
  resources: readonly StateResource[],
  phase: string,
  declared: readonly KubeObject[],
): ObjectChange[] {
  const wanted = new Map(declared.map((object) => [identityOf(object), object]));
  const crds = recordedCrds(resources, phase).map(({ name }) => name);
  const stored = resources
    .filter((it) => phaseOfUrn(it.urn) === phase && it.type.startsWith("kubernetes:"))
    .filter((it) => !isReleasedCrd(it) || !crds.includes(nameOfUrn(it.urn)))
    .map((resource) => ({ before: storedObject(resource), isProtected: resource.protect === true }));
  const kept = new Set(
    [
      ...recordedCrds(resources, phase)
        .filter(isKeptCrd)
        .map(({ name }) => crdNamed(name)),
      ...resources
        .filter(({ retainOnDelete, inputs }) => retainOnDelete && isKept(inputs as KubeObject))
        .map(storedObject),
    ].map(identityOf),
  );
  return [...stored, ...crds.map((name) => ({ before: crdNamed(name), isProtected: false }))]
    .map((change) => ({ ...change, after: wanted.get(identityOf(change.before)) }))
    .filter(({ before, after }) => after ?? !kept.has(identityOf(before)));
}

/** Kubernetes puts these in every namespace. */
const AUTOMATIC = ["ServiceAccount default", "ConfigMap kube-root-ca.crt"];

/** Also names the objects that a phase in state adds to its own namespaces, where others may have made the same since. */
export function footprintToClaim(resources: readonly StateResource[], phase: string, plan: PhasePlan): PhaseFootprint {
  const objects = ownObjects(plan);
  const footprint = footprintOf(plan.perimeter, objects);
  if (!recordedPhases(resources).some(({ name }) => name === phase)) return footprint;
  const known = new Set(objectChanges(resources, phase, objects).map(({ after }) => after));
  const added = objects.filter((it) => !known.has(it) && !AUTOMATIC.includes(`${it.kind} ${it.metadata.name}`));
  return { ...footprint, outside: [...footprint.outside, ...added.map(refOf)] };
}

const HOUR = 3600;
const SECONDS_IN = { ms: 0.001, s: 1, m: 60, h: HOUR, d: 24 * HOUR, w: 7 * 24 * HOUR, y: 365 * 24 * HOUR };

export function secondsIn(duration: string): number {
  const parts = [...duration.matchAll(/(\d+)(ms|[smhdwy])/g)];
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * SECONDS_IN[unit as "s"], 0);
}

interface Limit {
  readonly name: RetentionName;
  readonly resource: string;
  /** Its first group is the limit, in the JSON of the object's content. With none, or with zero, all is kept. */
  readonly pattern: RegExp;
  readonly amount: (limit: string) => number;
  /** Narrows a kind that has other uses. */
  readonly only?: RegExp;
}

const PROMETHEUS = { name: "prometheus", resource: "prometheus.monitoring.coreos.com" } as const;
const LIMITS: readonly Limit[] = [
  {
    name: "postgres-backups",
    resource: "objectstore.barmancloud.cnpg.io",
    pattern: /"retentionPolicy":"(\w+)"/,
    // Barman's m is a month.
    amount: (limit) => secondsIn(limit.replace(/(\d+)m/, (_, months) => `${months * 30}d`)),
  },
  { ...PROMETHEUS, pattern: /"retention":"(\w+)"/, amount: secondsIn },
  // Its GB are of 2^30 bytes.
  { ...PROMETHEUS, pattern: /"retentionSize":"([\w.]+)"/, amount: (size) => bytesIn(size.replace(/i?B$/, "i")) },
  { name: "loki", resource: "configmap", only: /loki/, pattern: /\bretention_period: \\?"?(\w+)/, amount: secondsIn },
  {
    name: "loki",
    resource: "objectbucketclaim.objectbucket.io",
    only: /loki/,
    pattern: /"Expiration\\":\{\\"Days\\":(\d+)/,
    amount: Number,
  },
];

function limitsOf(object: KubeObject): Limit[] {
  return LIMITS.filter(
    ({ resource, only }) => resource === resourceOf(object) && (only?.test(object.metadata.name) ?? true),
  );
}

export function hasRetention(object: KubeObject): boolean {
  return limitsOf(object).length > 0;
}

/** It reads the objects as they are applied, so a chart's values count as `persistence.mode` does. */
export function shorterRetentions({ before, after }: ObjectChange): ShorterRetention[] {
  if (!after) return [];
  return limitsOf(after).flatMap(({ name, pattern, amount }) => {
    const [stored = "", declared = ""] = [before, after].map(({ spec, data }) => JSON.stringify(spec ?? data ?? {}));
    const [from = "", to = ""] = [stored, declared].map((text) => pattern.exec(text)?.[1]);
    // A configuration file with a secret in it is encrypted whole in state, so its limit is unknown.
    if (!from && before.data && stored.includes('"ciphertext"')) return [];
    return (amount(to) || Infinity) < (amount(from) || Infinity) ? { name, from: from || "no limit", to } : [];
  });
}
