// The rules of `retire` and `formerly`.
import { phaseNames } from "../phase/registry";
import { layeredSequence } from "../phase/sequence";
import { directNeeds, expandLayers, LAYER_NAMES, PERMANENT } from "../topology/graph";
import type { Topology } from "../topology/types";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

function* retirable({ retire = [] }: TopologyFile, topology: Topology): Iterable<Problem> {
  if (retire.length === 0) return;
  const { backend } = topology.storage;
  const needs = [
    ...layeredSequence(topology).map((phase) => [phase, directNeeds(phase, backend)] as const),
    ...topology.addons.map(({ name, needs: declared }) => [name, expandLayers(declared, backend)] as const),
  ];
  for (const [index, name] of retire.entries()) {
    const path = ["retire", index];
    for (const phase of expandLayers([name], backend)) {
      const needy = needs.flatMap(([other, needed]) => (needed.includes(phase) ? other : [])).join(", ");
      if (Object.hasOwn(PERMANENT, phase))
        yield { path, message: `${phase} can't be retired: ${PERMANENT[phase]}. Take it out of this list.` };
      else if (needy) yield { path, message: `${phase} is needed by ${needy}. Retire those too, or keep ${phase}.` };
    }
  }
}

function* freeFormerNames({ addons = [], retire = [] }: TopologyFile): Iterable<Problem> {
  if (addons.every(({ formerly }) => !formerly)) return;
  const taken = new Set([...phaseNames(), ...LAYER_NAMES, ...retire, ...addons.map(({ name }) => name)]);
  for (const [index, { formerly = [] }] of addons.entries()) {
    for (const name of formerly) {
      const message = `${name} is still in use, as a phase, an add-on, a former name or under retire. Keep it in one place.`;
      if (taken.has(name)) yield { path: ["addons", index, "formerly"], message };
      taken.add(name);
    }
  }
}

export const retireRules = [retirable, freeFormerNames];
