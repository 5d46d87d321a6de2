// The passwords of a stack that can be rotated, and what holds each.
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { plansOf } from "../../components/catalogue";
import { endpointsOf } from "../../model/contract";
import { hasProxyLogin, loginSecretOf } from "../../model/contract/proxy";
import { configsReadBy } from "../../model/engine/restarts";
import { describeRef, PHASE_LABEL, refOf } from "../../model/phase/kube-object";
import { holdsSecret, passwordsOf } from "../../model/phase/passwords";
import type { PhaseOutcome } from "./changes";

export interface UsedPassword {
  readonly name: string;
  readonly opens: string;
  /** Those of its server and of its clients. */
  readonly phases: readonly string[];
}

export function usedPasswords({ topology }: Stack): UsedPassword[] {
  const plans = [...plansOf(topology)];
  const logins = endpointsOf(topology).filter((endpoint) => endpoint.declared && hasProxyLogin(endpoint));
  const ofPhases = [...passwordsOf(topology)]
    .map(([name, { opens }]) => ({
      name,
      opens,
      phases: plans.flatMap(([phase, plan]) => (holdsSecret(plan, name) ? phase : [])),
    }))
    .filter(({ phases }) => phases.length > 0);
  return [...ofPhases, ...logins.map((it) => ({ name: loginSecretOf(it), opens: it.title, phases: [it.phase] }))];
}

/** The workloads that read a Secret which the run changed, and that no phase declares. Nothing restarts those. */
export async function otherReaders(stack: Stack, outcomes: readonly PhaseOutcome[]): Promise<string[]> {
  const secrets = outcomes.flatMap(({ diff }) =>
    diff.filter(({ kind, action }) => kind === "Secret" && action !== "keep"),
  );
  const workloads = await (
    await clusterOf(stack)
  ).list("deployment.apps,statefulset.apps,daemonset.apps", {
    selector: `!${PHASE_LABEL}`,
  });
  return workloads
    .filter((workload) =>
      configsReadBy(workload).some((use) =>
        secrets.some(
          ({ kind, namespace, name }) =>
            kind === use.kind && name === use.name && namespace === workload.metadata.namespace,
        ),
      ),
    )
    .map((workload) => describeRef(refOf(workload)));
}
