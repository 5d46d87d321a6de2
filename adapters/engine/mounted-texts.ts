import { phaseOfUrn, type StateResource } from "../../model/engine/state";
import { stringsIn } from "../../model/upstream/objects";
import { answerOf, askBackend, backendOf, runningBackend } from "../stack/backend";
import type { Stack } from "../stack";
import { passphraseEnvironment, wrongPassphrase } from "./passphrase";
import { runOfCli } from "./run-folder";
import { readState, type Deployment } from "./state";

/** Pulumi's mark on a secret, whose `plaintext` is JSON. */
const SIGNATURE = "4dabf18193072939515e22adb298388d";

function revealed(_: string, value: { [SIGNATURE]?: string; plaintext?: string } | null): unknown {
  return value?.[SIGNATURE] && value.plaintext ? JSON.parse(value.plaintext, revealed) : value;
}

/** Every text of the objects that state has for a phase, secrets included. */
export async function mountedTexts(stack: Stack, phase: string): Promise<Set<string>> {
  const objectsIn = ({ resources = [] }: Deployment): StateResource[] =>
    resources.filter(({ urn, type }) => phaseOfUrn(urn) === phase && type.startsWith("kubernetes:"));
  // A preview may run against an empty state of its own.
  const backend = runOfCli() ? runningBackend(stack.root) : backendOf(stack);
  if (objectsIn(readState(stack, backend)).length === 0) return new Set();
  const args = ["stack", "export", "--show-secrets", "--stack", stack.name];
  const outcome = await askBackend(backend, args, { env: passphraseEnvironment(stack, false) });
  if (outcome.stderr.includes("incorrect passphrase")) throw wrongPassphrase(stack);
  // What it printed before a failure may be secret.
  const text = answerOf(backend, outcome.exitCode === 0 ? outcome : { ...outcome, stdout: "" });
  const { deployment } = JSON.parse(text, revealed) as { deployment: Deployment };
  return new Set(stringsIn(objectsIn(deployment).map(({ inputs }) => inputs)));
}
