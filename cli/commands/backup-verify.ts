import { withWorkspace } from "../../adapters/ansible/workspace";
import { Repository } from "../../adapters/backup/repository";
import { verifyBackup } from "../../adapters/backup/verify";
import { chooseBackup, describeNotCopied } from "../../model/backup/catalogue";
import { describeBackup } from "../backup-view";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const repository = new Repository(stack);
  await setUp(stack, ["restic"]);
  const backup = chooseBackup(await repository.backups(), invocation.args[0], repository.name);
  const { manifest } = await withWorkspace((folder) => verifyBackup(repository, backup, folder));
  describeNotCopied(manifest).forEach(warn);
  const document = { stack: stack.name, id: backup.id, ...manifest };
  invocation.report(document, () => `Verified ${describeBackup(backup, manifest)}.`);
};
