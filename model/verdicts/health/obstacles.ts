// What holds a rollout back, and whether waiting can help.
import { POD_SECURITY_REMEDY } from "../../cluster/pod-security";
import type { ContainerStatus, LivePod } from "../../phase/live-objects";
import { refOf, type ObjectRef } from "../../phase/kube-object";
import { isInRegistry } from "../../phase/recipes";
import { imagesIn } from "../../phase/plan-contents";
import { conditionOf, holds, type Live } from "./live";
import type { Workload } from "./objects";
import { blockingContainer, describePod, isTroubled, SIGKILLED } from "./pods";

export interface Obstacle {
  readonly kind:
    | "image"
    | "config"
    | "crash"
    | "killed"
    | "unschedulable"
    | "starting"
    | "old-revision"
    | "refused"
    | "stalled"
    | "failed";
  readonly cause: string;
  /**
   * `never`: nothing tries again. `repeats`: each new attempt will fail alike. `may-pass`: time may fix it.
   * `unknown`: it is between two attempts, and does not say why the last one failed.
   */
  readonly outlook: "never" | "repeats" | "may-pass" | "unknown";
  /** When the attempts began. */
  readonly since?: string;
  readonly pod?: LivePod;
  readonly container?: ContainerStatus;
  /** The Job or Pod that has failed. */
  readonly failed?: ObjectRef;
}

/** The registry answered, and has no such image. One that is down or starting says something else. */
const NO_SUCH_IMAGE = /: not found|code = NotFound|manifest unknown|no match for platform/;
const DENIED = /pull access denied|no basic auth credentials|401 Unauthorized|403 Forbidden/;
const CANNOT_START = /executable file not found|exec format error|container has runAsNonRoot and image/;
const REPLACE_THEIR_PODS = ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"];

function pullOutlook({ spec }: LivePod, reason: string, message: string): Obstacle["outlook"] {
  if (["InvalidImageName", "ErrImageNeverPull"].includes(reason) || NO_SUCH_IMAGE.test(message)) return "repeats";
  // An operator may have yet to write the Secret.
  if (DENIED.test(message)) return spec.imagePullSecrets?.length ? "may-pass" : "repeats";
  return /^Back-off pulling image "[^"]*"$/.test(message) ? "unknown" : "may-pass";
}

function containerTrouble(pod: LivePod, { state, lastState }: ContainerStatus): Pick<Obstacle, "kind" | "outlook"> {
  const { reason = "", message = "" } = state?.waiting ?? {};
  const ended = state?.terminated ?? lastState?.terminated;
  if (/Image/.test(reason)) return { kind: "image", outlook: pullOutlook(pod, reason, message) };
  const outlook = CANNOT_START.test(`${message} ${ended?.message}`) ? "repeats" : "may-pass";
  if (/^CreateContainer/.test(reason)) return { kind: "config", outlook };
  // A program that crashes may only be waiting for its database. `Unknown` is how a reboot ends a container.
  if (ended && ended.reason !== "Unknown") return { kind: ended.exitCode === SIGKILLED ? "killed" : "crash", outlook };
  return { kind: "starting", outlook };
}

export function obstacleOfPod(pod: LivePod): Obstacle {
  const known = { pod, cause: describePod(pod), since: pod.metadata.creationTimestamp };
  const container = blockingContainer(pod);
  if (container) return { ...known, container, ...containerTrouble(pod, container) };
  const isRefused = conditionOf(pod, "PodScheduled")?.status === "False";
  return { ...known, kind: isRefused ? "unschedulable" : "starting", outlook: "may-pass" };
}

function isOwnedBy({ metadata }: Live, owner: Live | undefined): boolean {
  return metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid) ?? false;
}

const revisionOf = ({ metadata }: Live): string | undefined => metadata.labels?.["controller-revision-hash"];

/** Those of its latest template. What is wrong with the others is being fixed. */
function latestPods(workload: Workload, pods: readonly LivePod[], replicaSets: readonly Live[]): LivePod[] {
  const { kind, metadata, status } = workload;
  const number = (object: Live): string | undefined =>
    object.metadata.annotations?.["deployment.kubernetes.io/revision"];
  const owner =
    kind === "Deployment"
      ? replicaSets.find((set) => isOwnedBy(set, workload) && number(set) === number(workload))
      : workload;
  const generation = metadata.annotations?.["deprecated.daemonset.template.generation"];
  return pods
    .filter((pod) => isOwnedBy(pod, owner))
    .filter((pod) => kind !== "StatefulSet" || revisionOf(pod) === status?.updateRevision)
    .filter((pod) => kind !== "DaemonSet" || pod.metadata.labels?.["pod-template-generation"] === generation);
}

/** A StatefulSet waits for a pod to be ready before it replaces it, so a fix never reaches a pod that is broken. */
function stuckPod(workload: Workload, troubled: readonly LivePod[]): Obstacle | undefined {
  const { kind, spec, status } = workload;
  if (kind !== "StatefulSet" || spec?.updateStrategy?.type === "OnDelete" || !status?.updateRevision) return undefined;
  const first = (spec?.ordinals?.start ?? 0) + (spec?.updateStrategy?.rollingUpdate?.partition ?? 0);
  const own = troubled.filter((pod) => isOwnedBy(pod, workload));
  // The new revision may be the bad one, and must not spread.
  if (own.some((pod) => revisionOf(pod) === status.updateRevision)) return undefined;
  const pod = own.findLast(({ metadata }) => Number(metadata.name.split("-").at(-1)) >= first);
  if (!pod) return undefined;
  const { cause, kind: trouble } = obstacleOfPod(pod);
  const mayBeStarting = trouble === "starting" && revisionOf(pod) === status.currentRevision;
  return {
    kind: "old-revision",
    cause: `${cause}. It is stuck on an old revision, so \`up\` replaces it`,
    outlook: mayBeStarting ? "may-pass" : "repeats",
    pod,
  };
}

function obstacleInConditions(object: Live): Obstacle | undefined {
  const found = ["ReplicaFailure", "Stalled"].find((type) => holds(object, type));
  const { message = "", lastTransitionTime: since } = (found && conditionOf(object, found)) || {};
  if (found === "Stalled") return { kind: "stalled", cause: "", outlook: "repeats", since };
  const outlook = /violates PodSecurity|is invalid/.test(message) ? "repeats" : "may-pass";
  const remedy = /violates PodSecurity "\w+:/.test(message) ? `. ${POD_SECURITY_REMEDY}` : "";
  return found ? { kind: "refused", cause: `its pods are refused: ${message}${remedy}`, outlook, since } : undefined;
}

function hasFailed(object: Workload): boolean {
  if (object.kind === "Pod") return (object as LivePod).status?.phase === "Failed";
  return object.kind === "Job" && holds(object, "Failed");
}

/** `pods` and `replicaSets` are those that its selector matches. An empty cause adds nothing to the finding. */
export function obstacleOf(
  workload: Workload,
  pods: readonly LivePod[],
  replicaSets: readonly Live[] = [],
): Obstacle | undefined {
  const { generation = 0, deletionTimestamp } = workload.metadata;
  // Until then, it is not known which pods are the latest.
  if (deletionTimestamp || (workload.status?.observedGeneration ?? generation) < generation) return undefined;
  const troubled = pods.filter((pod) => isTroubled(pod) && !pod.metadata.deletionTimestamp);
  const latest = workload.kind === "Pod" ? [workload as LivePod] : latestPods(workload, troubled, replicaSets);
  // An evicted pod stays listed beside the one that replaced it.
  const current = latest.filter((pod) => !isReplaceable(workload) || pod.status?.phase !== "Failed");
  const all = current.map(obstacleOfPod);
  const worst =
    all.find(({ outlook }) => outlook === "repeats") ?? all.find(({ kind }) => kind !== "starting") ?? all[0];
  if (hasFailed(workload)) return { cause: "", ...worst, kind: "failed", outlook: "never", failed: refOf(workload) };
  return stuckPod(workload, troubled) ?? obstacleInConditions(workload) ?? worst;
}

/** Its controller makes another pod for one that is deleted, and counts no failure. */
function isReplaceable({ kind }: Live): boolean {
  return REPLACE_THEIR_PODS.includes(kind);
}

/** Whether one of the Jobs may be building an image that the pod lacks. */
export function mayBeBuilding(pod: LivePod, jobs: readonly Workload[]): boolean {
  const image = blockingContainer(pod)?.image ?? "";
  return jobs
    .filter((job) => !job.spec?.suspend && !holds(job, "Complete") && !hasFailed(job))
    .some(
      (job) =>
        (isInRegistry(image) || job.metadata.namespace === pod.metadata.namespace) &&
        !isOwnedBy(pod, job) &&
        !imagesIn([{ ...job }]).includes(image),
    );
}

/** In seconds. */
const PATIENCE = { beforeSaying: 10, forAnAttempt: 30, longestBackOff: 300, forAStart: 60 };

/** On a cluster whose clock is behind, every pod looks old. */
const MOST_MOVES = 8;

export type Move = "say" | "replace" | "give-up";

/** What a gate does about the obstacle of one check, as time passes. */
export class Patience {
  private seen?: { readonly key: string; readonly at: number; repeatsSince?: number };
  private readonly done = new Set<string>();

  constructor(private readonly mayReplace: boolean) {}

  moves(obstacle: Obstacle | undefined, now: number): Move[] {
    if (!obstacle) return [];
    const { kind, outlook, pod, since } = obstacle;
    const key = `${kind} ${pod?.metadata.uid}`;
    const seen = (this.seen = this.seen?.key === key ? this.seen : { key, at: now });
    if (outlook !== "unknown") seen.repeatsSince = outlook === "repeats" ? (seen.repeatsSince ?? now) : undefined;
    const lasted = (now - seen.at) / 1000;
    const once = (move: Move, what: string): Move[] => (this.done.size < this.done.add(move + what).size ? [move] : []);

    if (outlook === "never") return ["give-up"];
    if (kind === "old-revision")
      return this.mayReplace && (outlook === "repeats" || lasted >= PATIENCE.forAStart) ? once("replace", key) : [];
    const isNews = outlook === "repeats" || (kind !== "starting" && lasted >= PATIENCE.beforeSaying);
    const said = isNews ? once("say", kind) : [];
    if (seen.repeatsSince === undefined) return said;
    // What it shows may be stale: the image may have been pushed since. Pauses between attempts double, so the next
    // attempt is no further away than the first one is past.
    const age = Math.max(0, seen.repeatsSince - (since ? Date.parse(since) : seen.repeatsSince)) / 1000;
    const pause = Math.min(age, PATIENCE.longestBackOff);
    const mayRetry = this.mayReplace && kind === "image" && this.done.size < MOST_MOVES;
    if (mayRetry && pause > PATIENCE.forAnAttempt && !this.done.has(`replace${key}`))
      return [...said, ...once("replace", key)];
    return (now - seen.repeatsSince) / 1000 >= PATIENCE.forAnAttempt + pause ? ["give-up"] : said;
  }
}
