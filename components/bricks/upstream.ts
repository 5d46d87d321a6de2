// Adjustments to the objects that an upstream chart or manifest renders.
import { NestorError } from "../../model/common/errors";
import type { KubeObject } from "../../model/phase/kube-object";
import { isMapping, mapMappings } from "../../model/upstream/objects";

type Fields = Record<string, unknown>;
type Adjustment = (objects: readonly KubeObject[]) => readonly KubeObject[];

export function inTurn(...adjustments: readonly Adjustment[]): Adjustment {
  return (objects) => adjustments.reduce((adjusted, adjust) => adjust(adjusted), objects);
}

export function without(kind: string): Adjustment {
  return (objects) => objects.filter((object) => object.kind !== kind);
}

export function only(kind: string): Adjustment {
  return (objects) => objects.filter((object) => object.kind === kind);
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
