import { rebootNode } from "../../adapters/cluster/reboot";
import { verifiedCluster, verifyIdentity } from "../../adapters/kube/guard";
import { Unreachable } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import { requireNodes, workOn } from "../cluster-work";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const [node = ""] = invocation.args;
  const stack = await invocation.stack();
  requireNodes(stack, [node]);
  await setUp(stack, ["kubectl"]);
  await verifyIdentity(stack);
  const kubectl = await verifiedCluster(stack).catch((error: unknown) => {
    if (!(error instanceof Unreachable)) throw error;
    throw new Unreachable(
      `${node} can't be drained, so it was not rebooted: ${error.message}\n` +
        `\`nestor ssh -s ${stack.name} ${node} sudo systemctl reboot\` reboots it as it is.`,
    );
  });
  const controls = controlNodes(stack.topology);
  const stopsApi = controls.length <= 2 && controls.some(({ name }) => name === node);
  const cost =
    stack.topology.nodes.length === 1
      ? "It is the only node, so every service stops"
      : `Pods whose volumes are on it ${stopsApi ? "and the API " : ""}stop`;
  await invocation.confirm(`Drain and reboot ${node}? ${cost} until it is back.`);
  const staysCordoned = await rebootNode({ ...workOn(stack), kubectl }, node);
  console.log(
    staysCordoned
      ? `${node} has rebooted, and is cordoned as it was before. \`nestor kubectl -s ${stack.name} uncordon ${node}\` ends that.`
      : `${node} has rebooted, and takes pods again.`,
  );
};
