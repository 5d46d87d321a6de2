import type { Topology } from "../topology/types";
import type { Part } from "./options";
import { gathered } from "./registry";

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
