import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { growClaims } from "../../adapters/kube/grow-claims";
import { readTakeOver } from "../../adapters/stack/take-over";
import { keepsSize } from "../../model/cluster/take-over";
import type { Step } from "../../model/phase";
import { has } from "../../model/phase/parts";
import { sizeOf, type Sizing } from "../../model/phase/sizes";
import type { Topology } from "../../model/topology/types";
import { defineTask } from "../runner/task";
import { resources } from "./workload";

export function resourcesOf(topology: Topology, sizing: Sizing): ReturnType<typeof resources> {
  const { cpu, memory, memoryLimit } = sizeOf(topology, sizing);
  return resources(cpu, memory, memoryLimit);
}

const schema = z.object({ claims: z.string(), storage: z.string() });

export const growVolumes = defineTask("grow-claims", schema, async ({ stack, input, log }) => {
  if (keepsSize(readTakeOver(stack), input.claims, input.storage)) return;
  await growClaims(await clusterOf(stack), input.claims, input.storage, log);
});

/** Brings the claims of these services to the sizes that the topology sets, or that prod has. It comes after the steps that make them. */
export function growth(topology: Topology, ...sizings: readonly Sizing[]): Step[] {
  const tasks = sizings.flatMap((sizing) => {
    const claims = sizing.claims?.(topology);
    const isChosen = topology.sizes[sizing.service]?.storageBytes || (topology.kind === "prod" && sizing.prod?.storage);
    if (!claims || !isChosen || !has(topology, sizing.part)) return [];
    return {
      name: `grow-${sizing.service}`,
      ...growVolumes.call({ claims, storage: sizeOf(topology, sizing).storage }),
    };
  });
  return tasks.length > 0 ? [{ kind: "tasks", tasks }] : [];
}
