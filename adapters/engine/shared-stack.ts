// What a clone needs before it can act on a stack that another has mounted.
import { NestorError, Refusal } from "../../model/common/errors";
import { fingerprintOf, opensTunnel, type Credentials } from "../../model/hosts/kubeconfig";
import { controlNodes } from "../../model/topology/nodes";
import { askBackend, backendOf, isShared } from "../stack/backend";
import { readRecord } from "../stack/identity-record";
import { mergeContext } from "../stack/kubeconfig/edit";
import { credentialsIn, credentialsInTexts } from "../stack/kubeconfig/read";
import { receiveFiles, stackFiles } from "../stack/shared-files";
import { isProdExample, type Stack } from "../stack";
import { credentialsPath, storeCredentials } from "../kube/credentials";
import { runOnNode } from "../hosts/ssh";
import { passphraseEnvironment } from "./passphrase";

/** Those that the last run used. Behind a tunnel, state has no login. */
async function credentialsInState(stack: Stack, fingerprint: string): Promise<Credentials | undefined> {
  const output = ["stack", "output", "kubeconfig", "--show-secrets", "--stack", stack.name];
  const { exitCode, stdout } = await askBackend(backendOf(stack), output, { env: passphraseEnvironment(stack, false) });
  const [found] = exitCode === 0 && stdout.startsWith("{") ? credentialsInTexts([{ file: "state", text: stdout }]) : [];
  if (!found || opensTunnel(found) || fingerprintOf(found.cluster) !== fingerprint) return undefined;
  return { cluster: found.cluster, user: found.user };
}

function unlessRefused(error: unknown): undefined {
  if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
  return undefined;
}

export async function receiveCredentials(stack: Stack, fingerprint: string): Promise<void> {
  const stored = await credentialsInState(stack, fingerprint).catch(unlessRefused);
  if (stored) return void (await mergeContext(credentialsPath(stack), stack.name, stored, true));
  for (const { name } of controlNodes(stack.topology)) {
    const read = ["cat", "/etc/kubernetes/admin.conf"];
    const adminConf = await runOnNode(stack, name, read, { sudo: true }).catch(unlessRefused);
    if (adminConf) return storeCredentials(stack, adminConf);
  }
}

/** Gets the identity record from a shared backend, and the cluster's credentials if this clone's are missing or old. */
export async function receiveStack(stack: Stack): Promise<void> {
  if (isProdExample(stack)) return;
  const before = stackFiles(stack)["provider-digest"];
  await receiveFiles(stack);
  const fingerprint = isShared(backendOf(stack)) && readRecord(stack)?.fingerprint;
  if (!fingerprint) return;
  const areOld = before !== undefined && before !== stackFiles(stack)["provider-digest"];
  if (areOld || credentialsIn([credentialsPath(stack)]).length === 0) await receiveCredentials(stack, fingerprint);
}
