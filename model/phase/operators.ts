import type { ObjectRef } from "./kube-object";
import { groupOf } from "./perimeter";
import { gathered } from "./registry";

/** The Deployment that acts on objects of this resource, if a phase declares one. */
export function operatorOf(resource: string): Required<ObjectRef> | undefined {
  const operator = gathered("API group", ({ operators = {} }) => Object.entries(operators)).get(groupOf(resource));
  return operator && { resource: "deployment.apps", ...operator };
}
