import { describeRef, refOf, resourceOf, type KubeObject, type ObjectRef } from "./kube-object";
import type { Perimeter } from ".";
import { gathered } from "./registry";

export const CRD = "customresourcedefinition.apiextensions.k8s.io";
export const STORAGE_CLASS = "storageclass.storage.k8s.io";

/** The group of `deployment.apps`, or of a CRD's name. Empty for the core group. */
export function groupOf(resource: string): string {
  return resource.split(".").slice(1).join(".");
}

function isInside(perimeter: Perimeter, object: KubeObject): boolean {
  const { namespaces = [], crdGroups = [], crds = [], storageClasses = [], labelled = [] } = perimeter;
  const { name, namespace } = object.metadata;
  const resource = resourceOf(object);
  return (
    (resource === "namespace" && namespaces.includes(name)) ||
    (namespace !== undefined && namespaces.includes(namespace)) ||
    crdGroups.includes(groupOf(resource === CRD ? name : resource)) ||
    (resource === CRD && crds.includes(name)) ||
    (resource === STORAGE_CLASS && storageClasses.includes(name)) ||
    labelled.some((entry) => entry.resource === resource && (entry.namespace ?? namespace) === namespace)
  );
}

/** Describes the objects that a wipe of the perimeter would leave behind. */
export function outsidePerimeter(perimeter: Perimeter, objects: readonly KubeObject[]): string[] {
  return objects.filter((object) => !isInside(perimeter, object)).map((object) => describeRef(refOf(object)));
}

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
  const { namespaces, crdGroups, crds, storageClasses, labelled } = perimeter;
  return [namespaces, crdGroups, crds, storageClasses, labelled, outside].some((part) => part?.length);
}

/** The Deployment that acts on objects of this resource, if a phase declares one. */
export function operatorOf(resource: string): Required<ObjectRef> | undefined {
  const operator = gathered("API group", ({ operators = {} }) => Object.entries(operators)).get(groupOf(resource));
  return operator && { resource: "deployment.apps", ...operator };
}
