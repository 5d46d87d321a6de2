import fs from "node:fs";
import path from "node:path";
import { withWorkspace } from "../../adapters/ansible/workspace";
import { restoreBeside, savedClaim } from "../../adapters/backup/claims";
import { openBackup } from "../../adapters/backup/put";
import { requireCluster } from "../../adapters/cluster/control-plane";
import { newestOnNodes } from "../../adapters/backup/node-copies";
import { Repository } from "../../adapters/backup/repository";
import {
  ownRecordOf,
  rebuildCluster,
  surveyTarget,
  volumesOnLostNodes,
  type Rebuild,
} from "../../adapters/backup/restore";
import { underId } from "../../adapters/backup/stack-part";
import { verifyBackup, type RestorePoint } from "../../adapters/backup/verify";
import { withEngineLock } from "../../adapters/engine/locks";
import { readState } from "../../adapters/engine/state";
import { benchHasVanished } from "../../adapters/cluster/bench";
import { NestorError, Refusal } from "../../model/common/errors";
import { driverOf } from "../../adapters/machines/driver";
import { readRecord } from "../../adapters/stack/identity-record";
import { refuseHalfRestored, restoreStage, setRestoreStage } from "../../adapters/stack/restoring";
import { withRunningVersion, type Stack } from "../../adapters/stack";
import { refuseProdExample, refuseUnmountable } from "../../components/base/preflight";
import { resolvePhases } from "../../components/base/resolve";
import { chooseBackup, describeFlaws } from "../../model/backup/catalogue";
import { refuseUnfitTopology } from "../../model/backup/restorable";
import { refuseFormerCephKeys } from "../../model/cluster/etcd-snapshot";
import { keepingCilium, recordedCilium } from "../../model/cluster/cilium";
import { namesOf } from "../../model/cluster/hosts";
import { imagesOf } from "../../model/phase/plan-contents";
import { keepingVersion } from "../../model/topology/versions";
import { describeBackup } from "../backup-view";
import { prepareChange, workOn } from "../cluster-work";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { textOption } from "../options";
import { fillStorage } from "../runs/fill-storage";
import { mount } from "../runs/changes";
import { reportMount } from "../runs/mount-command";
import { importSavedState } from "../runs/saved-state";
import { situationOf } from "../runs/survey";
import { setUp, setUpToMount } from "../runs/tools";

/** With a `copy` of the nodes' to fall back on, there need be none. It must be of the same cluster. */
async function verifiedBackup(
  stack: Stack,
  id: string | undefined,
  folder: string,
  copy: RestorePoint | undefined,
): Promise<Rebuild["volumes"]> {
  if (copy && !stack.topology.backups) return undefined;
  const repository = new Repository(stack);
  await setUp(stack, ["restic"]);
  const own = await repository.backups({ of: copy?.record });
  if (copy && own.length === 0) return undefined;
  const backups = own.length > 0 ? own : await repository.backups({ ofAnyStack: true });
  const backup = chooseBackup(backups, id, repository.name);
  const newer = backups.at(-1);
  if (!id && newer && newer !== backup)
    warn(`${newer.id} is newer than ${backup.id}, but incomplete. To restore it, give its id.`);
  console.error(`verifying ${repository.name}`);
  return { repository, verified: await verifyBackup(repository, backup, folder, warn) };
}

/** Survivors have moved on since any backup, so they get the newest etcd. Blank machines get that of their volumes. */
async function planRebuild(stack: Stack, id: string | undefined, folder: string): Promise<Rebuild> {
  const inFolder = (name: string): string => fs.mkdtempSync(path.join(folder, name));
  const copy = id ? undefined : await newestOnNodes(stack, inFolder("copy-"), warn);
  if (!copy && !id && !stack.topology.backups && stack.topology.kind === "prod") {
    throw new NestorError(
      `There is nothing to restore ${stack.name} from: no node that answers has a copy of etcd, and ${stack.file} has ` +
        `no backups.to. \`nestor doctor -s ${stack.name}\` checks the way to the nodes.`,
    );
  }
  let fault: NestorError | undefined;
  const volumes = await verifiedBackup(stack, id, inFolder("backup-"), copy).catch((error: unknown) => {
    if (!copy || !(error instanceof NestorError)) throw error;
    fault = error;
    return undefined;
  });
  const stored = (volumes?.verified ?? copy) as RestorePoint;
  const newest = copy && copy.date > stored.date ? copy : stored;
  const own = ownRecordOf(stack, newest);
  const fitted = (point: RestorePoint): RestorePoint => underId(point, (own ?? newest.record).id);
  const { survivors, isCephNew } = await surveyTarget(stack, fitted(newest));
  // The control plane must not stay down for want of a bucket, unless claims would then come back empty.
  if (fault && (isCephNew || volumesOnLostNodes(newest.manifest, survivors).length > 0)) {
    throw new NestorError(
      `${fault.message}\nNothing was changed, since the lost volumes need those backups. To go on with them empty, ` +
        `set \`backups: none\` in ${stack.file} for this restore.`,
    );
  }
  if (fault) warn(`the backups were passed over. ${fault.message}`);
  const hasSurvivors = Object.keys(survivors).length > 0;
  const point = fitted(hasSurvivors ? newest : stored);
  // Survivors' kubelets can't go back to an earlier version with the control plane.
  const namedVersion = stack.topology.namedVersion ?? (hasSurvivors ? own?.kubernetesVersion : undefined);
  refuseUnfitTopology({ ...stack.topology, namedVersion }, point.manifest, point.record, point.part.state);
  if (hasSurvivors && !isCephNew) {
    const { resources = [] } = own ? readState(stack) : point.part.state;
    refuseFormerCephKeys(fs.readFileSync(path.join(point.folder, "etcd.db")), point.source, resources);
  }
  return { point, survivors, isCephNew, volumes, keepsState: hasSurvivors && own !== undefined };
}

/** Warns of all that will not be back, and returns what the rebuild is made from. */
function describeRebuild({ point, survivors, isCephNew, volumes }: Rebuild): string {
  const stored = volumes?.verified;
  const lost = volumesOnLostNodes(point.manifest, survivors).filter(({ heldBy }) => !heldBy);
  const copied = lost.filter(({ claim, database }) =>
    stored?.manifest.volumes.some((it) => it.claim === claim || (database && it.database === database)),
  );
  for (const { claim, node } of lost.filter((volume) => !copied.includes(volume)))
    warn(`the volume of ${claim} was on ${node}, and no backup has it. It stays as ${node} has it now, or empty.`);
  if (isCephNew) warn("Ceph's disks are blank. A new Ceph is mounted, which will hold only what the backup has.");
  if (stored && Object.keys(survivors).length === 0) {
    describeFlaws(stored.manifest).forEach(warn);
    return describeBackup(stored.backup, stored.manifest);
  }
  const claims = copied.map(({ claim }) => claim).join(", ");
  return claims ? `${point.source}, with the volumes of ${claims} from ${stored?.source}` : point.source;
}

/** Returns what it was rebuilt from. */
async function rebuild(invocation: Invocation, opened: Stack, folder: string): Promise<string> {
  await setUpToMount(opened);
  const plan = await planRebuild(opened, invocation.args[0], folder);
  const topology = keepingVersion(opened.topology, plan.point.manifest.version);
  const stack = { ...opened, topology: keepingCilium(topology, recordedCilium(plan.point.record)) };
  if (stack.topology.kubernetesVersion !== opened.topology.kubernetesVersion) await setUpToMount(stack);
  const phases = await resolvePhases(stack);
  refuseUnmountable(stack, phases);
  const source = describeRebuild(plan);
  const survivors = Object.keys(plan.survivors).sort().join(", ");
  const lost = namesOf(stack.topology.nodes).filter((name) => !plan.survivors[name]);
  await invocation.confirm(
    survivors
      ? `Rebuild ${lost.join(", ")} of ${stack.name} from ${source}? The disks and pods of ${survivors} stay as they are.`
      : `Rebuild ${stack.name} from ${source}?`,
  );

  const strays = await withEngineLock(stack, () => rebuildCluster(workOn(stack), plan));
  for (const node of strays)
    warn(
      `the backup has ${node}, and the topology does not. Run \`nestor kubectl -s ${stack.name} delete node ${node}\`.`,
    );
  // The restored pods pull at once, long before their phases' turn.
  const images = phases.flatMap(({ plan: phase }) => imagesOf(phase));
  await (await driverOf(stack)).mirror?.fill(stack, { versions: [], images }, console.error);
  if (!plan.keepsState) await importSavedState(stack, plan.point.part);
  await setRestoreStage(stack, "filling");
  return source;
}

async function restoreOneClaim(invocation: Invocation, stack: Stack, claim: string): Promise<void> {
  const repository = new Repository(stack);
  requireCluster(stack);
  refuseHalfRestored(stack);
  await setUp(stack, ["restic"]);
  const source = await openBackup(repository, invocation.args[0]);
  const saved = savedClaim(source, claim);
  const work = await prepareChange(stack);
  await invocation.confirm(`Restore ${claim} from the backup ${source.backup.id}, as a new claim beside it?`);
  const restored = await withEngineLock(stack, () => restoreBeside(work, source, saved));
  invocation.report(
    { stack: stack.name, id: source.backup.id, claim: restored },
    () => `Restored ${claim} from the backup ${source.backup.id}, as the claim ${restored}.`,
  );
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  refuseProdExample(stack);
  const claim = textOption(invocation.options, "claim");
  if (claim !== undefined) return restoreOneClaim(invocation, stack, claim);
  const isRebuilt = (restoreStage(stack) ?? "rebuilding") !== "rebuilding" && !(await benchHasVanished(stack));
  const [id] = invocation.args;
  if (isRebuilt && id && !readRecord(stack)?.restore?.backup?.startsWith(id)) {
    throw new Refusal(
      `an earlier restore has rebuilt ${stack.name}. Finish it with \`nestor backup restore -s ${stack.name}\`, with no id.`,
    );
  }
  const source = isRebuilt ? undefined : await withWorkspace((folder) => rebuild(invocation, stack, folder));
  if (isRebuilt)
    await invocation.confirm(`${stack.name} is rebuilt. Finish its restore?`).then(() => setUpToMount(stack));
  const rebuilt = withRunningVersion(stack);
  if (restoreStage(rebuilt) === "filling") await fillStorage(rebuilt);
  await reportMount(invocation, rebuilt, await mount(rebuilt, await situationOf(rebuilt)));
  const verdict = source ? `Restored ${stack.name} from ${source}.` : `The restore of ${stack.name} is finished.`;
  if (!invocation.options.json) console.log(verdict);
};
