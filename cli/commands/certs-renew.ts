import { renewCertificates } from "../../adapters/cluster/certificates";
import { observeControlPlane, requireAllControlNodes, requireCluster } from "../../adapters/cluster/control-plane";
import { prepareChange } from "../cluster-work";
import type { CommandRunner } from "../command";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  requireCluster(stack);
  const work = await prepareChange(stack);
  await invocation.confirm(`Renew the certificates of ${stack.name}, and restart its control nodes' pods in turn?`);
  const plane = await observeControlPlane(work);
  requireAllControlNodes(plane, "Renewing certificates");
  await renewCertificates(work, plane);
  console.log(`The certificates of ${stack.name} are renewed.`);
  console.log(`Run \`nestor up -s ${stack.name}\`, so that state holds the new credentials too.`);
};
