import { dependentsOf } from "../../topology/graph";

/** Phases in mount order, each with its direct needs. */
export type Needs = Readonly<Record<string, readonly string[]>>;

/** Drops each edge that a longer route implies. */
export function withoutShortcuts(needs: Needs): Needs {
  const essential = (all: readonly string[]): string[] =>
    all.filter((need) => !dependentsOf(need, needs).some((later) => all.includes(later)));
  return Object.fromEntries(Object.entries(needs).map(([phase, all]) => [phase, essential(all)]));
}

export function edgesOf(needs: Needs): [need: string, phase: string][] {
  return Object.entries(needs).flatMap(([phase, all]) => all.map((need): [string, string] => [need, phase]));
}
