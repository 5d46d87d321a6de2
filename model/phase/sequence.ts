import { NestorError } from "../common/errors";
import { inNeedsOrder } from "../topology/addons";
import { WATCH_PHASE } from "../topology/alerts";
import { hasSchedulePhase, SCHEDULE_PHASE } from "../topology/backups";
import { directNeeds, expandLayers, withNeeds } from "../topology/graph";
import { ownPhases } from "./registry";
import type { Topology } from "../topology/types";

type Needs = Record<string, string[]>;

/** The built-in phases that a topology mounts, each after all that it needs. */
export function layeredSequence(topology: Topology): string[] {
  const { kind, layers, addons, hardening, retiredPhases = [] } = topology;
  const { backend } = topology.storage;
  const wanted = ["bootstrap", ...expandLayers([...layers, ...addons.flatMap(({ needs }) => needs)], backend)];
  if (backend === "ceph") wanted.push("sc");
  if (hardening.enabled) wanted.push("hardening");
  if (hasSchedulePhase(topology)) wanted.push(SCHEDULE_PHASE);
  if (topology.alerts) wanted.push(WATCH_PHASE);
  return withNeeds(wanted, backend).filter(
    (phase) => (phase !== "machines" || kind === "bench") && !retiredPhases.includes(phase),
  );
}

/** The project's own phases come last. One that bears the name of a phase already there keeps that one's edges. */
export function withOwnPhases(builtIn: Needs, retired: readonly string[] = []): Needs {
  const all = { ...builtIn };
  for (const { name, needs = [] } of ownPhases().filter(
    ({ name }) => !Object.hasOwn(builtIn, name) && !retired.includes(name),
  )) {
    const wanted = needs.length && !needs.includes("machines") ? needs : [...needs, "bootstrap"];
    all[name] = wanted.filter((need) => Object.hasOwn(all, need));
  }
  return all;
}

/** Each phase of the sequence, in order, with its direct needs. */
export function needsOf(topology: Topology): Needs {
  const sequence = layeredSequence(topology);
  const needs = (phase: string): string[] =>
    directNeeds(phase, topology.storage.backend).filter((need) => sequence.includes(need));
  const addons = inNeedsOrder(topology.addons).map(({ name, needs: declared }) => {
    const phases = expandLayers(declared, topology.storage.backend);
    return [name, phases.length > 0 ? phases : ["bootstrap"]];
  });
  return withOwnPhases(
    Object.fromEntries([...sequence.map((phase) => [phase, needs(phase)]), ...addons]),
    topology.retiredPhases,
  );
}

/** The phases that a topology mounts, each after all that it needs. */
export function sequenceOf(topology: Topology): string[] {
  return Object.keys(needsOf(topology));
}

export function refuseUnmetNeeds(topology: Topology): void {
  const [edges, layered] = [needsOf(topology), layeredSequence(topology)];
  for (const { name, needs = [] } of ownPhases().filter(
    ({ name }) => !layered.includes(name) && Object.hasOwn(edges, name),
  )) {
    const unmet = needs.find((need) => !edges[name]?.includes(need));
    if (!unmet) continue;
    throw new NestorError(
      `The phase ${name} needs ${unmet}, which does not come before it. Add it to \`layers\`, or list it first.`,
    );
  }
}
