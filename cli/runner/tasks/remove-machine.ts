import { readRecord } from "../../../adapters/identity-record";
import { removeMachine } from "../../../adapters/machines/bench";
import { Refusal } from "../../../model/errors";
import type { RunnerTask, TaskContext } from "../task";

type Context = TaskContext<{ node: string }>;

function isDeclared({ stack, input }: Context): boolean {
  return stack.topology.nodes.some(({ name }) => name === input.node);
}

/** `bootstrap` unbinds a node once it is drained and out of the cluster. */
function isMember({ stack, input }: Context): boolean {
  const record = readRecord(stack);
  return record?.fingerprint !== undefined && input.node in record.hosts;
}

export function destroysNothing(context: Context): boolean {
  return !isDeclared(context) && !isMember(context);
}

export const task: RunnerTask<{ node: string }> = async (context) => {
  if (!isDeclared(context) && isMember(context)) {
    throw new Refusal(`${context.input.node} has not left the cluster yet. Run \`nestor up\`, which drains it first.`);
  }
  await removeMachine(context.stack, context.input.node);
};
