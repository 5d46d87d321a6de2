import { refuseUnlessResettable, resetOneNode } from "../../adapters/cluster/reset";
import { refuseWhileLocked, withEngineLock } from "../../adapters/engine/locks";
import { proveIdentity } from "../../adapters/guard";
import { openLog } from "../../adapters/logs";
import { UsageError } from "../../model/errors";
import { namesOf } from "../../model/membership-hosts";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

export const run: CommandRunner = async (invocation) => {
  const [node = ""] = invocation.args;
  const stack = await invocation.stack();
  const names = namesOf(stack.topology.nodes);
  if (!names.includes(node)) throw new UsageError(`${stack.name} has no node ${node}. It has ${names.join(", ")}.`);
  refuseUnlessResettable(stack, `resetting ${node}`);
  refuseWhileLocked(stack);
  await setUp(stack, ["ansible", "kubectl"]);
  await proveIdentity(stack);
  await invocation.confirm(`Take ${node} out of ${stack.name}, and back to bare Debian?`);
  const work = { stack, log: openLog(stack, "bootstrap"), progress: (text: string): void => console.error(text) };
  await withEngineLock(stack, () => resetOneNode(work, node));
  console.log(`${node} is bare Debian again. \`nestor up -s ${stack.name}\` joins it anew.`);
};
