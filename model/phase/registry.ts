// The one list of phases: the built-in ones, which components/catalogue.ts supplies, and the project's own.
import { NestorError } from "../common/errors";
import { PHASE_NAMES } from "../topology/graph";
import type { PhaseDefinition } from ".";

let loadBuiltIn: ((name: string) => PhaseDefinition) | undefined;
let own: readonly PhaseDefinition[] = [];

export function registerBuiltIn(load: (name: string) => PhaseDefinition): void {
  loadBuiltIn = load;
}

export function registerOwn(phases: readonly PhaseDefinition[]): void {
  const misnamed = phases.find(({ name }) => !/^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/.test(name));
  if (misnamed)
    throw new NestorError(`"${misnamed.name}" can't name a phase. Use lower-case letters, digits and dashes.`);
  own = phases;
}

export function ownPhases(): readonly PhaseDefinition[] {
  return own;
}

export function phaseNames(): string[] {
  return [...new Set([...PHASE_NAMES, ...own.map(({ name }) => name)])];
}

/** A project's phase is laid over the built-in one of its name. */
export function phaseNamed(name: string): PhaseDefinition | undefined {
  if (!loadBuiltIn) throw new Error("No phase is registered. Import components/catalogue first.");
  const mine = own.find((phase) => phase.name === name);
  return PHASE_NAMES.includes(name) ? { ...loadBuiltIn(name), ...mine } : mine;
}

export function allPhases(): PhaseDefinition[] {
  return phaseNames().flatMap((name) => phaseNamed(name) ?? []);
}

/** One table of what all phases declare. A name that stood for two things would change another phase. */
export function gathered<T>(
  what: string,
  entriesOf: (phase: PhaseDefinition) => [string, T][],
  common: [string, T][] = [],
): Map<string, T> {
  const table = new Map(common);
  for (const phase of allPhases()) {
    for (const [key, value] of entriesOf(phase)) {
      if (table.has(key))
        throw new NestorError(`The ${what} ${key} of the phase ${phase.name} is declared twice. Rename it.`);
      table.set(key, value);
    }
  }
  return table;
}
