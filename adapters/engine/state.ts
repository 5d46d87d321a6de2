import fs from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import type { StateResource } from "../../model/engine/state";
import { NestorError } from "../../model/common/errors";
import { answerOf, askBackendNow, backendOf, lacksStack, PROJECT, type Backend } from "../stack/backend";
import { entriesOf, readIfPresent } from "../system/files";
import { isProdExample, type Stack } from "../stack";

export interface Deployment {
  readonly resources?: readonly StateResource[];
  readonly pending_operations?: readonly unknown[];
  readonly secrets_providers?: { readonly type: string; readonly state?: { readonly salt?: string } };
}

/** Each export takes a call over the network. */
const exported = new Map<string, Deployment | undefined>();

function exportOf({ name }: Stack, backend: Backend): Deployment | undefined {
  const key = `${backend.url} ${name}`;
  if (exported.has(key)) return exported.get(key);
  const outcome = askBackendNow(backend, ["stack", "export", "--stack", name]);
  const text = lacksStack(outcome) ? undefined : answerOf(backend, outcome);
  exported.set(key, text === undefined ? text : ((JSON.parse(text) as { deployment?: Deployment }).deployment ?? {}));
  return exported.get(key);
}

/** For whoever has changed state, or has just got the lock. */
export function forgetExports(): void {
  exported.clear();
}

function checkpointIn({ name }: Stack, folder: string): Deployment | undefined {
  const base = path.join(folder, ".pulumi", "stacks", PROJECT, `${name}.json`);
  const file = [base, `${base}.gz`, `${base}.zst`].find((candidate) => fs.existsSync(candidate));
  if (!file) return undefined;
  if (file.endsWith(".zst")) throw new NestorError(`nestor cannot read ${file}. Unset PULUMI_DIY_BACKEND_ZSTD.`);
  try {
    const content = fs.readFileSync(file);
    const text = (file.endsWith(".gz") ? gunzipSync(content) : content).toString();
    return (JSON.parse(text) as { checkpoint: { latest?: Deployment } }).checkpoint.latest ?? {};
  } catch {
    throw new NestorError(`The state in ${file} is damaged. Restore it from ${file}.bak, or from your backup.`);
  }
}

/** Pulumi keeps a file's attributes beside it, and not in one step. It needs none, and reads nothing past an empty one. */
export function dropTornAttributes({ folder }: Backend): void {
  const folders = folder ? [path.join(folder, ".pulumi"), path.join(folder, ".pulumi", "stacks", PROJECT)] : [];
  for (const file of folders.flatMap((parent) => entriesOf(parent).map((entry) => path.join(parent, entry)))) {
    if (file.endsWith(".attrs") && !readIfPresent(file)?.trimEnd().endsWith("}")) fs.rmSync(file, { force: true });
  }
}

/** Undefined if the backend has no such stack. No passphrase is involved, and the engine may be running. */
export function storedState(stack: Stack, backend: Backend = backendOf(stack)): Deployment | undefined {
  if (backend.folder) return checkpointIn(stack, backend.folder);
  return isProdExample(stack) ? undefined : exportOf(stack, backend);
}

export function readState(stack: Stack, backend?: Backend): Deployment {
  return storedState(stack, backend) ?? {};
}

/** Whether anything was ever mounted, and not cleared since. */
export function hasState(stack: Stack, backend?: Backend): boolean {
  return readState(stack, backend).resources?.some(({ type }) => type !== "pulumi:pulumi:Stack") ?? false;
}
