import path from "node:path";
import { verifiedCredentials, verifiedRoute } from "../../adapters/kube/credentials";
import { stackOfRun } from "../../adapters/engine/run-folder";
import { staticLogin } from "../../model/hosts/kubeconfig";

/** A client asks again once its login has expired, so a tunnel that was lost is back within this time. */
const VALID_SECONDS = 20;

/** A kubectl credential plugin: opens the tunnel to the stack's API, and gives the stack's login. */
export async function tunnelCredential(name: string, root: string): Promise<string> {
  const stack = stackOfRun(name, path.resolve(root));
  await (await verifiedRoute(stack)).tunnel?.open();
  const expirationTimestamp = new Date(Date.now() + VALID_SECONDS * 1000).toISOString();
  const status = { ...staticLogin(verifiedCredentials(stack)), expirationTimestamp };
  return JSON.stringify({ apiVersion: "client.authentication.k8s.io/v1", kind: "ExecCredential", status });
}
