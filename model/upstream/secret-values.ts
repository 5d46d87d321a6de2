// A chart may encode, join or hash a secret. Whatever comes out otherwise with another secret is therefore secret too.
import type { KubeObject } from "../phase/kube-object";
import { secretText } from "../phase/placeholders";
import type { Draw } from "./charts/draws";
import { makesCertificate } from "./charts/instrument";
import { isMapping, mapMappings, mapStrings, stringsIn } from "./objects";

function withValue(data: unknown, [key, ...rest]: readonly string[], value: string): unknown {
  if (key === undefined) return value;
  if (Array.isArray(data) && /^\d+$/.test(key))
    return Object.assign([...data], { [key]: withValue(data[+key], rest, value) });
  const mapping = isMapping(data) ? data : {};
  return { ...mapping, [key]: withValue(mapping[key], rest, value) };
}

/** In a dotted path, `\.` is a dot within a key, as in Helm. */
function keysOf(dotted: string): string[] {
  return dotted.split(/(?<!\\)\./).map((key) => key.replaceAll("\\.", "."));
}

/** The place where `withSecrets` puts a value, as Helm's --set-file spells it. */
export function helmPathOf(values: object, dotted: string): string {
  let data: unknown = values;
  const steps = keysOf(dotted).map((key) => {
    const isIndex = Array.isArray(data) && /^\d+$/.test(key);
    data = isIndex || isMapping(data) ? (data as Record<string, unknown>)[key] : undefined;
    return isIndex ? `[${key}]` : `.${key.replace(/[\\.,=[]/g, "\\$&")}`;
  });
  return steps.join("").slice(1);
}

/** Objects are JSON, so base64 is the only form in which they can hold bytes. */
export function holdsInBase64(objects: readonly KubeObject[], bytes: Buffer): boolean {
  const encoded = bytes.toString("base64");
  return stringsIn(objects).some((text) => {
    const content = Buffer.from(text, "base64");
    return text.includes(encoded) || content.includes(bytes) || content.includes(encoded);
  });
}

/** `secrets` are by dotted path. */
export function withSecrets(values: object, secrets: Readonly<Record<string, string>>): unknown {
  return Object.entries(secrets).reduce<unknown>(
    (all, [dotted, secret]) => withValue(all, keysOf(dotted), secret),
    values,
  );
}

/** Another secret of the same shape, which a chart's checks are likely to let pass. */
export function decoyOf(secret: string | Buffer): string | Buffer {
  if (typeof secret !== "string") return Buffer.alloc(secret.length, secret[0] === 0xaa ? 0xab : 0xaa);
  const alikes = (one: string): string[] => [...(/\d/.test(one) ? "12" : /[a-z]/.test(one) ? "ab" : "AB")];
  const other = (one: string): string => alikes(one).find((alike) => alike !== one) ?? one;
  return /[a-z\d]/i.test(secret) ? secret.replace(/[a-z\d]/gi, other) : `${secret}a`;
}

/** The same answer to a `lookup`, with other data in its Secrets. */
export function withDecoys(found: unknown): unknown {
  const decoy = (text: string): string =>
    Buffer.from(decoyOf(Buffer.from(text, "base64").toString())).toString("base64");
  return mapMappings(found, (one) => (one.kind === "Secret" ? { ...one, data: mapStrings(one.data, decoy) } : one));
}

/** What a render drew, and what it read in Secrets. */
export function secretsIn(draws: readonly Draw[], lookups: unknown): string[] {
  const read: string[] = [];
  mapMappings(lookups, (one) => {
    if (one.kind === "Secret") read.push(...stringsIn(one.data).map((text) => Buffer.from(text, "base64").toString()));
    return one;
  });
  const drawn = draws.flatMap(({ name, value }) =>
    makesCertificate(name) ? stringsIn(JSON.parse(value || "[]")) : value,
  );
  return [...drawn, ...read].filter(Boolean);
}

/** Blanks each text that holds a line of a secret, or a whole one in base64. */
export function withoutSecrets(objects: readonly KubeObject[], secrets: readonly string[]): KubeObject[] {
  const signs = secrets
    .flatMap((secret) => [...secret.split("\n"), Buffer.from(secret).toString("base64")])
    .filter(Boolean);
  return mapStrings(objects, (text) => (signs.some((sign) => text.includes(sign)) ? "" : text)) as KubeObject[];
}

/** What names an object stays plain, since state has it in the clear. */
export function withSecretsMarked(objects: readonly KubeObject[], isSecret: (text: string) => boolean): KubeObject[] {
  return objects.map((object) => {
    const marked = mapStrings(object, (text) => (isSecret(text) ? secretText(text) : text)) as KubeObject;
    const { apiVersion, kind, metadata } = object;
    return {
      ...marked,
      apiVersion,
      kind,
      metadata: { ...marked.metadata, name: metadata.name, namespace: metadata.namespace },
    };
  });
}
