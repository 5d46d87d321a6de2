// A chart may encode, join or hash a secret. Whatever comes out otherwise with another secret is therefore secret too.
import type { KubeObject } from "../phase/kube-object";
import { secretText } from "../phase/placeholders";
import { isMapping, mapStrings } from "./objects";

function withValue(data: unknown, [key, ...rest]: readonly string[], value: string): unknown {
  if (key === undefined) return value;
  if (Array.isArray(data) && /^\d+$/.test(key))
    return Object.assign([...data], { [key]: withValue(data[+key], rest, value) });
  const mapping = isMapping(data) ? data : {};
  return { ...mapping, [key]: withValue(mapping[key], rest, value) };
}

/** `secrets` are by dotted path, where `\.` is a dot within a key, as in Helm. */
export function withSecrets(values: object, secrets: Readonly<Record<string, string>>): unknown {
  const keysOf = (dotted: string): string[] => dotted.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", "."));
  return Object.entries(secrets).reduce<unknown>(
    (all, [dotted, secret]) => withValue(all, keysOf(dotted), secret),
    values,
  );
}

/** Another text of the same shape, which a chart's checks are likely to let pass. */
export function decoyOf(secret: string): string {
  const alikes = (one: string): string[] => [...(/\d/.test(one) ? "12" : /[a-z]/.test(one) ? "ab" : "AB")];
  const other = (one: string): string => alikes(one).find((alike) => alike !== one) ?? one;
  return /[a-z\d]/i.test(secret) ? secret.replace(/[a-z\d]/gi, other) : `${secret}a`;
}

/** Blanks each text that holds a line of a secret, or a whole one in base64. */
export function withoutSecrets(objects: readonly KubeObject[], secrets: readonly string[]): KubeObject[] {
  const signs = secrets
    .flatMap((secret) => [...secret.split("\n"), Buffer.from(secret).toString("base64")])
    .filter(Boolean);
  return mapStrings(objects, (text) => (signs.some((sign) => text.includes(sign)) ? "" : text)) as KubeObject[];
}

/** Marks the texts that `decoyed` lacks. What names an object stays plain, since state has it in the clear. */
export function withSecretsMarked(objects: readonly KubeObject[], decoyed: readonly KubeObject[]): KubeObject[] {
  const plain = new Set<string>();
  mapStrings(decoyed, (text) => plain.add(text));
  return objects.map((object) => {
    const marked = mapStrings(object, (text) => (plain.has(text) ? text : secretText(text))) as KubeObject;
    const { apiVersion, kind, metadata } = object;
    return {
      ...marked,
      apiVersion,
      kind,
      metadata: { ...marked.metadata, name: metadata.name, namespace: metadata.namespace },
    };
  });
}
