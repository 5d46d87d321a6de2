// What is wrong with a stack now. Each fault is put down to its cause, and each cause gets the remedy that works.
import { DRAINED_ANNOTATION } from "../../cluster/removal";
import type { Check, Verdict } from "../../phase/checks";
import type { LiveNode, LivePod } from "../../phase/live-objects";
import { conditionOf, holds } from "./live";
import { obstacleOfPod, type Obstacle } from "./obstacles";
import { describeEnd, isTroubled, SIGKILLED } from "./pods";

export interface Problem {
  /** Stable for as long as it lasts. */
  readonly id: string;
  /** `skip` is unconfirmed. `warn` is worth knowing, and fails nothing. */
  readonly status: "fail" | "skip" | "warn";
  readonly detail: string;
  readonly remedy?: string;
  /** The phases whose gates fail because of it. */
  readonly affects?: readonly string[];
}

export interface NodeReading {
  readonly name: string;
  /** Of a bench's machine. */
  readonly power?: string;
  /** Why it can't be read over SSH. */
  readonly silence?: string;
  readonly stoppedUnits?: readonly string[];
  readonly live?: LiveNode;
}

export interface CheckReading extends Verdict {
  readonly phase: string;
  readonly kind: Check["kind"];
  readonly obstacle?: Obstacle;
}

/** One look at a stack, as plain data. */
export interface Readings {
  readonly stack: string;
  readonly now: number;
  readonly nodes: readonly NodeReading[];
  /** Why the API can't be read, and whether it is known to be down. */
  readonly api?: { readonly detail: string; readonly isDown: boolean };
  readonly pods: readonly LivePod[];
  readonly checks: readonly CheckReading[];
  /** The phases that `up` leaves as they are. */
  readonly held: readonly string[];
}

export interface Findings {
  readonly readings: Readings;
  readonly problems: readonly Problem[];
  /** The ids of the jobs that are running, and may yet fail. */
  readonly undecided: readonly string[];
}

const PRESSURES = { DiskPressure: "df -h", MemoryPressure: "free -h", PIDPressure: "systemd-cgtop -b -n 1" };
const RECENT_KILL_MS = 3600_000;
/** They fail along with the pods or the nodes behind them. */
const SYMPTOMS: readonly Check["kind"][] = ["http", "dns", "api-list", "condition", "field", "pod-network", "on-nodes"];
const OF_NODES: readonly Check["kind"][] = ["machines-running", "nodes-ready"];
const OF_CEPH: readonly Check["kind"][] = ["ceph-healthy", "ceph-serving"];
const RANKS: readonly Problem["status"][] = ["fail", "skip", "warn"];

const command = ({ stack }: Readings, verb: string, rest: string = ""): string =>
  `\`nestor ${verb} -s ${stack}${rest && ` ${rest}`}\``;

function outageOf(
  readings: Readings,
  { name, power, silence, stoppedUnits = [], live }: NodeReading,
): Problem | undefined {
  const id = `node/${name}/down`;
  const failing = (detail: string, remedy: string): Problem => ({ id, status: "fail", detail, remedy });
  const up = `run ${command(readings, "up")}`;
  if (power === "broken") return failing(`the machine ${name} is broken`, `${up}, which says how to replace it`);
  if (power && power !== "running") return failing(`the machine ${name} is ${power}`, `${up}, which starts it`);
  if (stoppedUnits.length > 0) {
    const start = command(readings, "ssh", `${name} sudo systemctl start ${stoppedUnits.join(" ")}`);
    return failing(
      `${stoppedUnits.join(" and ")} ${stoppedUnits.length > 1 ? "are" : "is"} stopped on ${name}`,
      `run ${start}`,
    );
  }
  if (readings.api) return undefined;
  if (!live) return failing(`${name} is not in the cluster`, up);
  if (holds(live, "Ready")) return undefined;
  if (silence) {
    return failing(
      `${name} is down: it is not Ready, and does not answer over SSH`,
      `power it on, or fix its network. If it is lost for good, mark it \`retire: true\` and ${up}`,
    );
  }
  const log = command(readings, "ssh", `${name} sudo journalctl -u kubelet -n 50`);
  return failing(
    `${name} is not Ready: ${conditionOf(live, "Ready")?.message ?? "it has not reported"}`,
    `read ${log}, or run ${command(readings, "node reboot", name)}`,
  );
}

function problemsOfNode(readings: Readings, node: NodeReading): Problem[] {
  const { name, live, silence } = node;
  const outage = outageOf(readings, node);
  const problems = outage ? [outage] : [];
  if (silence && !outage) {
    const remedy = `if it has just stopped, power it on: Kubernetes takes a minute to notice. Otherwise run ${command(readings, "doctor")}`;
    problems.push({ id: `node/${name}/ssh`, status: "skip", detail: silence, remedy });
  }
  if (live?.spec.unschedulable) {
    const why = live.metadata.annotations?.[DRAINED_ANNOTATION] ? " by a run of nestor that has not finished" : "";
    problems.push({
      id: `node/${name}/cordon`,
      status: "fail",
      detail: `${name} is cordoned${why}, so it takes no new pod`,
      remedy: `${why && "let that run finish, or run it again. Otherwise "}run ${command(readings, "kubectl", `uncordon ${name}`)}`,
    });
  }
  for (const [type, look] of Object.entries(PRESSURES)) {
    if (outage || !live || !holds(live, type)) continue;
    problems.push({
      id: `node/${name}/${type}`,
      status: "fail",
      detail: `${name} has ${type}, so it evicts pods and takes no new one`,
      remedy: `see what is used up with ${command(readings, "ssh", `${name} ${look}`)}, and free some`,
    });
  }
  return problems;
}

/** Those of the nodes and of the API, which may be behind any other. */
export function platformProblems(readings: Readings): Problem[] {
  const ofNodes = readings.nodes.flatMap((node) => problemsOfNode(readings, node));
  const { api } = readings;
  if (!api) return ofNodes;
  const remedy = ofNodes.some(({ status }) => status === "fail")
    ? "bring the nodes back first"
    : api.isDown
      ? `run ${command(readings, "up")}, which repairs the control plane`
      : `check the network from this machine with ${command(readings, "doctor")}`;
  return [...ofNodes, { id: "api", status: api.isDown ? "fail" : "skip", detail: api.detail, remedy }];
}

function killRemedy(readings: Readings, pod: LivePod, isForMemory: boolean): string {
  const { namespace, name } = pod.metadata;
  const describe = command(readings, "kubectl", `describe pod -n ${namespace} ${name}`);
  return isForMemory
    ? `raise the memory limit that ${describe} shows: in an add-on's files, or under \`sizes\` for nestor's own services`
    : `none: Kubernetes starts it again. If it happens again, ${describe} shows whether a probe kills it`;
}

/** `apply` says how a corrected declaration reaches the cluster. */
function remedyOf(readings: Readings, obstacle: Obstacle | undefined, apply: string): string {
  const { kind, outlook, pod, container, failed } = obstacle ?? {};
  const place = `-n ${pod?.metadata.namespace} ${pod?.metadata.name}`;
  const describe = command(readings, "kubectl", `describe pod ${place}`);
  const flags = container ? ` -c ${container.name}${container.state?.running ? " --previous" : ""}` : "";
  const log = pod && `read ${command(readings, "kubectl", `logs ${place}${flags}`)}`;
  switch (kind) {
    case "image":
      return outlook === "may-pass"
        ? `see that ${pod?.spec.nodeName} can reach the image's registry and log in to it, then ${apply}`
        : `push that image, or correct its name, then ${apply}`;
    case "config":
    case "stalled":
      return `create or correct what that message names, then ${apply}`;
    case "crash":
      return `${log}, fix the cause, then ${apply}`;
    case "killed":
      return killRemedy(
        readings,
        pod as LivePod,
        (container?.state?.terminated ?? container?.lastState?.terminated)?.reason === "OOMKilled",
      );
    case "unschedulable":
      return `give it a node that fits, or lower what it asks for and ${apply}`;
    case "starting":
      return `wait for it to start. If it does not, ${describe} says why`;
    case "refused":
      return `correct its pods, or the namespace's policy or quota, then ${apply}`;
    case "failed": {
      const remove = command(readings, "kubectl", `delete ${failed?.resource} -n ${failed?.namespace} ${failed?.name}`);
      return `${log ? `${log}, ` : ""}fix the cause, run ${remove}, then ${apply}`;
    }
    default:
      return apply;
  }
}

function platformCauseOf(check: CheckReading, platform: readonly Problem[]): Problem | undefined {
  const find = (pattern: RegExp, node?: string): Problem | undefined =>
    platform.find(({ id }) => pattern.test(id) && (!node || id.startsWith(`node/${node}/`)));
  const { kind, obstacle, detail } = check;
  if (obstacle?.kind === "unschedulable")
    return (
      (/unschedulable/.test(detail) && find(/\/cordon$/)) ||
      (/taint/.test(detail) ? find(/\/down$|Pressure$/) : undefined)
    );
  if (obstacle) return obstacle.pod?.spec.nodeName ? find(/\/down$/, obstacle.pod.spec.nodeName) : undefined;
  // The pods of a node that is down are never seen to end, and so are not replaced.
  const lacksPods = /pods (ready|up to date)|old pod/.test(detail);
  return lacksPods || [...OF_NODES, ...SYMPTOMS, ...OF_CEPH].includes(kind) ? find(/\/down$/) : undefined;
}

const isOfPods = ({ id }: CheckReading): boolean => /^(rollout:|pod-network$)/.test(id);

/** For a check that fails: the problem that it is, or the one that it comes from. */
export function causeOf(readings: Readings, check: CheckReading, platform: readonly Problem[]): Problem {
  const { phase, id, kind, detail, obstacle } = check;
  const siblings = readings.checks.filter((other) => other.phase === phase && other !== check);
  const isSymptom = SYMPTOMS.includes(kind) && !detail.endsWith("does not exist");
  const behind = isSymptom && siblings.find((other) => other.status === "fail" && isOfPods(other));
  if (behind) return causeOf(readings, behind, platform);
  // Such a command may be about the host alone, as those of `hardening` are.
  const isOfHost = kind === "on-nodes" && !siblings.some(isOfPods);
  const shared = !isOfHost && platformCauseOf(check, platform);
  if (shared) return shared;
  const release = readings.held.includes(phase) ? `${command(readings, "hold", `${phase} --release`)} and ` : "";
  const up = `run ${release}${command(readings, "up")}`;
  const ceph = command(readings, "kubectl", "-n rook-ceph exec deployment/rook-ceph-tools -- ceph health detail");
  const remedy = /HEALTH_(WARN|ERR)/.test(detail)
    ? `follow what ${ceph} says`
    : obstacle
      ? remedyOf(readings, obstacle, up)
      : `${up}, which repairs ${phase} or says what holds it back`;
  return { id: `phase/${phase}/${id}`, status: "fail", detail, remedy };
}

/** A container that was killed and runs again fails no check. */
export function recentKills(readings: Readings): Problem[] {
  return readings.pods.flatMap((pod) => {
    const { namespace, name } = pod.metadata;
    const node = readings.nodes.find((one) => one.name === pod.spec.nodeName)?.live;
    // A node that goes down kills all that it runs.
    const upSince = Date.parse((node && conditionOf(node, "Ready")?.lastTransitionTime) ?? "") || 0;
    return (pod.status?.containerStatuses ?? []).flatMap(({ name: container, ready, lastState }): Problem[] => {
      const ended = lastState?.terminated;
      const at = Date.parse(ended?.finishedAt ?? "");
      if (!ready || ended?.exitCode !== SIGKILLED || !(at > Math.max(upSince, readings.now - RECENT_KILL_MS)))
        return [];
      const detail = `pod ${namespace}/${name}: ${container}: ${describeEnd(ended)} at ${ended.finishedAt}, and runs again`;
      const remedy = killRemedy(readings, pod, ended.reason === "OOMKilled");
      return [{ id: `pod/${namespace}/${name}/${container}`, status: "warn", detail, remedy }];
    });
  });
}

/** Of pods that no gate waits for, one for each owner. */
function strayPods(readings: Readings, platform: readonly Problem[]): Problem[] {
  const ownerOf = ({ metadata }: LivePod): string | undefined =>
    metadata.ownerReferences?.find(({ kind }) => kind !== "Node")?.uid ?? metadata.uid;
  const told = new Set(readings.checks.flatMap(({ obstacle }) => (obstacle?.pod ? [ownerOf(obstacle.pod)] : [])));
  return readings.pods.flatMap((pod): Problem[] => {
    if (!isTroubled(pod) || pod.status?.phase === "Failed" || pod.metadata.deletionTimestamp) return [];
    const obstacle = obstacleOfPod(pod);
    const id = `pod/${pod.metadata.namespace}/${pod.metadata.name}`;
    const asCheck = { id, phase: "", kind: "healthy", status: "fail", detail: obstacle.cause, obstacle } as const;
    if (obstacle.kind === "starting" || told.has(ownerOf(pod)) || platformCauseOf(asCheck, platform)) return [];
    told.add(ownerOf(pod));
    return [{ id, status: "warn", detail: obstacle.cause, remedy: remedyOf(readings, obstacle, "deploy it again") }];
  });
}

/** Worst first, and causes before what follows from them. `more` are judged elsewhere. */
export function problemsOf(readings: Readings, more: readonly Problem[] = []): Problem[] {
  const platform = platformProblems(readings);
  const problems = new Map(platform.map((problem) => [problem.id, problem]));
  const isBlind = readings.api !== undefined || platform.some(({ id }) => /\/(down|ssh)$/.test(id));
  for (const check of readings.checks) {
    const { phase, status, detail, degraded } = check;
    const id = `phase/${phase}/${check.id}`;
    if (degraded) problems.set(id, { id, status: "warn", detail });
    if (status === "skip" && !isBlind) problems.set(detail, { id, status, detail });
    if (status !== "fail") continue;
    const cause = causeOf(readings, check, platform);
    problems.set(cause.id, { ...cause, affects: [...new Set([...(problems.get(cause.id)?.affects ?? []), phase])] });
  }
  const all = [...problems.values(), ...more, ...strayPods(readings, platform), ...recentKills(readings)];
  return all.sort((one, other) => RANKS.indexOf(one.status) - RANKS.indexOf(other.status));
}
