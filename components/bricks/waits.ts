import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { ApiError } from "../../adapters/kube/connection";
import { isAppliedByTask } from "../../model/engine/crds";
import { messageOf, NestorError, TimedOut } from "../../model/common/errors";
import { describeRef, refOf, type KubeObject } from "../../model/phase/kube-object";
import { fieldAt, isCrd } from "../../model/upstream/objects";
import { defineTask, shaped } from "../runner/task";
import { poll } from "../../adapters/system/wait";
import type { Check } from "../../model/phase/checks";
import type { Step } from "../../model/phase";

const PATIENCE_SECONDS = 180;

/** The kind is not served yet, or the webhook gave no verdict, which the API server reports as its own error. */
function isNotReady(error: unknown): boolean {
  return error instanceof TimedOut || (error instanceof ApiError && [404, 500, 503, 504].includes(error.status));
}

const schema = z.object({ object: shaped<KubeObject>({ kind: z.string() }) });

/** Offers an object in a dry run until its webhooks answer. */
export const offerObject = defineTask("await-admission", schema, async ({ stack, input: { object }, progress }) => {
  const client = (await clusterOf(stack)).within(() => 45);
  const offer = (): Promise<unknown> =>
    client.apply(object, { dryRun: true }).then(
      () => undefined,
      (error: unknown) => {
        if (isNotReady(error)) progress(`waiting for the webhook of ${object.kind}`);
        return error;
      },
    );
  const cause = await poll({ seconds: PATIENCE_SECONDS, pauseMs: 2000 }, offer, (error) => !isNotReady(error));
  if (cause) throw new NestorError(`The cluster does not admit ${describeRef(refOf(object))}: ${messageOf(cause)}`);
});

export function hasStatus(object: KubeObject, field: string, equals: string): Check {
  return { kind: "field", object: refOf(object), path: ["status", field], equals };
}

export function hasCondition(object: KubeObject, type: string): Check {
  return { kind: "condition", object: refOf(object), type };
}

const HAVE_HEALTH = /^(pod|persistentvolumeclaim|job\.batch|(deployment|statefulset|daemonset|replicaset)\.apps)$/;
const BUILT_IN = /^([a-z]+\/)?v\d\w*$|^(rbac\.authorization|flowcontrol\.apiserver|[a-z]+)\.k8s\.io\//;

/** What says that someone else's object works. An autoscaler `among` the objects may leave it with no pod. */
export function isHealthy(object: KubeObject, among: readonly KubeObject[] = []): Check {
  const ref = refOf(object);
  // The task that applies it has waited until it was established, and its status can only be read with its schema.
  if (isAppliedByTask(object)) return { kind: "exists", object: ref };
  if (isCrd(object)) return hasCondition(object, "Established");
  if (object.kind === "APIService") return hasCondition(object, "Available");
  if (!HAVE_HEALTH.test(ref.resource) && BUILT_IN.test(object.apiVersion)) return { kind: "exists", object: ref };
  const isScaled = among.some((other) => fieldAt(other, "spec", "scaleTargetRef", "name") === ref.name);
  return {
    kind: "healthy",
    object: ref,
    ...(Number(fieldAt(object, "spec", "replicas")) > 0 && !isScaled && { needsPods: true }),
    ...(fieldAt(object, "spec", "ttlSecondsAfterFinished") != null && { expires: true }),
  };
}

export function waitFor(name: string, checks: readonly Check[], timeoutSeconds: number = 300): Step {
  return { kind: "wait", name, checks, timeoutSeconds };
}

/** A webhook can refuse calls for a while after its pods are ready, so an object of its kind is tried first. */
export function awaitAdmission(name: string, object: KubeObject): Step {
  return { kind: "tasks", tasks: [{ name, ...offerObject.call({ object }) }] };
}
