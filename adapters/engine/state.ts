import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import type { StateResource } from "../../model/engine/state";
import { NestorError } from "../../model/common/errors";
import type { Stack } from "../stack";

export const PROJECT = "nestor";

export interface Deployment {
  readonly resources?: readonly StateResource[];
  readonly pending_operations?: readonly unknown[];
}

export function projectBackend(root: string): string {
  return path.join(root, ".nestor", "state");
}

/** The backend of the engine that started this process: Pulumi lets a variable override the project's. */
export function runningBackend(root: string): string {
  const url = process.env.PULUMI_BACKEND_URL;
  if (!url) return projectBackend(root);
  if (!url.startsWith("file://")) {
    throw new NestorError(`nestor keeps its state in files, but PULUMI_BACKEND_URL is ${url}. Unset it.`);
  }
  const folder = url.slice("file://".length).split("?")[0] ?? "";
  return path.resolve(root, folder.replace(/^~/, homedir()));
}

function checkpointFile(stack: Stack, backend: string): string | undefined {
  const base = path.join(backend, ".pulumi", "stacks", PROJECT, `${stack.name}.json`);
  return [base, `${base}.gz`, `${base}.zst`].find((file) => fs.existsSync(file));
}

export function hasState(stack: Stack): boolean {
  return checkpointFile(stack, projectBackend(stack.root)) !== undefined;
}

/** Reads the checkpoint in place: the program needs it while the engine runs, and no passphrase is involved. */
export function readState(stack: Stack, backend: string = projectBackend(stack.root)): Deployment {
  const file = checkpointFile(stack, backend);
  if (!file) return {};
  if (file.endsWith(".zst")) throw new NestorError(`nestor cannot read ${file}. Unset PULUMI_DIY_BACKEND_ZSTD.`);
  try {
    const content = fs.readFileSync(file);
    const text = (file.endsWith(".gz") ? gunzipSync(content) : content).toString();
    return (JSON.parse(text) as { checkpoint: { latest?: Deployment } }).checkpoint.latest ?? {};
  } catch {
    throw new NestorError(`The state in ${file} is damaged. Restore it from ${file}.bak, or from your backup.`);
  }
}
