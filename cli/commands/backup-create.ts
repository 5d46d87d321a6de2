import { createBackup } from "../../adapters/backup/create";
import { Repository } from "../../adapters/backup/repository";
import { acceptBackupRetention } from "../../adapters/backup/retention";
import { stackPartOf } from "../../adapters/backup/stack-part";
import { manifestOf } from "../../adapters/backup/verify";
import { requireCluster } from "../../adapters/cluster/control-plane";
import { withEngineLock } from "../../adapters/engine/locks";
import { refuseLostState } from "../../adapters/engine/lost-state";
import { generatedPassphrasePath, usesGeneratedPassphrase } from "../../adapters/engine/passphrase";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import { chooseBackup, describeFlaws } from "../../model/backup/catalogue";
import { describeBackup } from "../backup-view";
import { prepareChange } from "../cluster-work";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { resumeEngine } from "../runs/changes";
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
  if (usesGeneratedPassphrase(stack))
    warn(`only ${generatedPassphrasePath(stack)} opens these backups. Keep a copy of it elsewhere.`);
  await resumeEngine(stack);
  const id = await withEngineLock(stack, async () => {
    const part = await stackPartOf(stack);
    await repository.create();
    return createBackup(work, repository, part);
  });
  const backup = chooseBackup(await repository.backups(), id, repository.name);
  const manifest = await manifestOf(repository, backup);
  describeFlaws(manifest).forEach(warn);
  const { parts, ...shown } = backup;
  invocation.report({ stack: stack.name, ...shown, ...manifest }, () => `Made ${describeBackup(backup, manifest)}.`);
};
