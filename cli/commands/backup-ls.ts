import { Repository } from "../../adapters/backup/repository";
import { describeSize } from "../backup-view";
import { columns } from "../text";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const repository = new Repository(stack);
  await setUp(stack, ["restic"]);
  const backups = (await repository.backups()).map(({ parts, ...shown }) => shown);
  const rows = backups.map(({ id, by, bytes, addedBytes, isWhole }) => [
    isWhole ? id : `${id} (incomplete)`,
    by,
    describeSize(bytes),
    describeSize(addedBytes),
  ]);
  invocation.report({ stack: stack.name, backups }, () =>
    rows.length > 0 ? columns(["BACKUP (UTC)", "BY", "SIZE", "ADDED"], rows) : `${repository.name} has no backup.`,
  );
};
