// The Kubernetes provider writes its credentials to its temporary folder, and outlives an engine that is killed.
// adapters/toolchain/provider-wrapper names that folder `<the engine's pid>.<the provider's>`.
// A refresh dials the API with the credentials that are in state, encrypted. This keeps a digest of them.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { entriesOf, readIfPresent, writeAtomically } from "../system/files";
import { isAlive } from "../system/process";
import type { Stack } from "../stack";
import { digestOf } from "../../model/common/digest";
import { shareFiles } from "../stack/shared-files";

function runs(pid: number, program: RegExp): boolean {
  if (!isAlive(pid)) return false;
  const { stdout, failed } = execa.sync("ps", ["-ww", "-o", "args=", "-p", String(pid)], { reject: false });
  return !failed && program.test(stdout);
}

/** Ends the providers whose engine has gone, and removes what they wrote. */
export function sweepProviders(stack: Stack): void {
  for (const parent of [stack.folder, path.join(stack.root, ".nestor")].map((it) => path.join(it, "providers"))) {
    for (const entry of entriesOf(parent).filter((name) => /^\d+\.\d+$/.test(name))) {
      const [engine = 0, provider = 0] = entry.split(".").map(Number);
      if (isAlive(engine)) continue;
      // The pid may be another program's by now, or another project's provider.
      const own = new RegExp(`${stack.root.replace(/\W/g, "\\$&")}/.*pulumi-resource-kubernetes`);
      if (runs(provider, own)) process.kill(provider, "SIGKILL");
      fs.rmSync(path.join(parent, entry), { recursive: true, force: true });
    }
  }
}

/** A first preview leaves nothing in the project. */
export function removeEmptyFolders(stack: Stack): void {
  for (const folder of [path.join(stack.folder, "providers"), stack.folder, path.dirname(stack.folder)]) {
    try {
      fs.rmdirSync(folder);
    } catch {
      // It is in use, or was never made.
    }
  }
}

function digestPath(stack: Stack): string {
  return path.join(stack.folder, "provider-digest");
}

export async function rememberProviderRoute(stack: Stack, kubeconfig: string): Promise<void> {
  writeAtomically(digestPath(stack), digestOf(kubeconfig));
  await shareFiles(stack);
}

/** Whether a run has ever reached the cluster. */
export function hasProviderRoute(stack: Stack): boolean {
  return readIfPresent(digestPath(stack)) !== undefined;
}

/** True after a move to or from a tunnel or a VIP, or once the credentials were renewed. */
export function providerRouteIsStale(stack: Stack, kubeconfig: string): boolean {
  const kept = readIfPresent(digestPath(stack)) ?? "";
  // A damaged file says no more than a missing one, and the next run writes it again.
  return /^[0-9a-f]{16}$/.test(kept) && kept !== digestOf(kubeconfig);
}
