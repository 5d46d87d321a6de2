import fs from "node:fs";
import path from "node:path";
import { readIfPresent, writeAtomically } from "../../system/files";
import { stateFolder } from "../../system/project";

/** Machine-wide and emptied by a reboot, like the processes and namespaces that it describes. */
export const RUNTIME_ROOT = "/run/nestor";
const WHEREABOUTS = "folder";

export function stateRoot(): string {
  return path.join(stateFolder(), "sandboxes");
}

/** Every name on the host that a sandbox uses. All come from its id, so none can be another's. */
export interface Sandbox {
  readonly id: string;
  readonly folder: string;
  readonly runtimeFolder: string;
  readonly clientKey: string;
  /** The network namespace that holds the bridge. */
  readonly namespace: string;
  /** Our end of the link to that namespace. An interface's name has 15 characters at most. */
  readonly link: string;
}

export function sandboxOf(id: string): Sandbox {
  const runtimeFolder = path.join(RUNTIME_ROOT, id);
  const folder = readIfPresent(path.join(runtimeFolder, WHEREABOUTS)) ?? path.join(stateRoot(), id);
  return {
    id,
    folder,
    runtimeFolder,
    clientKey: path.join(folder, "id_ed25519"),
    namespace: `nestor-${id}`,
    link: `nst${id.slice(0, 12)}`,
  };
}

/** Writes a file of the runtime folder that commands without sudo read too, whatever the umask. */
export function writeForAll(file: string, text: string): void {
  writeAtomically(file, text);
  fs.chmodSync(file, 0o644);
  for (const folder of [path.dirname(file), RUNTIME_ROOT]) fs.chmodSync(folder, 0o755);
}

/** A sandbox that runs is then found under any HOME, which sudo may or may not keep. */
export function recordWhereabouts(sandbox: Sandbox): void {
  writeForAll(path.join(sandbox.runtimeFolder, WHEREABOUTS), sandbox.folder);
}

/** Holds the id of a node's first process. Unlike runc's own state, it can be read without root. */
export function pidFile(sandbox: Sandbox, node: string): string {
  return path.join(sandbox.runtimeFolder, `${node}.pid`);
}

export function nodeFolder(sandbox: Sandbox, node: string): string {
  return path.join(sandbox.folder, "nodes", node);
}

/** Also the name of the node's cgroups. */
export function containerName(sandbox: Sandbox, node: string): string {
  return `nestor-${sandbox.id}-${node}`;
}
