import { describeRef, refOf, resourceOf, type KubeObject } from "./kube-object";
import type { Perimeter } from ".";

export const CRD = "customresourcedefinition.apiextensions.k8s.io";
export const STORAGE_CLASS = "storageclass.storage.k8s.io";

/** The group of `deployment.apps`, or of a CRD's name. Empty for the core group. */
export function groupOf(resource: string): string {
  return resource.split(".").slice(1).join(".");
}

function isInside(perimeter: Perimeter, object: KubeObject): boolean {
  const { namespaces = [], crdGroups = [], storageClasses = [], labelled = [] } = perimeter;
  const { name, namespace } = object.metadata;
  const resource = resourceOf(object);
  return (
    (resource === "namespace" && namespaces.includes(name)) ||
    (namespace !== undefined && namespaces.includes(namespace)) ||
    crdGroups.includes(groupOf(resource === CRD ? name : resource)) ||
    (resource === STORAGE_CLASS && storageClasses.includes(name)) ||
    labelled.some((entry) => entry.resource === resource && (entry.namespace ?? namespace) === namespace)
  );
}

/** Describes the objects that a wipe of the perimeter would leave behind. */
export function outsidePerimeter(perimeter: Perimeter, objects: readonly KubeObject[]): string[] {
  return objects.filter((object) => !isInside(perimeter, object)).map((object) => describeRef(refOf(object)));
}
