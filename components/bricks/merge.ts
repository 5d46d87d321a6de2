import type { Perimeter, PhasePlan } from "../../model/phase";
import { has } from "../../model/phase/parts";
import type { Topology } from "../../model/topology/types";

/** A part of a phase. */
export type Brick = Partial<PhasePlan>;

function distinct<T>(lists: readonly (readonly T[] | undefined)[]): T[] {
  return [...new Map(lists.flatMap((list) => list ?? []).map((item) => [JSON.stringify(item), item])).values()];
}

function mergePerimeters(perimeters: readonly Perimeter[]): Perimeter {
  const [nodeCleanup, second] = perimeters.flatMap((perimeter) => perimeter.nodeCleanup ?? []);
  if (second) throw new Error(`A phase has one node cleanup, not both ${nodeCleanup?.run} and ${second.run}.`);
  return {
    namespaces: distinct(perimeters.map(({ namespaces }) => namespaces)),
    crdGroups: distinct(perimeters.map(({ crdGroups }) => crdGroups)),
    storageClasses: distinct(perimeters.map(({ storageClasses }) => storageClasses)),
    labelled: distinct(perimeters.map(({ labelled }) => labelled)),
    ...(nodeCleanup && { nodeCleanup }),
  };
}

/** The brick of a part, or nothing if the topology leaves it out. */
export function partOf(topology: Topology, part: string, brick: (topology: Topology) => Brick): Brick {
  return has(topology, part) ? brick(topology) : {};
}

/** Steps run in the order given. The gate holds every brick's checks, within the longest of their budgets. */
export function mergeBricks(...bricks: readonly Brick[]): PhasePlan {
  return {
    perimeter: mergePerimeters(bricks.flatMap(({ perimeter }) => perimeter ?? [])),
    steps: bricks.flatMap(({ steps }) => steps ?? []),
    gate: {
      checks: distinct(bricks.map(({ gate }) => gate?.checks)),
      timeoutSeconds: Math.max(0, ...bricks.map(({ gate }) => gate?.timeoutSeconds ?? 0)),
    },
    extraImages: distinct(bricks.map(({ extraImages }) => extraImages)),
    ...(bricks.some(({ wheels }) => wheels) && { wheels: distinct(bricks.map(({ wheels }) => wheels)) }),
  };
}
