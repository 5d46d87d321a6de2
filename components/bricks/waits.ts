import type { Check } from "../../model/phase/checks";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import type { Step } from "../../model/phase";
import { offerObject } from "./await-admission";

export function hasStatus(object: KubeObject, field: string, equals: string): Check {
  return { kind: "field", object: refOf(object), path: ["status", field], equals };
}

export function hasCondition(object: KubeObject, type: string): Check {
  return { kind: "condition", object: refOf(object), type };
}

export function waitFor(name: string, checks: readonly Check[], timeoutSeconds: number = 300): Step {
  return { kind: "wait", name, checks, timeoutSeconds };
}

/** A webhook can refuse calls for a while after its pods are ready, so an object of its kind is tried first. */
export function awaitAdmission(name: string, object: KubeObject): Step {
  return { kind: "tasks", tasks: [{ name, ...offerObject.call({ object }) }] };
}
