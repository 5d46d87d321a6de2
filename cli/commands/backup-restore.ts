import { withWorkspace } from "../../adapters/ansible/workspace";
import { Repository } from "../../adapters/backup/repository";
import { rebuildCluster, refuseUnfitTarget } from "../../adapters/backup/restore";
import { verifyBackup } from "../../adapters/backup/verify";
import { withEngineLock } from "../../adapters/engine/locks";
import { benchHasVanished } from "../../adapters/cluster/bench";
import { Refusal } from "../../model/common/errors";
import { driverOf } from "../../adapters/machines/driver";
import { restoreStage, setRestoreStage } from "../../adapters/stack/restoring";
import type { Stack } from "../../adapters/stack";
import { refuseProdExample, refuseUnmountable } from "../../components/base/admission";
import { resolvePhases } from "../../components/base/resolve";
import { chooseBackup, describeNotCopied } from "../../model/backup/catalogue";
import { refuseUnfitTopology } from "../../model/backup/restorable";
import { imagesOf } from "../../model/phase/plan-contents";
import { describeBackup } from "../backup-view";
import { workOn } from "../cluster-work";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { mount, resumeEngine } from "../runs/changes";
import { reportMount } from "../runs/mount-command";
import { situationOf } from "../runs/survey";
import { setUp, setUpToMount } from "../runs/tools";

async function rebuild(invocation: Invocation, stack: Stack, repository: Repository, folder: string): Promise<void> {
  const own = await repository.backups();
  const backups = own.length > 0 ? own : await repository.backups({ ofAnyStack: true });
  const backup = chooseBackup(backups, invocation.args[0], repository.name);
  console.error(`verifying ${repository.name}`);
  const verified = await verifyBackup(repository, backup, folder, warn);
  const { manifest, record, part } = verified;
  refuseUnfitTopology(stack.topology, manifest, record);
  await setUpToMount(stack);
  const phases = await resolvePhases(stack);
  refuseUnmountable(stack, phases);
  await refuseUnfitTarget(stack, verified);
  describeNotCopied(manifest).forEach(warn);
  for (const { claim } of manifest.volumes.filter(({ onHost }) => !onHost))
    warn(`the volume of ${claim} is in the backup, and is not put back: its storage is not the nodes' own.`);
  await invocation.confirm(`Rebuild ${stack.name} from ${describeBackup(backup, manifest)}?`);

  const strays = await withEngineLock(stack, () => rebuildCluster(workOn(stack), repository, verified));
  for (const node of strays)
    warn(
      `the backup has ${node}, and the topology does not. Run \`nestor kubectl -s ${stack.name} delete node ${node}\`.`,
    );
  // The restored pods pull at once, long before their phases' turn.
  const images = phases.flatMap(({ plan }) => imagesOf(plan));
  await (await driverOf(stack)).mirror?.stock(stack, { versions: [], images }, console.error);
  await (await resumeEngine(stack)).editState(() => ({}));
  await (await resumeEngine(stack)).importPlainState({ ...part.state, pending_operations: [] });
  await setRestoreStage(stack, "mounting");
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  refuseProdExample(stack);
  const repository = new Repository(stack);
  await setUp(stack, ["restic"]);
  const isDataBack = restoreStage(stack) === "mounting" && !(await benchHasVanished(stack));
  if (isDataBack && invocation.args[0]) {
    throw new Refusal(
      `an earlier restore has put the data of ${stack.name} back. Finish it with \`nestor up -s ${stack.name}\`.`,
    );
  }
  if (!isDataBack) await withWorkspace((folder) => rebuild(invocation, stack, repository, folder));
  else
    await invocation.confirm(`The data of ${stack.name} is back. Finish its restore?`).then(() => setUpToMount(stack));
  await reportMount(invocation, stack, await mount(stack, await situationOf(stack)));
};
