// Rotations are in the identity record, which reaches every clone, and in the cluster, so that a state which is
// recovered from before one does not bring the old password back. They hold no secret.
import { isDeepStrictEqual } from "node:util";
import { parsedAs } from "../../model/common/json";
import { SEED } from "../../model/engine/runner-call";
import { isPhaseCommand, type StateResource } from "../../model/engine/state";
import { recordSchema } from "../../model/hosts/identity";
import { refOf } from "../../model/phase/kube-object";
import { latestRotations, rotationsSchema, type Rotations } from "../../model/phase/passwords";
import { fieldAt } from "../../model/upstream/objects";
import type { Stack } from "../stack";
import { readRecord, updateRecord } from "../stack/identity-record";
import { RECORD_FILE, type StackFiles } from "../stack/shared-files";
import { clusterOf } from "./credentials";

const COPY = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "kube-system", name: "nestor-rotations" } };

export function seedIdIn(resources: readonly StateResource[]): string | undefined {
  return resources.find(({ urn }) => isPhaseCommand(urn, SEED))?.id;
}

/** Those in force, with the one that the command is about to make. `keeps` brings both places up to date. */
export async function rotationsOf(
  stack: Stack,
  resources: readonly StateResource[],
  { clusterAnswers, keeps }: { readonly clusterAnswers: boolean; readonly keeps?: boolean },
): Promise<Rotations> {
  const seed = seedIdIn(resources);
  const client = clusterAnswers && seed ? await clusterOf(stack) : undefined;
  const copy = parsedAs(rotationsSchema, String(fieldAt(await client?.get(refOf(COPY)), "data", "rotations")));
  const recorded = readRecord(stack)?.rotations;
  const rotations = { ...latestRotations(seed, copy, recorded), ...stack.rotates };
  if (!keeps || Object.keys(rotations).length === 0) return rotations;
  if (!isDeepStrictEqual(rotations, recorded)) await updateRecord(stack, (record) => ({ ...record, rotations }));
  const object = { ...COPY, data: { rotations: JSON.stringify(rotations) } };
  if (!isDeepStrictEqual(rotations, copy)) await client?.apply(object, { fieldManager: "nestor" });
  return rotations;
}

/** For a record that a backup's has just replaced. `former` are the stack's files from before that. */
export async function keepLaterRotations(
  stack: Stack,
  former: StackFiles,
  resources: readonly StateResource[],
): Promise<void> {
  const own = parsedAs(recordSchema, former[RECORD_FILE] ?? "")?.rotations;
  if (!own) return;
  await updateRecord(stack, (record) => ({
    ...record,
    rotations: latestRotations(seedIdIn(resources), record.rotations, own),
  }));
}
