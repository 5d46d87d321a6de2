import { z } from "zod";
import { runPlaybook } from "../../../adapters/ansible/run";
import { clusterOf } from "../../../adapters/kube/credentials";
import type { Stack } from "../../../adapters/stack";
import { NestorError, Refusal } from "../../../model/common/errors";
import { REGISTRY } from "../../../model/phase/recipes";
import { describeRef, refOf, type KubeObject } from "../../../model/phase/kube-object";
import { fixedServiceAddress } from "../../../model/topology/addresses";
import { fieldAt } from "../../../model/upstream/objects";
import { defineTask, type PlanContext, type TaskDefinition } from "../../runner/task";

/** Nodes do not use the cluster's DNS, so they are told the registry's address. Without one, they forget it. */
async function pointNodesAtRegistry(stack: Stack, log: (text: string) => void, address?: string): Promise<void> {
  const vars = {
    registry_host: REGISTRY.host,
    registry_hosts_files: [REGISTRY.hostsFile, REGISTRY.aliasFile],
    registry_address: address,
  };
  await runPlaybook(stack, "registry", { vars, limit: stack.topology.nodes.map(({ name }) => name), log });
}

const SERVICE = { resource: "service", namespace: REGISTRY.namespace, name: REGISTRY.service };

/** The writer's address is fixed, and by the time that its Service was refused the registry would be read-only. */
async function reviewClosing({ stack }: PlanContext<void>): Promise<string[]> {
  const address = fixedServiceAddress(stack.topology.network.serviceCidr, "registry-push");
  const services = await (await clusterOf(stack)).list("service");
  const named = (name: string): KubeObject | undefined =>
    services.find(({ metadata }) => metadata.namespace === REGISTRY.namespace && metadata.name === name);
  const holder = services.find((service) => fieldAt(service, "spec", "clusterIP") === address);
  if (holder && holder !== named(REGISTRY.pushService)) {
    throw new Refusal(
      `the ${describeRef(refOf(holder))} has ${address}, at which builders push to the registry. Create that Service ` +
        "again with another clusterIP, or with none.",
    );
  }
  if (holder || !named(REGISTRY.service)) return [];
  return [
    `${REGISTRY.host} refuses pushes from now on, a node's too. BuildKit, the runner and port forwards still push, ` +
      "and `applications.image_builders` lets in others",
  ];
}

export const routeNodes: TaskDefinition<void> = {
  ...defineTask("route-to-registry", z.void(), async ({ stack, log }) => {
    const service = await (await clusterOf(stack)).get<{ spec: { clusterIP: string } }>(SERVICE);
    if (!service) throw new NestorError(`${describeRef(SERVICE)} does not exist. \`nestor up\` creates it again.`);
    await pointNodesAtRegistry(stack, log, service.spec.clusterIP);
  }),
  foresee: reviewClosing,
};

export const forgetRoute = defineTask("forget-registry", z.void(), ({ stack, log }) =>
  pointNodesAtRegistry(stack, log),
);
