import { randomUUID } from "node:crypto";
import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { eventually } from "../../../adapters/system/wait";
import { NestorError } from "../../../model/common/errors";
import { fieldAt } from "../../../model/upstream/objects";
import { CLUSTER } from "../../bricks/database";
import { defineTask, shaped } from "../../runner/task";
import { runProbe } from "./probe-job";
import { requireEgress, requireLineage, type EgressReport, type LineageReport, type Probe } from "./probes";

const probe = shaped<Probe>({ namespace: z.string(), name: z.string(), pod: z.looseObject({}) });
const egress = z.union([
  z.object({ skip: z.string() }),
  z.object({ target: z.string(), allowed: probe, denied: probe }),
]);

export const checkLineage = defineTask("prove-lineage", probe, async ({ stack, input, log }) => {
  const runId = randomUUID();
  const report = await runProbe<LineageReport>(await clusterOf(stack), input, { RUN_ID: runId });
  log(`${requireLineage(runId, report)}\n`);
});

export const checkEgress = defineTask("prove-egress", egress, async ({ stack, input, log }) => {
  if ("skip" in input) return { skip: `egress is not verified, since ${input.skip}` };
  const kubectl = await clusterOf(stack);
  const [allowed, denied] = await Promise.all([
    runProbe<EgressReport>(kubectl, input.allowed),
    runProbe<EgressReport>(kubectl, input.denied),
  ]);
  const verdict = requireEgress(input.target, allowed, denied);
  log(`${verdict}\n`);
  return verdict;
});

const login = z.object({ role: z.string(), password: z.string() });

/** CloudNativePG sets the password by itself, and then records which version of the Secret it has applied. */
export const awaitPassword = defineTask("await-postgres-password", login, async ({ stack, input: { role } }) => {
  const client = await clusterOf(stack);
  await eventually(`PostgreSQL to take the password of ${role}`, 300, async () => {
    const secret = await client.get({ resource: "secret", namespace: CLUSTER.namespace, name: `pg-role-${role}` });
    const roles = fieldAt(
      await client.get({ resource: "cluster.postgresql.cnpg.io", ...CLUSTER }),
      "status",
      "managedRolesStatus",
    );
    const applied = fieldAt(roles, "passwordStatus", role, "resourceVersion");
    if (applied !== undefined && applied === fieldAt(secret, "metadata", "resourceVersion")) return;
    throw new NestorError(String(fieldAt(roles, "cannotReconcile", role) ?? "its operator has not applied the Secret"));
  });
});
