import fs from "node:fs";
import { fetchSnapshot, fetchStoredSnapshot } from "../../adapters/cluster/backup";
import { requireCluster } from "../../adapters/cluster/control-plane";
import { verifyIdentity } from "../../adapters/kube/guard";
import { describeAge } from "../../model/cluster/etcd-snapshot";
import { UsageError } from "../../model/common/errors";
import { workOn } from "../cluster-work";
import type { CommandRunner } from "../command";
import { textOption } from "../options";
import { writeOutputSilently } from "../output-file";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const file = textOption(invocation.options, "output");
  if (!file) throw new UsageError("Name the snapshot's file with `-o FILE`.");
  if (fs.existsSync(file)) {
    if (!fs.statSync(file).isFile()) throw new UsageError(`${file} is not a plain file. Name another.`);
    if (!invocation.options.force) throw new UsageError(`${file} exists. Name another file, or add --force.`);
  }
  const stack = await invocation.stack();
  requireCluster(stack);
  await setUp(stack, ["kubectl"]);
  await verifyIdentity(stack);
  const bring = invocation.options.stored ? fetchStoredSnapshot : fetchSnapshot;
  const { node, snapshot, takenAt } = await bring(workOn(stack));
  writeOutputSilently(file, snapshot, 0o600);
  const age = takenAt
    ? ` It was taken ${describeAge(Date.now() - takenAt)} ago, at ${new Date(takenAt).toISOString().replace(".000", "")}.`
    : "";
  console.log(
    `Wrote ${file} (${(snapshot.length / 2 ** 20).toFixed(1)} MiB, from ${node}, verified).${age}\n` +
      "A restore also needs two folders of a control node, which are not in it. Keep a copy apart from the snapshot:\n" +
      "  /etc/kubernetes/pki   the CA and the service accounts' key\n" +
      "  /etc/kubernetes/enc   the encryption key, without which no Secret can be read",
  );
};
