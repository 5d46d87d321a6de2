import { describeRef, keyOf, refOf, type KubeObject, type ObjectRef } from "../../phase/kube-object";
import { fieldAt, mapMappings } from "../objects";
import { productsOf } from "./operator-products";

export type Labels = Readonly<Record<string, string>>;
type Fields = Record<string, unknown>;

/** Every mapping in a document that has this key. */
export function mappingsWith(document: unknown, key: string): Fields[] {
  const found: Fields[] = [];
  mapMappings(document, (mapping) => {
    if (key in mapping) found.push(mapping);
    return mapping;
  });
  return found;
}

export function podTemplateOf(object: KubeObject): unknown {
  return fieldAt(object, "spec", "template") ?? fieldAt(object, "spec", "jobTemplate", "spec", "template");
}

/** All that a topology would put in its cluster. Each `lacks…` says what is wrong, or nothing. */
export class World {
  private readonly objects: ReadonlyMap<string, KubeObject>;

  constructor(declared: readonly KubeObject[]) {
    const all = [...declared.flatMap(productsOf), ...declared];
    this.objects = new Map(all.map((object) => [keyOf(refOf(object)), object]));
  }

  lacks(ref: ObjectRef): string[] {
    return this.objects.has(keyOf(ref)) ? [] : [`nothing produces ${describeRef(ref)}`];
  }

  lacksKey(ref: ObjectRef, key: string): string[] {
    const object = this.objects.get(keyOf(ref));
    if (!object) return this.lacks(ref);
    const isThere = ["data", "stringData"].some((field) => fieldAt(object, field, key) !== undefined);
    return isThere ? [] : [`${describeRef(ref)} has no key ${key}`];
  }

  lacksPort(ref: ObjectRef, port: number): string[] {
    const service = this.objects.get(keyOf(ref));
    if (!service) return this.lacks(ref);
    const isThere = mappingsWith(service.spec, "port").some((entry) => entry.port === port);
    return isThere ? [] : [`${describeRef(ref)} has no port ${port}`];
  }

  lacksPods(namespace: string | undefined, selector: Labels, ports: readonly unknown[] = []): string[] {
    const pairs = Object.entries(selector);
    const templates = [...this.objects.values()]
      .flatMap((object) => (object.metadata.namespace === namespace ? (podTemplateOf(object) ?? []) : []))
      .filter((template) => pairs.every(([key, value]) => fieldAt(template, "metadata", "labels", key) === value));
    const pods = `no pod in ${namespace}${pairs.length ? ` labelled ${pairs.map((pair) => pair.join("=")).join(",")}` : ""}`;
    if (templates.length === 0) return [`there is ${pods}`];
    const opened = mappingsWith(templates, "containerPort").flatMap(({ containerPort, name }) => [containerPort, name]);
    return ports.filter((port) => !opened.includes(port)).map((port) => `${pods} has the port ${String(port)}`);
  }
}
