import type { PhaseDefinition, PhasePlan } from "../model/phase";
import { phaseNamed, registerBuiltIn } from "../model/phase/registry";
import { sequenceOf } from "../model/phase/sequence";
import type { Topology } from "../model/topology/types";

/** Each phase of the graph has a folder of its name in phases/. Only those asked for are loaded. */
export function builtInPhase(name: string): PhaseDefinition {
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return (require(`./phases/${name}`) as { phase: PhaseDefinition }).phase;
}

registerBuiltIn(builtInPhase);

/** In mount order. An add-on's plan comes from its files, and so from `planAddons`. */
export function plansOf(topology: Topology): Map<string, PhasePlan> {
  const phases = sequenceOf(topology).filter((name) => !topology.addons.some((addon) => addon.name === name));
  return new Map(phases.map((name) => [name, (phaseNamed(name) as PhaseDefinition).plan(topology)]));
}
