import type { Check } from "../../../model/phase/checks";
import { messageOf } from "../../../model/common/errors";
import { namespaceBehind } from "../../../model/verdicts/health/check-names";
import { blockingContainer, describePod, describeWarnings, isTroubled } from "../../../model/verdicts/health/pods";
import type { Observer } from "./observer";
import type { LiveEvent, LivePod } from "../../../model/phase/live-objects";

const SHOWN = { pods: 8, events: 6, logs: 2, logLines: 12 };

async function logTail(observer: Observer, pod: LivePod): Promise<string[]> {
  const container = blockingContainer(pod);
  if (!container) return [];
  const { name, namespace = "" } = pod.metadata;
  const { kubectl } = await observer.cluster();
  const args = ["logs", "-n", namespace, name, "-c", container.name, `--tail=${SHOWN.logLines}`];
  const { stdout } = await kubectl.attempt(args, { timeoutSeconds: observer.secondsLeft() });
  const lines = stdout.split("\n").filter(Boolean);
  return lines.length > 0 ? [`log of ${name}:`, ...lines.map((line) => `  ${line.slice(0, 300)}`)] : [];
}

async function diagnoseNamespace(observer: Observer, namespace: string): Promise<string[]> {
  const objects = await (await observer.cluster()).list(["pod", "event"], { namespace });
  const troubled = (objects.filter(({ kind }) => kind === "Pod") as LivePod[]).filter(isTroubled);
  const events = objects.filter(({ kind }) => kind === "Event") as LiveEvent[];
  const logs = await Promise.all(troubled.slice(0, SHOWN.logs).map((pod) => logTail(observer, pod)));
  return [...troubled.slice(0, SHOWN.pods).map(describePod), ...describeWarnings(events, SHOWN.events), ...logs.flat()];
}

/** Lines that may explain why checks fail: pods that are not ready, warnings, and the end of their logs. */
export async function diagnose(observer: Observer, failing: readonly Check[]): Promise<string[]> {
  const namespaces = new Set(failing.flatMap((check) => namespaceBehind(check) ?? []));
  const reports = [...namespaces].map((namespace) =>
    diagnoseNamespace(observer, namespace).catch((error) => [`${namespace} could not be read: ${messageOf(error)}`]),
  );
  return (await Promise.all(reports)).flat();
}
