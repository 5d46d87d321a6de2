import { directNeeds, withNeeds } from "./graph";
import { expandLayers } from "./layers";
import type { Topology } from "./topology/types";

/** The phases that a topology mounts, each after all that it needs. */
export function sequenceOf({ kind, layers, storage: { backend }, hardening }: Topology): string[] {
  const wanted = ["bootstrap", ...expandLayers(layers, backend)];
  if (backend === "ceph") wanted.push("sc");
  if (hardening.enabled) wanted.push("hardening");
  return withNeeds(wanted, backend).filter((phase) => phase !== "machines" || kind === "bench");
}

/** Each phase of the sequence, in order, with its direct needs. */
export function needsOf(topology: Topology): Record<string, string[]> {
  const sequence = sequenceOf(topology);
  const needs = (phase: string): string[] =>
    directNeeds(phase, topology.storage.backend).filter((need) => sequence.includes(need));
  return Object.fromEntries(sequence.map((phase) => [phase, needs(phase)]));
}
