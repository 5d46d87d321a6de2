import { createBackup, stackPartOf } from "../../adapters/backup/create";
import { Repository } from "../../adapters/backup/repository";
import { scheduleIsInstalled, syncSchedule } from "../../adapters/backup/schedule";
import { manifestOf } from "../../adapters/backup/verify";
import { requireCluster } from "../../adapters/cluster/control-plane";
import { withEngineLock } from "../../adapters/engine/locks";
import { refuseLostState } from "../../adapters/engine/lost-state";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import { chooseBackup, describeNotCopied } from "../../model/backup/catalogue";
import { messageOf } from "../../model/common/errors";
import { describeBackup } from "../backup-view";
import { prepareChange } from "../cluster-work";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { resumeEngine } from "../runs/changes";
import { acceptBackupRetention } from "../runs/schedule";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const repository = new Repository(stack);
  requireCluster(stack);
  refuseHalfRestored(stack);
  refuseLostState(stack);
  await acceptBackupRetention(stack);
  await setUp(stack, ["pulumi", "restic"]);
  const work = await prepareChange(stack);
  if (!repository.passphrase) warn("this bench has no passphrase, so anybody who has the backup can read it.");
  const engine = await resumeEngine(stack);
  const id = await withEngineLock(stack, async () => {
    const part = await stackPartOf(stack, engine);
    await repository.create();
    const made = await createBackup(work, repository, part);
    // New S3 keys reach the control nodes this way. A new schedule is for `up`, which shows it first.
    if (scheduleIsInstalled(stack)) await syncSchedule(work, async () => part).catch((error) => warn(messageOf(error)));
    return made;
  });
  const backup = chooseBackup(await repository.backups(), id, repository.name);
  const manifest = await manifestOf(repository, backup);
  describeNotCopied(manifest).forEach(warn);
  const { parts, ...shown } = backup;
  invocation.report({ stack: stack.name, ...shown, ...manifest }, () => `Made ${describeBackup(backup, manifest)}.`);
};
