import { z } from "zod";
import { runPlaybook } from "../../../adapters/ansible/run";
import { clusterOf } from "../../../adapters/kube/credentials";
import type { Stack } from "../../../adapters/stack";
import { NestorError } from "../../../model/common/errors";
import { REGISTRY } from "../../../model/phase/recipes";
import { describeRef } from "../../../model/phase/kube-object";
import { defineTask } from "../../runner/task";

/** Nodes do not use the cluster's DNS, so they are told the registry's address. Without one, they forget it. */
async function pointNodesAtRegistry(stack: Stack, log: (text: string) => void, address?: string): Promise<void> {
  const vars = { registry_host: REGISTRY.host, registry_hosts_file: REGISTRY.hostsFile, registry_address: address };
  await runPlaybook(stack, "registry", { vars, limit: stack.topology.nodes.map(({ name }) => name), log });
}

const SERVICE = { resource: "service", namespace: REGISTRY.namespace, name: REGISTRY.service };

export const routeNodes = defineTask("route-to-registry", z.void(), async ({ stack, log }) => {
  const service = await (await clusterOf(stack)).get<{ spec: { clusterIP: string } }>(SERVICE);
  if (!service) throw new NestorError(`${describeRef(SERVICE)} does not exist. \`nestor up\` creates it again.`);
  await pointNodesAtRegistry(stack, log, service.spec.clusterIP);
});

export const forgetRoute = defineTask("forget-registry", z.void(), ({ stack, log }) =>
  pointNodesAtRegistry(stack, log),
);
