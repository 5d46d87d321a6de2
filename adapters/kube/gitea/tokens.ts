// Gitea makes its tokens itself, and shows each once. So a task keeps it in a Secret that no resource declares.
import { sha256 } from "../../../model/common/digest";
import type { GiteaToken } from "../../../model/phase/gitea";
import type { KubeClient } from "../client";
import { asAdmin, tokenFrom } from "./admin";
import { GiteaApi, route } from "./api";
import type { GiteaServer } from "./server";

const NAME = "nestor/token-name";

/** Makes a token unless the Secret holds one of this generation that works, and revokes the earlier ones. */
export async function ensureToken(client: KubeClient, server: GiteaServer, token: GiteaToken): Promise<void> {
  const { username, scope, secret, labels, variants = [{}], generation } = token;
  const prefix = `nestor-${scope.replace(":", "-")}-`;
  const name = prefix + sha256(generation).slice(0, 12);
  const live = await client.get({ resource: "secret", ...secret });
  const held = Buffer.from((live?.data as Record<string, string> | undefined)?.password ?? "", "base64").toString();
  const [admin, tokens] = [asAdmin(server), route`/users/${username}/tokens`];
  const works =
    live?.metadata.annotations?.[NAME] === name &&
    (await new GiteaApi(server.url, { username, password: held }).acceptsLogin("/repos/search?limit=1"));
  if (!works) await admin.remove(`${tokens}/${name}`);
  const request = [`--username=${username}`, `--token-name=${name}`, `--scopes=${scope}`, "--raw"];
  const password = works ? held : await tokenFrom(server, ["admin", "user", "generate-access-token", ...request]);
  for (const [index, data] of variants.entries()) {
    const place = index === 0 ? secret : { ...secret, name: `${secret.name}-${index + 1}` };
    const metadata = { ...place, labels, annotations: { [NAME]: name } };
    const object = { apiVersion: "v1", kind: "Secret", metadata, stringData: { ...data, username, password } };
    await client.apply(object, { fieldManager: "nestor" });
  }
  for (const other of await admin.all<{ id: number; name: string }>(tokens))
    if (other.name.startsWith(prefix) && other.name !== name) await admin.remove(`${tokens}/${other.id}`);
}
