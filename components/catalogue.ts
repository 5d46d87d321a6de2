import { existsSync } from "node:fs";
import path from "node:path";
import type { PhaseDefinition, PhasePlan } from "../model/phase";
import { sequenceOf } from "../model/sequence";
import type { Topology } from "../model/topology/types";

/** A phase of the graph is built when this folder has a file of its name. Only those asked for are loaded. */
export function builtPhase(name: string): PhaseDefinition | undefined {
  const file = path.join(__dirname, `${name}.ts`);
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  return existsSync(file) ? (require(file) as { phase?: PhaseDefinition }).phase : undefined;
}

/** The plans of the built phases, in mount order. */
export function plansOf(topology: Topology): Map<string, PhasePlan> {
  return new Map(
    sequenceOf(topology).flatMap((name) => {
      const definition = builtPhase(name);
      return definition ? [[name, definition.plan(topology)] as const] : [];
    }),
  );
}
