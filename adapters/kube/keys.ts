import { NestorError } from "../../model/common/errors";
import { describeRef, type ObjectRef } from "../../model/phase/kube-object";
import type { KubeClient } from "./client";

/** One value of a ConfigMap or a Secret. */
export async function readKey(client: KubeClient, object: ObjectRef, key: string): Promise<string> {
  const found = await client.get<{ kind: string; data?: Record<string, string> }>(object);
  const value = found?.data?.[key];
  if (!value) throw new NestorError(`${describeRef(object)} has no ${key}. Run \`nestor up\` to fix what writes it.`);
  return found.kind === "Secret" ? Buffer.from(value, "base64").toString() : value;
}

/** Makes `values` the keys that `owner` keeps in a Secret of someone else's. Its other keys stay as they are. */
export async function setOwnKeys(
  client: KubeClient,
  { namespace, name }: { namespace: string; name: string },
  owner: string,
  values: Readonly<Record<string, string>>,
): Promise<void> {
  const encoded = Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]);
  const data = encoded.length > 0 ? Object.fromEntries(encoded) : undefined;
  const secret = { apiVersion: "v1", kind: "Secret", metadata: { namespace, name }, data };
  await client.apply(secret, { fieldManager: owner });
}
