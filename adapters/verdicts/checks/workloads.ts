// Reads an object whose health is asked for and, if it is not healthy, what holds it back.
import { selectorOf } from "../../../model/cluster/removal";
import type { Check } from "../../../model/phase/checks";
import { describeRef } from "../../../model/phase/kube-object";
import type { LiveEvent, LivePod } from "../../../model/phase/live-objects";
import { ok, type Finding } from "../../../model/verdicts/health/live";
import {
  classifyHealth,
  classifyObject,
  classifyRollout,
  needsDefinition,
  withoutLostNodes,
  type Definition,
  type Workload,
} from "../../../model/verdicts/health/objects";
import { mayBeBuilding, obstacleOf, type Obstacle } from "../../../model/verdicts/health/obstacles";
import { describeEvents } from "../../../model/verdicts/health/pods";
import type { KubeClient } from "../../kube/client";

export type Explained = Finding & { readonly obstacle?: Obstacle };

/** A client serves one look. CRDs are large, and many objects share one. */
const definitions = new WeakMap<KubeClient, Record<string, Promise<Definition | undefined>>>();

function definitionOf(client: KubeClient, resource: string): Promise<Definition | undefined> {
  const known = definitions.get(client) ?? {};
  definitions.set(client, known);
  return (known[resource] ??= client.definitionOf<Definition>(resource));
}

async function readObstacle(client: KubeClient, workload: Workload): Promise<Obstacle | undefined> {
  const { namespace } = workload.metadata;
  const selector = /^(apps|batch)\//.test(workload.apiVersion) ? selectorOf(workload) : undefined;
  const [pods, replicaSets] = await Promise.all([
    selector ? client.list<LivePod>("pod", { namespace, selector }) : [],
    workload.kind === "Deployment" ? client.list("replicaset.apps", { namespace, selector, metadataOnly: true }) : [],
  ]);
  const obstacle = obstacleOf(workload, pods, replicaSets);
  if (!obstacle?.pod) return obstacle;
  const { kind, outlook, pod, cause } = obstacle;
  if (kind === "image" && outlook === "repeats" && mayBeBuilding(pod, await client.list<Workload>("job.batch")))
    return { ...obstacle, outlook: "may-pass" };
  if (kind !== "starting" || pod.status?.phase !== "Pending") return obstacle;
  // Only events tell of a volume that can't be mounted.
  const fieldSelector = `involvedObject.uid=${pod.metadata.uid},reason=FailedMount`;
  const [event] = describeEvents(await client.list<LiveEvent>("event", { namespace, fieldSelector }), 1);
  const isCreating = cause.includes("ContainerCreating") || cause.includes("PodInitializing");
  return event && isCreating ? { ...obstacle, kind: "config", cause: `${cause}; ${event}` } : obstacle;
}

export async function observeWorkload(
  client: KubeClient,
  check: Extract<Check, { kind: "rollout" | "healthy" }>,
): Promise<Explained> {
  const object = await client.get<Workload>(check.object);
  let classify = (found: Workload): Finding => classifyRollout(found);
  if (check.kind === "rollout" && check.onReadyNodes && object && classify(object).status !== "ok") {
    const nodes = await client.list("node");
    classify = (found) => classifyRollout(withoutLostNodes(found, nodes));
  }
  if (check.kind === "healthy") {
    if (!object && check.expires) return ok(`${describeRef(check.object)} has finished and expired`);
    const isAsked = object && needsDefinition(object);
    const definition = isAsked ? await definitionOf(client, check.object.resource) : undefined;
    classify = (found) => classifyHealth(found, { needsPods: check.needsPods, definition, now: Date.now() });
  }
  const finding = classifyObject(check.object, object, classify);
  if (!object || finding.status === "ok") return finding;
  // The verdict stands, even if its cause can't be read.
  const obstacle = await readObstacle(client, object).catch(() => undefined);
  return { ...finding, detail: [finding.detail, obstacle?.cause].filter(Boolean).join(": "), obstacle };
}
