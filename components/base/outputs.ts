import * as pulumi from "@pulumi/pulumi";
import { readRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import { endpointsOf } from "../../model/contract";
import type { StateResource } from "../../model/engine/state";
import type { DeclaredPhase } from "./phase";

type EndpointUrl = { id: string; url: unknown };

export interface StackOutputs {
  readonly fingerprint: pulumi.Output<string | undefined>;
  readonly nodes: pulumi.Output<{ name: string; address?: string }[]>;
  readonly endpoints: pulumi.Output<EndpointUrl[]>;
  readonly kubeconfig: pulumi.Output<string>;
}

/** A cluster that can't be read has not lost its endpoints, so those in state stay. */
async function endpointUrls(stack: Stack, stored: readonly StateResource[]): Promise<EndpointUrl[]> {
  if (!endpointsOf(stack.topology).some(({ exposed }) => exposed)) return [];
  const { accessList } = await import("../../adapters/kube/access");
  const outputs = stored.find(({ type }) => type === "pulumi:pulumi:Stack")?.outputs as { endpoints?: unknown };
  const earlier = Array.isArray(outputs?.endpoints) ? (outputs.endpoints as EndpointUrl[]) : [];
  const endpoints = await accessList(stack).catch(() => earlier);
  return endpoints.filter(({ url }) => url).map(({ id, url }) => ({ id, url }));
}

/** Read once every phase is ready, and unknown in the preview of a run that would change one. */
export function stackOutputs(
  stack: Stack,
  stored: readonly StateResource[],
  phases: readonly DeclaredPhase[],
  kubeconfig: pulumi.Output<string>,
): StackOutputs {
  const ready = pulumi.all(phases.map(({ readyMarker }) => readyMarker.stdout));
  const record = pulumi.unsecret(ready).apply(() => readRecord(stack));
  return {
    fingerprint: record.apply((found) => found?.fingerprint),
    nodes: record.apply((found) =>
      stack.topology.nodes.map(({ name }) => ({ name, address: found?.hosts[name]?.address })),
    ),
    endpoints: record.apply(() => endpointUrls(stack, stored)),
    kubeconfig,
  };
}
