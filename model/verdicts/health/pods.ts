import { conditionOf, holds } from "./live";
import type { ContainerStatus, LiveEvent, LivePod } from "../../phase/live-objects";

export const SIGKILLED = 137;
export const OUT_OF_MEMORY = "it was killed for lack of memory";

export function isTroubled(pod: LivePod): boolean {
  return pod.status?.phase !== "Succeeded" && !holds(pod, "Ready");
}

/** The first container that holds the pod back. */
export function blockingContainer({ status }: LivePod): ContainerStatus | undefined {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].find(
    ({ ready, state }) => !ready && state?.terminated?.exitCode !== 0,
  );
}

export function describeEnd({ exitCode, reason }: { readonly exitCode: number; readonly reason?: string }): string {
  if (reason === "OOMKilled") return OUT_OF_MEMORY;
  if (reason === "Unknown") return "it went down with its node";
  return exitCode === SIGKILLED ? "it was killed" : `it exited with code ${exitCode}`;
}

export function describePod(pod: LivePod): string {
  const container = blockingContainer(pod);
  const state = container?.state?.waiting ?? container?.state?.terminated;
  const ended = container?.state?.terminated ?? container?.lastState?.terminated;
  // The message of a back-off only repeats the pod's name.
  const message = state?.reason === "CrashLoopBackOff" ? ended?.message : state?.message;
  const causes = container
    ? [container.name, state?.reason ?? "not ready", ended && describeEnd(ended), message]
    : [conditionOf(pod, "PodScheduled")?.message];
  const restarts = container?.restartCount ? ` (${container.restartCount} restarts)` : "";
  const head = `pod ${pod.metadata.namespace}/${pod.metadata.name} is ${pod.status?.phase ?? "Pending"}`;
  return [head, ...causes].filter(Boolean).join(": ") + restarts;
}

/** The latest distinct ones, oldest first. */
export function describeEvents(events: readonly LiveEvent[], count: number): string[] {
  const timeOf = (event: LiveEvent): string => event.lastTimestamp ?? event.eventTime ?? "";
  const lines = [...events]
    .sort((a, b) => timeOf(a).localeCompare(timeOf(b)))
    .map(({ involvedObject: { kind, name }, reason, message }) => `event on ${kind} ${name}: ${reason}: ${message}`);
  return [...new Set(lines)].slice(-count);
}
