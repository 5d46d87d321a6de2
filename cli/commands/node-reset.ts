import { refuseUnlessResettable, resetOneNode } from "../../adapters/cluster/reset";
import { verifyRetired, resetRetired } from "../../adapters/cluster/reset-retired";
import type { Stack } from "../../adapters/stack";
import { Refusal } from "../../model/common/errors";
import type { TopologyNode } from "../../model/topology/types";
import { prepareChange, requireNodes } from "../cluster-work";
import type { CommandRunner, Invocation } from "../command";

async function resetServer({ confirm }: Invocation, stack: Stack, node: TopologyNode): Promise<void> {
  const work = await prepareChange(stack);
  const host = await verifyRetired(stack, node);
  if (!host) return console.log(`${node.name} has nothing of a cluster left.`);
  await confirm(`Remove Kubernetes and its state from the retired ${node.name} (${host.hostname})?`);
  await resetRetired(work, host);
  console.log(`${node.name} is bare again, and free for any stack. Its entry can go from the topology.`);
}

export const run: CommandRunner = async (invocation) => {
  const [node = ""] = invocation.args;
  const stack = await invocation.stack();
  const retired = stack.topology.retiredNodes.find(({ name }) => name === node);
  if (retired && stack.topology.kind === "prod") return resetServer(invocation, stack, retired);
  requireNodes(stack, [node]);
  if (stack.topology.kind === "prod") {
    throw new Refusal(
      `resetting a member needs a bench with \`disposable: true\`, and ${stack.name} is prod. ` +
        `Mark ${node} \`retire: true\` and run \`nestor up\`, which drains and resets it.`,
    );
  }
  refuseUnlessResettable(stack, `resetting ${node}`);
  const work = await prepareChange(stack);
  await invocation.confirm(`Take ${node} out of ${stack.name}, and back to bare Debian?`);
  await resetOneNode(work, node);
  console.log(`${node} is bare Debian again. \`nestor up -s ${stack.name}\` joins it anew.`);
};
