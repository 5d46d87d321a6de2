import { z } from "zod";
import { readRecord } from "../../../adapters/stack/identity-record";
import { provisionerOf, removeAllMachines, removeMachine, startMachine } from "../../../adapters/cluster/bench";
import { Refusal } from "../../../model/common/errors";
import { defineTask, type TaskContext } from "../../runner/task";

const ofNode = z.looseObject({ node: z.string() });

export const prepareMachines = defineTask("prepare-machines", z.object({ driver: z.string() }), async ({ stack }) =>
  (await provisionerOf(stack)).prepare(stack),
);

export const startNode = defineTask("start-machine", ofNode, async ({ stack, input, progress }) => {
  progress(`starting ${input.node}`);
  await startMachine(stack, input.node);
});

type Context = TaskContext<{ node: string }>;

function isDeclared({ stack, input }: Context): boolean {
  return stack.topology.nodes.some(({ name }) => name === input.node);
}

/** `bootstrap` unbinds a node once it is drained and out of the cluster. */
function isMember({ stack, input }: Context): boolean {
  const record = readRecord(stack);
  return record?.fingerprint !== undefined && input.node in record.hosts;
}

const removal = defineTask("remove-machine", ofNode, async (context) => {
  if (!isDeclared(context) && isMember(context)) {
    throw new Refusal(`${context.input.node} has not left the cluster yet. Run \`nestor up\`, which drains it first.`);
  }
  await removeMachine(context.stack, context.input.node);
});

export const removeNode: typeof removal = {
  ...removal,
  destroysNothing: (context) => !isDeclared(context) && !isMember(context),
};

export const removeMachines = defineTask("remove-machines", z.void(), ({ stack }) => removeAllMachines(stack));
