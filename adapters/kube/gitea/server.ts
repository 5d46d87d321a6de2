import { GITEA } from "../../../model/phase/gitea";
import { clusterOf } from "../credentials";
import { readKey } from "../keys";
import { withForwardedPort } from "../port-forwards";
import type { Outcome } from "../../system/process";
import { hasReadyPod } from "../kubectl";
import type { Stack } from "../../stack";
import type { Login } from "./api";

export interface GiteaServer {
  readonly url: string;
  readonly admin: Login;
  /** Runs the `gitea` program beside the server's database. */
  readonly command: (args: readonly string[]) => Promise<Outcome>;
}

/** Reaches Gitea through the API server, which works whatever the topology exposes. */
export async function withGitea<T>(stack: Stack, work: (server: GiteaServer) => Promise<T>): Promise<T> {
  const { namespace } = stack.topology.gitea;
  const kubectl = await clusterOf(stack);
  const target = `deployment/${GITEA.deployment}`;
  const secret = { resource: "secret", namespace, name: GITEA.adminSecret };
  const [username, password] = await Promise.all([
    readKey(kubectl, secret, "username"),
    readKey(kubectl, secret, "password"),
  ]);
  const command: GiteaServer["command"] = (args) =>
    kubectl.attempt(["exec", "-n", namespace, target, "--", "gitea", "--config", GITEA.configFile, ...args], {
      timeoutSeconds: 120,
    });
  return withForwardedPort(kubectl, { namespace, target, port: GITEA.port }, (port) =>
    work({ url: `http://127.0.0.1:${port}`, admin: { username, password }, command }),
  );
}

/** For an undo: a Gitea that is down must not block a rollback, so what it keeps is left and logged. */
export async function removeFromGitea(
  { stack, log }: { readonly stack: Stack; readonly log: (text: string) => void },
  what: string,
  remove: (server: GiteaServer) => Promise<void>,
): Promise<void> {
  const server = { namespace: stack.topology.gitea.namespace, name: GITEA.deployment };
  if (await hasReadyPod(await clusterOf(stack), server)) await withGitea(stack, remove);
  else log(`Gitea is not running, so it keeps ${what}`);
}
