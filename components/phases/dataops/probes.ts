import { NestorError } from "../../../model/common/errors";

/** A script that runs once in a pod, and writes a JSON report to the file that REPORT_FILE names. */
export interface Probe {
  readonly namespace: string;
  readonly name: string;
  /** A pod's spec, with one container. */
  readonly pod: { readonly containers: readonly { readonly env?: readonly object[] }[] };
}

export interface LineageReport {
  readonly id?: string;
  readonly state?: string;
  readonly error?: string;
}

export interface EgressReport {
  readonly open?: boolean;
  readonly error?: string;
}

/** The same connection, from a namespace that has the policy and from one that has only the default denial. */
export type EgressProbe =
  { readonly target: string; readonly allowed: Probe; readonly denied: Probe } | { readonly skip: string };

/** Other runs show nothing: Marquez keeps those of earlier mounts. */
export function requireLineage(runId: string, { id, state, error }: LineageReport): string {
  if (id === runId && state === "COMPLETED") return `Marquez shows run ${runId} as completed`;
  const seen = error ?? (id === runId ? `its state is ${state}` : `Marquez answered with run ${id}`);
  throw new NestorError(
    `Marquez does not show run ${runId} as completed: ${seen}. ` +
      "Read its log with `nestor kubectl logs -n marquez deployment/marquez`.",
  );
}

export function requireEgress(target: string, allowed: EgressReport, denied: EgressReport): string {
  if (denied.open) {
    throw new NestorError(
      `${target} is open to a namespace that has no policy for it, so network policies are not enforced. Check the CNI.`,
    );
  }
  if (allowed.open && denied.open === false) return `${target} is open with its policy and shut without`;
  throw new NestorError(
    `Egress to ${target} is not verified: ${allowed.error ?? denied.error ?? "it is shut even with its policy"}. ` +
      "On a site that can't reach it, set `network.egress_probe` to another host, or to `none`.",
  );
}
