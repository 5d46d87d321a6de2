import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/project";
import type { Check } from "../../model/checks";
import { NestorError } from "../../model/errors";
import { refOf, type KubeObject, type ObjectMetadata } from "../../model/kube-object";
import type { Perimeter, Step } from "../../model/phase";
import { isMapping, mapMappings } from "../../model/upstream-objects";

type Fields = Record<string, unknown>;
type Labelled = NonNullable<Perimeter["labelled"]>;
export type Adjustment = (objects: readonly KubeObject[]) => readonly KubeObject[];

export function labelledIn(namespace: string | undefined, ...resources: readonly string[]): Labelled {
  return resources.map((resource) => ({ resource, ...(namespace && { namespace }) }));
}

export const CLUSTER_RBAC = labelledIn(
  undefined,
  "clusterrole.rbac.authorization.k8s.io",
  "clusterrolebinding.rbac.authorization.k8s.io",
);

export const WEBHOOKS = labelledIn(
  undefined,
  "mutatingwebhookconfiguration.admissionregistration.k8s.io",
  "validatingwebhookconfiguration.admissionregistration.k8s.io",
);

export function customResource(apiVersion: string, kind: string, metadata: ObjectMetadata, spec: Fields): KubeObject {
  return { apiVersion, kind, metadata, spec };
}

export function resources(cpu: string, memory: string, memoryLimit: string): Fields {
  return { requests: { cpu, memory }, limits: { memory: memoryLimit } };
}

export function hasPhase(object: KubeObject, phase: string): Check {
  return { kind: "field", object: refOf(object), path: ["status", "phase"], equals: phase };
}

export function hasCondition(object: KubeObject, type: string): Check {
  return { kind: "condition", object: refOf(object), type };
}

export function waitFor(name: string, checks: readonly Check[], timeoutSeconds: number = 300): Step {
  return { kind: "wait", name, checks, timeoutSeconds };
}

/** A webhook can refuse calls for a while after its pods are ready, so an object of its kind is tried first. */
export function awaitAdmission(name: string, object: KubeObject): Step {
  return { kind: "tasks", tasks: [{ name, run: "await-admission", input: { object } }] };
}

/** The text of a program that runs in a pod, on the stock Node image. */
export function podScript(name: string): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", "pod-scripts", `${name}.mjs`), "utf8");
}

export function inTurn(...adjustments: readonly Adjustment[]): Adjustment {
  return (objects) => adjustments.reduce((adjusted, adjust) => adjust(adjusted), objects);
}

export function without(kind: string): Adjustment {
  return (objects) => objects.filter((object) => object.kind !== kind);
}

/** Mappings merge, and so do lists of named items, by name. Anything else is replaced, and `undefined` removes. */
function overlay(base: unknown, patch: unknown): unknown {
  if (isMapping(base) && isMapping(patch)) {
    const patched = Object.entries(patch).map(([key, value]) => [key, overlay(base[key], value)]);
    return Object.fromEntries(
      Object.entries({ ...base, ...Object.fromEntries(patched) }).filter(([, value]) => value !== undefined),
    );
  }
  const nameOf = (item: unknown): unknown => (isMapping(item) ? item.name : undefined);
  if (!Array.isArray(base) || !Array.isArray(patch) || !patch.every(nameOf)) return patch;
  const namesake = (items: unknown[], item: unknown): unknown => items.find((other) => nameOf(other) === nameOf(item));
  return [
    ...base.map((item: unknown) => overlay(item, namesake(patch, item) ?? item)),
    ...patch.filter((item: unknown) => !namesake(base, item)),
  ];
}

export function patched(kind: string, name: string, patch: Fields): Adjustment {
  const isMeant = (object: KubeObject): boolean => object.kind === kind && object.metadata.name === name;
  return (objects) => {
    if (!objects.some(isMeant)) {
      throw new NestorError(
        `The ${kind} ${name} is no longer rendered. Take back the chart value that removes or renames it.`,
      );
    }
    return objects.map((object) => (isMeant(object) ? (overlay(object, patch) as KubeObject) : object));
  };
}

export function patchedPod(deployment: string, spec: Fields): Adjustment {
  return patched("Deployment", deployment, { spec: { template: { spec } } });
}

/** For a manifest that spells its namespace out, in its objects and in the subjects of its bindings. */
export function moved(from: string, to: string): Adjustment {
  const move = (mapping: Fields): Fields => (mapping.namespace === from ? { ...mapping, namespace: to } : mapping);
  return (objects) => objects.map((object) => mapMappings(object, move));
}
