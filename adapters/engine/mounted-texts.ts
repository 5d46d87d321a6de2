import { phaseOfUrn, type StateResource } from "../../model/engine/state";
import type { KubeObject } from "../../model/phase/kube-object";
import { answerOf, askBackend, backendOf, runningBackend, type Backend } from "../stack/backend";
import type { Stack } from "../stack";
import { passphraseEnvironment, wrongPassphrase } from "./passphrase";
import { runOfCli } from "./run-folder";
import { readState, type Deployment } from "./state";

/** Pulumi's mark on a secret, whose `plaintext` is JSON. */
const SIGNATURE = "4dabf18193072939515e22adb298388d";

function revealed(_: string, value: { [SIGNATURE]?: string; plaintext?: string } | null): unknown {
  return value?.[SIGNATURE] && value.plaintext ? JSON.parse(value.plaintext, revealed) : value;
}

/** A preview may run against an empty state of its own. */
const backendOfRun = (stack: Stack): Backend => (runOfCli() ? runningBackend(stack.root) : backendOf(stack));

export function storedResources(stack: Stack): readonly StateResource[] {
  return readState(stack, backendOfRun(stack)).resources ?? [];
}

/** With their secrets in the clear. */
export async function revealedResources(stack: Stack): Promise<readonly StateResource[]> {
  const backend = backendOfRun(stack);
  const args = ["stack", "export", "--show-secrets", "--stack", stack.name];
  const outcome = await askBackend(backend, args, { env: passphraseEnvironment(stack, false) });
  if (outcome.stderr.includes("incorrect passphrase")) throw wrongPassphrase(stack);
  // What it printed before a failure may be secret.
  const text = answerOf(backend, outcome.exitCode === 0 ? outcome : { ...outcome, stdout: "" });
  return (JSON.parse(text, revealed) as { deployment: Deployment }).deployment.resources ?? [];
}

/** Gives the objects that state has for some phases, secrets included. It decrypts state once, and only if there are any. */
export function mountedObjects(stack: Stack): (phases: readonly string[]) => Promise<KubeObject[]> {
  let all: Promise<readonly StateResource[]> | undefined;
  const stored = storedResources(stack);
  return async (phases) => {
    const isWanted = ({ urn, type }: StateResource): boolean =>
      phases.includes(phaseOfUrn(urn) ?? "") && type.startsWith("kubernetes:");
    if (!stored.some(isWanted)) return [];
    return (await (all ??= revealedResources(stack))).filter(isWanted).map(({ inputs }) => inputs as KubeObject);
  };
}
