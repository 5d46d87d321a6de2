import fs from "node:fs";
import path from "node:path";
import { withWorkspace } from "../../adapters/ansible/workspace";
import { observeControlPlane, requireAllControlNodes, requireCluster } from "../../adapters/cluster/control-plane";
import { restoreEtcd } from "../../adapters/cluster/restore";
import { readState } from "../../adapters/engine/state";
import { refuseFormerCephKeys, refuseUnfitSnapshot, SNAPSHOT_FOLDER } from "../../model/cluster/etcd-snapshot";
import { prepareChange } from "../cluster-work";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { readInput } from "../output-file";

export const run: CommandRunner = async (invocation) => {
  const [file = ""] = invocation.args;
  const stack = await invocation.stack();
  const snapshot = readInput(file, "Name a file that `nestor etcd backup` wrote.");
  refuseUnfitSnapshot(snapshot, file, stack.name, requireCluster(stack));
  refuseFormerCephKeys(snapshot, file, readState(stack).resources ?? []);
  const work = await prepareChange(stack);
  await invocation.confirm(`Stop the API of ${stack.name}, and undo every change made since ${file} was taken?`);
  const plane = await observeControlPlane(work);
  requireAllControlNodes(plane, "A restore");
  // The nodes get the bytes that were checked, whatever has become of the file since.
  const strays = await withWorkspace((folder) => {
    const checked = path.join(folder, "snapshot.db");
    fs.writeFileSync(checked, snapshot, { mode: 0o600 });
    return restoreEtcd(work, plane, checked);
  });
  for (const node of strays) {
    warn(
      `the snapshot has ${node}, and the topology does not. Run \`nestor kubectl -s ${stack.name} delete node ${node}\`.`,
    );
  }
  console.log(`Restored ${stack.name} from ${file}. \`nestor preview -s ${stack.name}\` shows what is left to fix.`);
  console.log(`Each control node keeps the replaced data in ${SNAPSHOT_FOLDER}/before-restore-*, until you remove it.`);
};
