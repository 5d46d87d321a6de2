// The middle of a restore: the nodes and the storage are mounted, and then the claims and the buckets get their data.
import { fillHeldClaims, heldVolumes, provisioningClass } from "../../adapters/backup/claims";
import { openBackup } from "../../adapters/backup/put";
import { Repository } from "../../adapters/backup/repository";
import { withEngineLock } from "../../adapters/engine/locks";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { requireRecord, updateRecord } from "../../adapters/stack/identity-record";
import { setRestoreStage } from "../../adapters/stack/restoring";
import { fittedPhases } from "../../components/base/impact";
import { resolvePhases, type ResolvedPhase } from "../../components/base/resolve";
import { keyOf, refOf } from "../../model/phase/kube-object";
import type { LiveClaim } from "../../model/phase/live-objects";
import { ownObjects } from "../../model/phase/plan-contents";
import { phaseRow } from "../../model/topology/graph";
import { storageClassOf } from "../../model/topology/storage";
import { fieldAt } from "../../model/upstream/objects";
import { workOn } from "../cluster-work";
import { mount } from "./changes";
import { situationOf } from "./survey";

const CLUSTER = ["machines", "bootstrap"];

/** An add-on's provisioner comes back with etcd, and its gate may wait for a claim, so only a new one is among them. */
async function storagePhases(stack: Stack, phases: readonly ResolvedPhase[]): Promise<string[]> {
  const present = (await (await clusterOf(stack)).list("storageclass.storage.k8s.io")).map(
    ({ metadata }) => metadata.name,
  );
  const provides = ({ name, plan }: ResolvedPhase): boolean =>
    ownObjects(plan).some(
      ({ kind, metadata }) => kind === "StorageClass" && (phaseRow(name) || !present.includes(metadata.name)),
    );
  const wanted = new Set(phases.filter((it) => CLUSTER.includes(it.name) || provides(it)).map(({ name }) => name));
  for (const name of wanted) for (const need of phases.find((it) => it.name === name)?.needs ?? []) wanted.add(need);
  return [...wanted];
}

/** What the topology now declares, or else the class that it had. */
async function classFor(stack: Stack, phases: readonly ResolvedPhase[], claim: LiveClaim): Promise<string> {
  const declared = phases
    .flatMap(({ plan }) => ownObjects(plan))
    .find((it) => keyOf(refOf(it)) === keyOf(refOf(claim)));
  const named = fieldAt(declared, "spec", "storageClassName");
  if (typeof named === "string") return named;
  const { namespace = "" } = claim.metadata;
  const isPlatforms = phases.some(({ name, plan }) => phaseRow(name) && plan.perimeter.namespaces?.includes(namespace));
  const platformClass = storageClassOf(stack.topology);
  return isPlatforms ? platformClass : provisioningClass(await clusterOf(stack), claim, platformClass);
}

export async function fillStorage(stack: Stack): Promise<void> {
  const { backup, buckets = [] } = requireRecord(stack).restore ?? {};
  if (buckets.length > 0 || (await heldVolumes(await clusterOf(stack))).length > 0) {
    const phases = fittedPhases(stack, await resolvePhases(stack));
    const storage = await storagePhases(stack, phases);
    // A refresh needs the way to the new API in state, which only `bootstrap` puts there.
    for (const only of [storage.filter((name) => CLUSTER.includes(name)), storage]) {
      const part: Stack = { ...stack, scope: { only, isOfRestore: true } };
      await mount(part, await situationOf(part));
    }
    const source = backup === undefined ? undefined : await openBackup(new Repository(stack), backup);
    await withEngineLock(stack, () => fillHeldClaims(workOn(stack), source, (claim) => classFor(stack, phases, claim)));
  }
  await setRestoreStage(stack, "mounting");
  await updateRecord(stack, (record) => ({ ...record, restore: undefined }));
}
