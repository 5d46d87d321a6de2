import { readState } from "../../adapters/engine/state";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { mayHaveDrifted, recordedObjects } from "../../model/engine/drift";
import { PHASE_LABEL, resourceOf } from "../../model/phase/kube-object";

/** A refresh reads each object through the engine, which is nearly half of a quiet run. One listing tells if it must. */
export async function refreshFlags(stack: Stack): Promise<string[]> {
  const recorded = recordedObjects(readState(stack).resources ?? []);
  if (recorded.length === 0) return [];
  const hasDrifted = async (): Promise<boolean> => {
    const kinds = [...new Set(recorded.map(({ inputs }) => resourceOf(inputs)))];
    const client = await clusterOf(stack);
    return mayHaveDrifted(recorded, await client.list(kinds, { selector: PHASE_LABEL }));
  };
  // The engine has its own words for a cluster that can't be read.
  return (await hasDrifted().catch(() => true)) ? ["--refresh"] : [];
}
