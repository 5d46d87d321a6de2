import { z } from "zod";
import { claimHosts } from "../../../adapters/hosts/claim";
import { requireRecord } from "../../../adapters/stack/identity-record";
import { defineTask } from "../../runner/task";

const schema = z.object({ hosts: z.array(z.object({ name: z.string() })) });

export const claim = defineTask("claim-hosts", schema, async ({ stack, progress }) => {
  progress("checking the hosts");
  await claimHosts(stack);
});

export const reset = defineTask("reset-cluster", z.void(), async (context) =>
  (await import("../../../adapters/cluster/reset")).resetCluster(context),
);

const shape = z.looseObject({ nodes: z.array(z.unknown()), kubernetesVersion: z.string() }) as z.ZodType<object>;

export const converge = defineTask("converge-cluster", shape, async (context) => {
  if (requireRecord(context.stack).resetting) await reset.run({ ...context, input: undefined });
  await (await import("../../../adapters/cluster/converge")).convergeCluster(context);
});
