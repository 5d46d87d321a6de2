// The files of a `file://` backend, and fixing what a kill or a full disk does to them.
import fs from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import { NestorError } from "../../model/common/errors";
import { PROJECT, type Backend } from "../stack/backend";
import type { Stack } from "../stack";
import { entriesOf, readIfPresent, writeAtomically } from "../system/files";

function checkpointFile({ name }: Stack, { folder }: Backend): string | undefined {
  const base = folder && path.join(folder, ".pulumi", "stacks", PROJECT, `${name}.json`);
  return base && [base, `${base}.gz`, `${base}.zst`].find((candidate) => fs.existsSync(candidate));
}

/** There only while a run goes on, or after one that did not end well. */
function copyPath(stack: Stack): string {
  return path.join(stack.folder, "state-before-run");
}

/** Undefined if it is damaged. */
function deploymentIn(file: string): object | undefined {
  try {
    const content = fs.readFileSync(file);
    const text = (/\.gz(\.bak)?$/.test(file) ? gunzipSync(content) : content).toString();
    return (JSON.parse(text) as { checkpoint: { latest?: object } }).checkpoint.latest ?? {};
  } catch {
    return undefined;
  }
}

const writtenAt = (file: string): number => fs.statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** The newest sound state of the run that tore `file`. Every step since is safe to repeat. */
function fallbackFor(stack: Stack, file: string): string | undefined {
  const began = writtenAt(copyPath(stack));
  return [`${file}.bak`, copyPath(stack)].find((one) => began > 0 && writtenAt(one) >= began && deploymentIn(one));
}

export function readCheckpoint(stack: Stack, backend: Backend): object | undefined {
  const file = checkpointFile(stack, backend);
  if (!file) return undefined;
  if (file.endsWith(".zst")) throw new NestorError(`nestor cannot read ${file}. Unset PULUMI_DIY_BACKEND_ZSTD.`);
  const deployment = deploymentIn(file) ?? deploymentIn(fallbackFor(stack, file) ?? file);
  if (deployment) return deployment;
  throw new NestorError(`The state in ${file} is damaged. Restore it from ${file}.bak, or from your backup.`);
}

/** For a state file that is gone or was made anew: its newest copy that `fits`, and the file. */
export function newestCopyOfState(
  stack: Stack,
  { folder }: Backend,
  fits: (deployment: object) => boolean,
): { copy: string; file: string } | undefined {
  if (!folder) return undefined;
  const file = path.join(folder, ".pulumi", "stacks", PROJECT, `${stack.name}.json`);
  // Pulumi adds one at the end of each run. The .bak is one step behind, and the next write replaces it.
  const backups = path.join(folder, ".pulumi", "backups", PROJECT, stack.name);
  const copy = [
    ...entriesOf(backups)
      .reverse()
      .map((entry) => path.join(backups, entry)),
    `${file}.bak`,
    copyPath(stack),
  ]
    .filter((one) => !one.endsWith(".gz"))
    .sort((one, other) => writtenAt(other) - writtenAt(one))
    .find((one) => fits(deploymentIn(one) ?? {}));
  return copy ? { copy, file } : undefined;
}

/** Before Pulumi is given the backend. */
export function repairCheckpoint(stack: Stack, backend: Backend): void {
  const file = checkpointFile(stack, backend);
  if (!file || !backend.folder) return;
  // Pulumi writes a file's attributes beside it, and not in one step. It needs none, and stops at an empty one.
  for (const folder of [path.join(backend.folder, ".pulumi"), path.dirname(file)]) {
    for (const sidecar of entriesOf(folder).filter((entry) => entry.endsWith(".attrs"))) {
      if (!readIfPresent(path.join(folder, sidecar))?.trimEnd().endsWith("}"))
        fs.rmSync(path.join(folder, sidecar), { force: true });
    }
  }
  // It also stops at a damaged meta.yaml. Version 1 is the layout in which `file` was found.
  const meta = path.join(backend.folder, ".pulumi", "meta.yaml");
  if (!/^version: *\d/m.test(readIfPresent(meta) ?? "")) writeAtomically(meta, "version: 1\n", 0o644);
  const fallback = fs.existsSync(copyPath(stack)) && !deploymentIn(file) && fallbackFor(stack, file);
  if (!fallback) return;
  writeAtomically(file, fs.readFileSync(fallback));
  console.error(`The last run left the state of ${stack.name} torn, so it goes back to that run's last sound one.`);
}

/** On a full disk, Pulumi puts a checkpoint that it could not finish in the place of the last, and then of its .bak. */
export async function sparingState<T>(stack: Stack, backend: Backend, work: () => Promise<T>): Promise<T> {
  const file = checkpointFile(stack, backend);
  if (!file) return work();
  writeAtomically(copyPath(stack), fs.readFileSync(file));
  try {
    return await work();
  } finally {
    if (deploymentIn(file)) fs.rmSync(copyPath(stack), { force: true });
  }
}
