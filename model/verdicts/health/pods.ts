import { conditionOf, holds } from "./live";
import type { ContainerStatus, LiveEvent, LivePod } from "../../phase/live-objects";

export function isTroubled(pod: LivePod): boolean {
  return pod.status?.phase !== "Succeeded" && !holds(pod, "Ready");
}

/** The first container that holds the pod back. */
export function blockingContainer({ status }: LivePod): ContainerStatus | undefined {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])].find(
    ({ ready, state }) => !ready && state?.terminated?.exitCode !== 0,
  );
}

export function describePod(pod: LivePod): string {
  const container = blockingContainer(pod);
  const state = container?.state?.waiting ?? container?.state?.terminated;
  const causes = container
    ? [container.name, state?.reason ?? "not ready", state?.message]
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
