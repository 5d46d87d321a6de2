import { randomUUID } from "node:crypto";
import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { defineTask, shaped } from "../../runner/task";
import { runProbe } from "./probe-job";
import { requireEgress, requireLineage, type EgressReport, type LineageReport, type Probe } from "./proofs";

const probe = shaped<Probe>({ namespace: z.string(), name: z.string(), pod: z.looseObject({}) });
const egress = z.union([
  z.object({ skip: z.string() }),
  z.object({ target: z.string(), allowed: probe, denied: probe }),
]);

export const proveLineage = defineTask("prove-lineage", probe, async ({ stack, input, log }) => {
  const runId = randomUUID();
  const report = await runProbe<LineageReport>(await clusterOf(stack), input, { RUN_ID: runId });
  log(`${requireLineage(runId, report)}\n`);
});

export const proveEgress = defineTask("prove-egress", egress, async ({ stack, input, log }) => {
  if ("skip" in input) return { skip: `egress is not proved, since ${input.skip}` };
  const kubectl = await clusterOf(stack);
  const [allowed, denied] = await Promise.all([
    runProbe<EgressReport>(kubectl, input.allowed),
    runProbe<EgressReport>(kubectl, input.denied),
  ]);
  const verdict = requireEgress(input.target, allowed, denied);
  log(`${verdict}\n`);
  return verdict;
});
