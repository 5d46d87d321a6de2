import type { Topology } from "../topology/types";
import { gathered } from "./registry";

/** A piece of a phase that the topology's `without` can leave out. */
export interface Part {
  readonly summary: string;
  /** How far the tests take it. */
  readonly level?: string;
  /** Other parts, of any phase. */
  readonly needs?: readonly string[];
}

export function allParts(): Map<string, Part & { readonly phase: string }> {
  return gathered("part", ({ name: phase, parts = {} }) =>
    Object.entries(parts).map(([name, part]) => [name, { ...part, phase }]),
  );
}

export function has({ without }: Pick<Topology, "without">, part: string | undefined): boolean {
  return part === undefined || !without.includes(part);
}

/** `items`, unless the part is left out. */
export function onlyWith<T>(topology: Topology, part: string, ...items: readonly T[]): T[] {
  return has(topology, part) ? [...items] : [];
}
