// What a backup, or the nodes' copy, holds of the operator's side.
import { parsedAs } from "../../model/common/json";
import { recordSchema, type IdentityRecord } from "../../model/hosts/identity";
import { passphraseEnvironment, wrongPassphrase } from "../engine/passphrase";
import type { Deployment } from "../engine/state";
import type { Stack } from "../stack";
import { answerOf, askBackend, backendOf } from "../stack/backend";
import { RECORD_FILE, stackFiles, type StackFiles } from "../stack/shared-files";
import { eventually } from "../system/wait";

export interface StackPart {
  readonly format: 1;
  readonly files: StackFiles;
  /** With its secrets in clear. */
  readonly state: Deployment & { readonly manifest?: { readonly time?: string } };
}

/** A part that is bound to a cluster, and where it was found. */
export interface SavedStack {
  /** Such as `the backup 20260614T020000-1f2e`. */
  readonly source: string;
  readonly part: StackPart;
  readonly record: IdentityRecord;
}

/**
 * It takes no lock, so the engine may be running, and a read that meets one of its writes is tried again.
 * `passphrase` is for state that has just been given another than the exported one.
 */
export async function stackPartOf(stack: Stack, passphrase?: string): Promise<StackPart> {
  const backend = backendOf(stack);
  const env = passphrase ? { PULUMI_CONFIG_PASSPHRASE: passphrase } : passphraseEnvironment(stack, false);
  const exported = await eventually("the state", 15, async () => {
    const outcome = await askBackend(backend, ["stack", "export", "--show-secrets", "--stack", stack.name], { env });
    if (outcome.stderr.includes("incorrect passphrase")) return undefined;
    // What it printed may be state.
    return answerOf(backend, outcome.exitCode === 0 ? outcome : { ...outcome, stdout: "" });
  });
  if (!exported) throw wrongPassphrase(stack);
  const { deployment } = JSON.parse(exported) as { deployment: Deployment };
  return { format: 1, files: stackFiles(stack), state: { ...deployment, secrets_providers: undefined } };
}

export function savedStackIn(text: string, source: string): SavedStack | undefined {
  const part = JSON.parse(text) as StackPart;
  const record = parsedAs(recordSchema, part.files[RECORD_FILE] ?? "");
  return record?.fingerprint ? { source, part, record } : undefined;
}

/** When the engine last wrote that state. */
export function savedAt({ part }: SavedStack): number {
  return Date.parse(part.state.manifest?.time ?? "") || 0;
}

/** For a cluster that `stack adopt` has marked anew since. An id is random, so it is in no other text. */
export function underId<T extends SavedStack>(saved: T, id: string): T {
  const part = JSON.parse(JSON.stringify(saved.part).replaceAll(saved.record.id, id)) as StackPart;
  return { ...saved, part, record: { ...saved.record, id } };
}

export function filesWith(files: StackFiles, record: object): StackFiles {
  return { ...files, [RECORD_FILE]: `${JSON.stringify(record, null, 2)}\n` };
}
