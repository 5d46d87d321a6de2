import { withWorkspace } from "../../adapters/ansible/workspace";
import { openBackup } from "../../adapters/backup/put";
import { rehearse } from "../../adapters/backup/rehearse";
import { Repository } from "../../adapters/backup/repository";
import { verifyBackup } from "../../adapters/backup/verify";
import { requireCluster } from "../../adapters/cluster/control-plane";
import { withEngineLock } from "../../adapters/engine/locks";
import { updateRecord } from "../../adapters/stack/identity-record";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import { describeFlaws } from "../../model/backup/catalogue";
import { refuseUnfitTopology } from "../../model/backup/restorable";
import { NestorError } from "../../model/common/errors";
import { describeBackup } from "../backup-view";
import { prepareChange } from "../cluster-work";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const repository = new Repository(stack);
  requireCluster(stack);
  refuseHalfRestored(stack);
  await setUp(stack, ["restic"]);
  const source = await openBackup(repository, invocation.args[0]);
  const { backup, manifest } = source;
  const work = await prepareChange(stack);
  describeFlaws(manifest).forEach(warn);
  const tried = await withEngineLock(stack, async () => {
    try {
      work.progress(`verifying ${repository.name}`);
      const { record, part } = await withWorkspace((folder) => verifyBackup(repository, backup, folder, warn));
      refuseUnfitTopology(stack.topology, manifest, record, part.state);
      const lines = await rehearse(work, source);
      await updateRecord(stack, (it) => ({ ...it, rehearsal: { at: new Date().toISOString(), backup: backup.id } }));
      return lines;
    } catch (error) {
      // What a database printed may hold its data, and the record holds no secret.
      const failure = `the rehearsal of ${backup.id} failed`;
      if (error instanceof NestorError)
        await updateRecord(stack, (it) => ({ ...it, rehearsal: { ...it.rehearsal, failure } }));
      throw error;
    }
  });
  invocation.report({ stack: stack.name, id: backup.id, tried }, () =>
    [...tried, `Rehearsed ${describeBackup(backup, manifest)}.`].join("\n"),
  );
};
