import { PHASES } from "./graph";
import type { Backend } from "./topology/types";

/** Each profile declares itself, and those before it, as layers. */
export const PROFILES = ["base", "metrics", "store", "obs", "dataops"] as const;
export type Profile = (typeof PROFILES)[number];

export function aliasesOn(backend: Backend): ReadonlyMap<string, readonly string[]> {
  return new Map([
    ["base", []],
    ["metrics", ["metrics-server"]],
    ["store", backend === "ceph" ? ["ceph", "sc", "datalake"] : ["storage-simple"]],
    ["storage", ["store"]],
    ["obs", ["monitoring"]],
    ["atlas", ["metrics", "store", "obs", "gitops", "dataops", "gitops-seed", "mlflow", "portal"]],
    ["build", ["buildkit", "gitea-runner"]],
  ]);
}

export const LAYER_PHASES: readonly string[] = PHASES.filter((row) => !row.implied).map(({ name }) => name);
export const LAYER_NAMES: readonly string[] = [...LAYER_PHASES, ...aliasesOn("local-path").keys()];

export function layersOfProfile(profile: Profile): string[] {
  return PROFILES.slice(1, PROFILES.indexOf(profile) + 1);
}

/** Replaces aliases by their phases. */
export function expandLayers(layers: readonly string[], backend: Backend): string[] {
  const aliases = aliasesOn(backend);
  const expand = (layer: string): string[] => aliases.get(layer)?.flatMap(expand) ?? [layer];
  return [...new Set(layers.flatMap(expand))];
}
