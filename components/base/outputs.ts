import * as pulumi from "@pulumi/pulumi";
import { readRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import { endpointsOf } from "../../model/contract";
import type { Phase } from "./phase";

export interface StackOutputs {
  readonly fingerprint: pulumi.Output<string | undefined>;
  readonly nodes: pulumi.Output<{ name: string; address?: string }[]>;
  readonly endpoints: pulumi.Output<{ id: string; url: unknown }[]>;
  readonly kubeconfig: pulumi.Output<string>;
}

async function endpointUrls(stack: Stack): Promise<{ id: string; url: unknown }[]> {
  if (!endpointsOf(stack.topology).some(({ exposed }) => exposed)) return [];
  const { accessList } = await import("../../adapters/kube/access");
  const endpoints = await accessList(stack).catch(() => []);
  return endpoints.filter(({ url }) => url).map(({ id, url }) => ({ id, url }));
}

/** Read once every phase is sealed, and unknown in the preview of a run that would change one. */
export function stackOutputs(stack: Stack, phases: readonly Phase[], kubeconfig: pulumi.Output<string>): StackOutputs {
  const sealed = pulumi.all(phases.map(({ seal }) => seal.stdout));
  const record = pulumi.unsecret(sealed).apply(() => readRecord(stack));
  return {
    fingerprint: record.apply((found) => found?.fingerprint),
    nodes: record.apply((found) =>
      stack.topology.nodes.map(({ name }) => ({ name, address: found?.hosts[name]?.address })),
    ),
    endpoints: record.apply(() => endpointUrls(stack)),
    kubeconfig,
  };
}
