import { refOf, type KubeObject, type ObjectRef } from "./kube-object";
import type { Perimeter } from ".";

/** What state keeps of a phase, so that its rollback needs neither the program nor the topology's layers. */
export interface PhaseFootprint {
  readonly perimeter: Perimeter;
  /** The objects that it declares outside its own namespaces. */
  readonly outside: readonly ObjectRef[];
}

export function footprintOf(perimeter: Perimeter, objects: readonly KubeObject[]): PhaseFootprint {
  const isInside = ({ kind, metadata }: KubeObject): boolean =>
    (perimeter.namespaces ?? []).includes((kind === "Namespace" ? metadata.name : metadata.namespace) ?? "");
  return { perimeter, outside: objects.filter((object) => !isInside(object)).map(refOf) };
}

export function reachesIntoCluster({ perimeter, outside }: PhaseFootprint): boolean {
  const { namespaces, crdGroups, storageClasses, labelled } = perimeter;
  return [namespaces, crdGroups, storageClasses, labelled, outside].some((part) => part?.length);
}
