// A refresh dials the API with the credentials that are in state, encrypted. This keeps a digest of them.
import path from "node:path";
import { digestOf } from "../../model/common/digest";
import { readIfPresent, writeAtomically } from "../system/files";
import { shareFiles } from "../stack/shared-files";
import type { Stack } from "../stack";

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
