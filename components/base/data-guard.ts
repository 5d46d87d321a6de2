// Refuses a run that would destroy data. The engine would come to `protect` last, once it had made its other changes.
import { tell } from "../../adapters/engine/run-folder";
import { readState } from "../../adapters/engine/state";
import { clusterOf } from "../../adapters/kube/credentials";
import { readTakeOver } from "../../adapters/stack/take-over";
import type { Stack } from "../../adapters/stack";
import { keepsSize, keptFields } from "../../model/cluster/take-over";
import { NestorError } from "../../model/common/errors";
import { storedForm } from "../../model/common/stored-form";
import { hasRetention, objectChanges, shorterRetentions, type ObjectChange } from "../../model/engine/object-changes";
import { recordedPhases, type StateResource } from "../../model/engine/state";
import { describeRef, refOf, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { holdsData, scalesClaimsAway } from "../../model/phase/stateless";
import {
  describeShorter,
  isDisposable,
  refuseShorterRetention,
  refuseUnlessDisposable,
} from "../../model/topology/destruction";
import { POSTGRES_BACKUP_STORE, retentionOf } from "../../model/topology/storage";
import { fieldAt } from "../../model/upstream/objects";
import { withMountedClasses } from "./mounted-classes";
import type { ResolvedPhase } from "./resolve";
import type { LiveClaim } from "../../model/phase/live-objects";
import { refuseShrinking, sizedVolumes, sizeOf } from "../../model/phase/sizes";

/** What state can't tell of a phase. */
export interface LiveData {
  /** Objects that the phase drops, and that the operator has deleted already. */
  readonly deleted: readonly string[];
  /** Objects with a retention that it is about to take over. */
  readonly takenOver: readonly ObjectChange[];
}

const nameOf = (object: KubeObject): string => `${object.kind} ${resourceNameOf(object)}`;
const dropsData = ({ before, after }: ObjectChange): boolean => !after && holdsData(before);
const isBackupStore = (object: KubeObject): boolean =>
  nameOf(object) === `ObjectStore ${POSTGRES_BACKUP_STORE.namespace}/${POSTGRES_BACKUP_STORE.name}`;

/** The default limit on PostgreSQL's backups is for a new store. One that has none keeps all, until that is asked for. */
function sparingBackups(stack: Stack, phase: ResolvedPhase, stored: readonly StateResource[]): ResolvedPhase {
  const store = ownObjects(phase.plan).find(isBackupStore);
  const { topology } = stack;
  const isDefault =
    topology.persistence === "full" &&
    !topology.databaseBackupDays &&
    fieldAt(store, "spec", "retentionPolicy") === retentionOf(topology).databaseBackups.keep;
  if (!store || !isDefault || stack.shortens?.includes("postgres-backups")) return phase;
  const before = objectChanges(stored, phase.name, [store]).find(({ after }) => after)?.before;
  if (before ? fieldAt(before, "spec", "retentionPolicy") : !readTakeOver(stack).phases.includes(phase.name))
    return phase;
  const { retentionPolicy, ...spec } = store.spec as Record<string, unknown>;
  const steps = phase.plan.steps.map((step) =>
    step.kind === "objects"
      ? { ...step, objects: step.objects.map((it) => (it === store ? { ...it, spec } : it)) }
      : step,
  );
  return { ...phase, plan: { ...phase.plan, steps } };
}

async function liveDataOf(stack: Stack, phase: ResolvedPhase, stored: readonly StateResource[]): Promise<LiveData> {
  const live = async (object: KubeObject): Promise<KubeObject | undefined> =>
    (await clusterOf(stack)).get(refOf(object));
  const [objects, deleted, takenOver] = [ownObjects(phase.plan), [] as string[], [] as ObjectChange[]];
  const isMounted = recordedPhases(stored).some(({ name, ready }) => name === phase.name && ready);
  const isTakenOver = !isMounted && readTakeOver(stack).phases.includes(phase.name);
  try {
    for (const { before } of objectChanges(stored, phase.name, objects).filter(dropsData))
      if (!(await live(before))) deleted.push(nameOf(before));
    for (const after of isTakenOver ? objects.filter(hasRetention) : []) {
      const before = await live(after);
      if (before) takenOver.push({ before, after, isProtected: false });
    }
  } catch (error) {
    // The identity check reports a cluster that can't be read. Until it can, nothing counts as deleted.
    if (!(error instanceof NestorError)) throw error;
  }
  return { deleted, takenOver };
}

/** The phases, given what the stack already holds. */
export async function withStoredData(stack: Stack, phases: readonly ResolvedPhase[]): Promise<ResolvedPhase[]> {
  const { resources = [] } = readState(stack);
  const found: ResolvedPhase[] = [];
  for (const phase of phases.map((declared) =>
    withMountedClasses(stack, sparingBackups(stack, declared, resources), resources),
  )) {
    const isGuarded = !isDisposable(stack.topology) && phase.missingSources.length === 0;
    found.push(isGuarded ? { ...phase, live: await liveDataOf(stack, phase, resources) } : phase);
  }
  return found;
}

/** Pulumi refuses a replacement only if the object was protected, and still is. */
function replacesData({ before, after, isProtected }: ObjectChange): boolean {
  if (after?.kind !== "StatefulSet" || !holdsData(before) || (isProtected && holdsData(after))) return false;
  return keptFields(storedForm(after), storedForm(before)).length > 0;
}

function refuseInPhase(stack: Stack, { name: phase, live }: ResolvedPhase, changes: readonly ObjectChange[]): void {
  const { topology } = stack;
  const dropped = changes.flatMap((it) =>
    dropsData(it) && !live?.deleted.includes(nameOf(it.before)) ? it.before : [],
  );
  if (dropped.length > 0) {
    const what = `dropping ${dropped.map(nameOf).join(", ")} from the phase ${phase}`;
    const remedy =
      "Declare each again, with its name and apiVersion. If one is really to go, with its data, delete it first " +
      `with \`nestor kubectl -s ${stack.name} delete\`, and then run \`nestor up\`.`;
    refuseUnlessDisposable(topology, what, remedy);
  }
  const claimsRemedy =
    "Set its persistentVolumeClaimRetentionPolicy to Retain, and run `nestor up` with that change alone.";
  for (const change of changes) {
    const { before, after } = change;
    const verb = replacesData(change) ? "replacing" : after && scalesClaimsAway(before, after) && "scaling down";
    if (verb)
      refuseUnlessDisposable(
        topology,
        `${verb} ${describeRef(refOf(before))}, which deletes its claims,`,
        claimsRemedy,
      );
  }
}

/** A phase whose source could not be expanded declares too little, and keeps its objects. */
export function refuseLostData(stack: Stack, stored: readonly StateResource[], phases: readonly ResolvedPhase[]): void {
  const whole = phases.filter(({ missingSources }) => missingSources.length === 0);
  const shorter = whole.flatMap((phase) => {
    const changes = objectChanges(stored, phase.name, ownObjects(phase.plan));
    refuseInPhase(stack, phase, changes);
    const all = [...changes, ...(phase.live?.takenOver ?? [])];
    return all.flatMap(shorterRetentions).map((retention) => ({ ...retention, phase: phase.name }));
  });
  refuseShorterRetention(stack.topology, shorter, stack.shortens);
  for (const { phase, ...retention } of shorter)
    tell({ kind: "effect", phase, message: `the retention of ${describeShorter(retention)} deletes older data` });
}

/** Against the live claims, so that it also holds for one that was grown by hand. */
export async function refuseShrinkingVolumes(stack: Stack, phases: readonly string[]): Promise<void> {
  const [{ topology }, takeOver] = [stack, readTakeOver(stack)];
  const volumes = sizedVolumes(topology, phases).filter(
    (sizing) => !keepsSize(takeOver, sizing.claims?.(topology) ?? "", sizeOf(topology, sizing).storage),
  );
  if (volumes.length === 0) return;
  refuseShrinking(topology, volumes, await (await clusterOf(stack)).list<LiveClaim>("persistentvolumeclaim"));
}
