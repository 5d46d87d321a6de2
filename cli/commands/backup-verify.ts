import { withWorkspace } from "../../adapters/ansible/workspace";
import { Repository } from "../../adapters/backup/repository";
import { verifyBackup } from "../../adapters/backup/verify";
import { chooseBackup, describeFlaws } from "../../model/backup/catalogue";
import { restoreObstacles } from "../../model/backup/restorable";
import { describeBackup } from "../backup-view";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const repository = new Repository(stack);
  await setUp(stack, ["restic"]);
  const backup = chooseBackup(await repository.backups(), invocation.args[0], repository.name);
  const { manifest, record, part } = await withWorkspace((folder) => verifyBackup(repository, backup, folder));
  describeFlaws(manifest).forEach(warn);
  const obstacles = restoreObstacles(stack.topology, manifest, record, part.state);
  const document = { stack: stack.name, id: backup.id, ...manifest, obstacles };
  invocation.report(document, () =>
    obstacles.length === 0
      ? `Verified ${describeBackup(backup, manifest)}.${backup.isWhole ? "" : " It is intact, but incomplete."}`
      : [
          `The backup ${backup.id} is intact, but can't be restored onto ${stack.file} as it is now:`,
          ...obstacles.map((obstacle) => `  ${obstacle}`),
          `Take a new one with \`nestor backup create -s ${stack.name}\`, or restore this one with the topology that it had.`,
        ].join("\n"),
  );
  return obstacles.length === 0 && backup.isWhole ? 0 : 1;
};
