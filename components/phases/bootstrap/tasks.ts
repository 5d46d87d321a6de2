import { z } from "zod";
import { registerHosts } from "../../../adapters/hosts/register";
import { clusterOf } from "../../../adapters/kube/credentials";
import { describeDefaultLevel, enforceDefaultLevel } from "../../../adapters/kube/pod-security";
import { requireRecord } from "../../../adapters/stack/identity-record";
import { eventually } from "../../../adapters/system/wait";
import { defineTask, type TaskDefinition } from "../../runner/task";

const schema = z.object({ hosts: z.array(z.object({ name: z.string() })) });

export const claim = defineTask("claim-hosts", schema, async ({ stack, progress }) => {
  progress("checking the hosts");
  await registerHosts(stack);
});

export const reset = defineTask("reset-cluster", z.void(), async (context) =>
  (await import("../../../adapters/cluster/reset")).resetCluster(context),
);

const shape = z.looseObject({ nodes: z.array(z.unknown()), kubernetesVersion: z.string() }) as z.ZodType<object>;

export const converge: TaskDefinition<object> = {
  ...defineTask("converge-cluster", shape, async (context) => {
    if (requireRecord(context.stack).resetting) await reset.run({ ...context, input: undefined });
    await (await import("../../../adapters/cluster/converge")).convergeCluster(context);
    await eventually("the API", 90, async () => enforceDefaultLevel(await clusterOf(context.stack)));
  }),
  foresee: async ({ stack }) => describeDefaultLevel(await clusterOf(stack)),
};
