import type { Check } from "../../../model/phase/checks";
import { messageOf } from "../../../model/common/errors";
import type { ObjectRef } from "../../../model/phase/kube-object";
import { operatorOf } from "../../../model/phase/perimeter";
import { namespaceBehind, objectBehind } from "../../../model/verdicts/health/check-names";
import { describeConditions } from "../../../model/verdicts/health/objects";
import { blockingContainer, describeEvents, describePod, isTroubled } from "../../../model/verdicts/health/pods";
import type { Live } from "../../../model/verdicts/health/live";
import type { Observer } from "./observer";
import type { LiveEvent, LivePod } from "../../../model/phase/live-objects";

const SHOWN = { pods: 8, events: 6, logs: 2, logLines: 12, objects: 3 };

/** `target` is as `kubectl logs` takes it. */
async function logTail(observer: Observer, namespace: string, ...target: string[]): Promise<string[]> {
  const kubectl = await observer.cluster();
  const args = ["logs", "-n", namespace, ...target, `--tail=${SHOWN.logLines}`];
  const { stdout } = await kubectl.attempt(args, { timeoutSeconds: observer.secondsLeft() });
  const lines = stdout.split("\n").filter(Boolean);
  return lines.length > 0 ? [`log of ${target[0]}:`, ...lines.map((line) => `  ${line.slice(0, 300)}`)] : [];
}

/** The end of the log of the container that holds it back. */
export async function podLog(observer: Observer, pod: LivePod): Promise<string[]> {
  const { namespace = "default", name } = pod.metadata;
  const container = blockingContainer(pod);
  return container ? logTail(observer, namespace, name, "-c", container.name) : [];
}

async function diagnoseNamespace(observer: Observer, namespace: string): Promise<string[]> {
  const objects = await (await observer.cluster()).list<Live>(["pod", "event"], { namespace });
  const troubled = (objects.filter(({ kind }) => kind === "Pod") as LivePod[]).filter(isTroubled);
  const events = objects.filter(({ kind }) => kind === "Event") as LiveEvent[];
  const warnings = events.filter(({ type }) => type === "Warning");
  const logs = troubled.slice(0, SHOWN.logs).map((pod) => podLog(observer, pod));
  const pods = troubled.slice(0, SHOWN.pods).map(describePod);
  return [...pods, ...describeEvents(warnings, SHOWN.events), ...(await Promise.all(logs)).flat()];
}

async function diagnoseObject(observer: Observer, ref: ObjectRef): Promise<string[]> {
  const client = await observer.cluster();
  // The events of a cluster-wide object are kept there.
  const scope = { namespace: ref.namespace ?? "default" };
  const [object, events] = await Promise.all([client.get(ref), client.list<LiveEvent>(["event"], scope)]);
  const own = events.filter(({ involvedObject }) => object && involvedObject.uid === object.metadata.uid);
  return [...(object ? describeConditions(object) : []), ...describeEvents(own, SHOWN.events)];
}

/**
 * Lines that may explain why checks fail: pods that are not ready, warnings, and the end of their logs. For an
 * operator's object, also its conditions, its events and the end of that operator's log.
 */
export async function diagnose(observer: Observer, failing: readonly Check[]): Promise<string[]> {
  const distinct = <T>(items: readonly T[]): T[] => [
    ...new Map(items.map((one) => [JSON.stringify(one), one])).values(),
  ];
  const objects = distinct(failing.flatMap((check) => objectBehind(check) ?? [])).filter(({ resource }) =>
    operatorOf(resource),
  );
  const operators = distinct(objects.flatMap(({ resource }) => operatorOf(resource) ?? []));
  const reports = [
    ...objects.slice(0, SHOWN.objects).map((ref) => diagnoseObject(observer, ref)),
    ...distinct(failing.flatMap((check) => namespaceBehind(check) ?? [])).map((one) =>
      diagnoseNamespace(observer, one),
    ),
    ...operators.map(({ namespace, name }) => logTail(observer, namespace, `deployment/${name}`)),
  ];
  const read = reports.map((report) => report.catch((error) => [`more could not be read: ${messageOf(error)}`]));
  return distinct((await Promise.all(read)).flat());
}
