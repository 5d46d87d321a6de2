import { messageOf, TimedOut } from "../../common/errors";
import type { Verdict } from "../../phase/checks";
import type { LiveMetadata } from "../../phase/live-objects";

interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly observedGeneration?: number;
  readonly lastTransitionTime?: string;
}

/** An object as the API server returns it. Any part of its spec or status may be missing. */
export interface Live<Spec = unknown, Status = unknown> {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: LiveMetadata;
  readonly spec?: Partial<Spec>;
  readonly status?: Partial<Status> & { readonly conditions?: readonly Condition[] };
}

/** A verdict that does not know yet which check it answers. */
export type Finding = Omit<Verdict, "id">;

export const ok = (detail: string): Finding => ({ status: "ok", detail });
export const fail = (detail: string): Finding => ({ status: "fail", detail });
export const skip = (detail: string): Finding => ({ status: "skip", detail });
export const timedOut = (detail: string): Finding => ({ ...skip(detail), timedOut: true });

/** For `catch`: a check that could not run. */
export function skipped(error: unknown): Finding {
  return (error instanceof TimedOut ? timedOut : skip)(messageOf(error));
}

/** A failure outweighs a doubt, and a doubt outweighs any number of successes. */
export function combine(findings: readonly Finding[], whenAllHold: string): Finding {
  const faults = findings.filter(({ status }) => status !== "ok");
  if (findings.length === 0) return skip("there is nothing to check");
  if (faults.length === 0) return ok(whenAllHold);
  const detail = faults.map((fault) => fault.detail).join("; ");
  if (faults.some(({ status }) => status === "fail")) return fail(detail);
  return faults.some((fault) => fault.timedOut) ? timedOut(detail) : skip(detail);
}

export function conditionOf(object: Live, type: string): Condition | undefined {
  return object.status?.conditions?.find((condition) => condition.type === type);
}

export function holds(object: Live, type: string): boolean {
  return conditionOf(object, type)?.status === "True";
}
