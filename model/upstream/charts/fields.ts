// The texts of a chart's objects, each under a name that holds from one render to the next.
import { keyOf, refOf, type KubeObject } from "../../phase/kube-object";
import { fieldAt, isCrd, isMapping } from "../objects";

const STRING_DATA = /^(secret \S+ )\/stringData\//;
const DATA = /^secret \S+ \/data\//;

/** `edit` sees `stringData` as `data` would have it. Of a CRD, it sees only the webhook. */
export function mapFields(objects: readonly KubeObject[], edit: (text: string, field: string) => string): KubeObject[] {
  const walk = (data: unknown, field: string): unknown => {
    if (typeof data === "string") {
      if (!STRING_DATA.test(field)) return edit(data, field);
      const edited = edit(Buffer.from(data).toString("base64"), field.replace(STRING_DATA, "$1/data/"));
      return Buffer.from(edited, "base64").toString();
    }
    if (Array.isArray(data)) {
      const names = data.map((item) => fieldAt(item, "name"));
      const isNamed = names.every((name) => typeof name === "string") && new Set(names).size === names.length;
      return data.map((item, at) => walk(item, `${field}/${isNamed ? names[at] : at}`));
    }
    if (!isMapping(data)) return data;
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, walk(value, `${field}/${key}`)]));
  };
  return objects.map((object) => {
    const [name, conversion] = [`${keyOf(refOf(object))} `, fieldAt(object, "spec", "conversion")];
    if (!isCrd(object)) return walk(object, name) as KubeObject;
    return conversion
      ? { ...object, spec: { ...(object.spec as object), conversion: walk(conversion, name) } }
      : object;
  });
}

/** Those of Secrets come first. */
export function fieldsOf(objects: readonly KubeObject[]): Map<string, string> {
  const fields = new Map<string, string>();
  const secretsFirst = objects.toSorted((one, other) => +(other.kind === "Secret") - +(one.kind === "Secret"));
  mapFields(secretsFirst, (text, field) => {
    fields.set(field, text);
    return text;
  });
  return fields;
}

/** A field's content, out of base64 if it is a Secret's or a certificate, and the way back. */
export function opened(field: string, text: string): { text: string; closed(text: string): string } {
  if (!DATA.test(field) && !text.startsWith("LS0tLS1CRUdJTi")) return { text, closed: String };
  return {
    text: Buffer.from(text, "base64").toString("latin1"),
    closed: (content) => Buffer.from(content, "latin1").toString("base64"),
  };
}
