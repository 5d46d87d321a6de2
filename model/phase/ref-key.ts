import type { ObjectRef } from "./kube-object";

/** Equal for two references to one object, for use in a Map or a Set. */
export function keyOf({ resource, namespace = "", name }: ObjectRef): string {
  return `${resource} ${namespace}/${name}`;
}
