// A changed Secret or ConfigMap restarts the pods that read it. The object records when each of its keys last changed,
// and a reader's pod template repeats that. So no annotation exists before a first change, none is a hash of a secret,
// and a run that is cut short between the two still restarts the pods the next time.
import { z } from "zod";
import { digestOf } from "../common/digest";
import { parsedAs } from "../common/json";
import type { KubeObject } from "../phase/kube-object";
import { isMapping, type Mapping } from "./diff";

/** On a Secret or a ConfigMap. */
export const REVISIONS = "nestor/revisions";
/** On a pod template. */
export const READS = "nestor/reads";

/** By key. A key that has never changed has none. */
export type Revisions = Readonly<Record<string, string>>;

export interface ConfigUse {
  readonly kind: "Secret" | "ConfigMap";
  readonly name: string;
  /** Without them, it reads all. */
  readonly keys?: readonly string[];
}

export function isConfig({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "v1" && ["Secret", "ConfigMap"].includes(kind);
}

/** Whether a change to its pod template replaces its pods. */
export function rollsOut({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "apps/v1" && ["Deployment", "StatefulSet", "DaemonSet"].includes(kind);
}

export function podTemplateOf({ spec }: KubeObject): Mapping {
  return isMapping(spec) && isMapping(spec.template) ? spec.template : {};
}

/** The fields of a pod that name one, in its variables and its volumes, projected or not. */
const REFERENCES: Readonly<Record<string, ConfigUse["kind"]>> = {
  secret: "Secret",
  secretRef: "Secret",
  secretKeyRef: "Secret",
  configMap: "ConfigMap",
  configMapRef: "ConfigMap",
  configMapKeyRef: "ConfigMap",
};

function usesIn(value: unknown, field: string): ConfigUse[] {
  if (Array.isArray(value)) return value.flatMap((item) => usesIn(item, ""));
  if (!isMapping(value)) return [];
  const kind = Object.hasOwn(REFERENCES, field) && REFERENCES[field];
  if (!kind) return Object.entries(value).flatMap(([key, child]) => usesIn(child, key));
  const items = (value.key ? [value] : value.items) as { key: string }[] | undefined;
  const keys = Array.isArray(items) && items.length > 0 ? items.map(({ key }) => key) : undefined;
  return [{ kind, name: String(value.secretName ?? value.name), keys }];
}

export function configsReadBy(workload: KubeObject): ConfigUse[] {
  return rollsOut(workload) ? usesIn(podTemplateOf(workload).spec, "") : [];
}

export function revisionsOf(config: Pick<KubeObject, "metadata"> | undefined): Revisions {
  return parsedAs(z.record(z.string(), z.string()), config?.metadata?.annotations?.[REVISIONS] ?? "") ?? {};
}

function contentOf(config: KubeObject | undefined): Mapping {
  return { ...(config?.data as Mapping), ...(config?.binaryData as Mapping) };
}

/** `owned` are the keys that were declared before. Those that others added are theirs. */
export function changedKeys(live: KubeObject | undefined, declared: KubeObject, owned: readonly string[]): string[] {
  const [before, after] = [contentOf(live), contentOf(declared)];
  return [...new Set([...Object.keys(after), ...owned])].filter((key) => before[key] !== after[key]);
}

export function revisionsText(revisions: Revisions): string | undefined {
  const entries = Object.entries(revisions).sort(([one], [other]) => (one < other ? -1 : 1));
  return entries.length > 0 ? JSON.stringify(Object.fromEntries(entries)) : undefined;
}

/** `secret/db@3f2a9c`, for each one in which a key that the pods read has ever changed. */
export function readsText(uses: readonly (ConfigUse & { readonly revisions: Revisions })[]): string | undefined {
  const read = new Map<string, Set<string>>();
  for (const { kind, name, keys, revisions } of uses) {
    const label = `${kind.toLowerCase()}/${name}`;
    for (const [key, revision] of Object.entries(revisions))
      if (keys?.includes(key) ?? true)
        read.set(label, (read.get(label) ?? new Set<string>()).add(`${key} ${revision}`));
  }
  const parts = [...read].map(([label, revisions]) => `${label}@${digestOf([...revisions].sort(), 6)}`);
  return parts.sort().join(" ") || undefined;
}
