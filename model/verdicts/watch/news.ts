// Which of the findings of `status` are worth a message.
import type { Check } from "../../phase/checks";
import type { LivePod } from "../../phase/live-objects";
import { namespaceBehind } from "../health/check-names";
import { isTroubled, OUT_OF_MEMORY } from "../health/pods";
import type { Findings, Problem } from "../health/problems";
import type { Look } from "./ledger";

export type Gates = ReadonlyMap<string, readonly Check[]>;

/** They compare the nodes with the operator's machine and files. */
const NEED_THE_PROJECT: readonly Check["kind"][] = [
  "machines-running",
  "supply",
  "settings",
  "backup-schedule",
  "watch",
];

/** The watch may read no Secret. */
export function isWatched(check: Check): boolean {
  return !NEED_THE_PROJECT.includes(check.kind) && !("object" in check && check.object.resource === "secret");
}

function isHeld({ id }: Problem, held: readonly string[], gates: Gates): boolean {
  const [kind, name = ""] = id.split("/");
  const namespaces = held.flatMap((phase) => gates.get(phase) ?? []).map(namespaceBehind);
  return kind === "pod" ? name !== "kube-system" && namespaces.includes(name) : kind === "phase" && held.includes(name);
}

/** Of the warnings, a hold and a paused workload are meant, a degraded Ceph fails another check, and a kill is a restart. */
function isNews({ id, status, detail }: Problem): boolean {
  if (status !== "warn") return true;
  return /^pod\/[^/]+\/[^/]+\//.test(id) ? detail.includes(OUT_OF_MEMORY) : /^(pod|host)\//.test(id);
}

/** A container in a crash loop is Ready now and then. The kubelet too takes the loop for over after ten minutes. */
function mayCrashAgain({ status }: LivePod, now: number): boolean {
  return (status?.containerStatuses ?? []).some(
    ({ restartCount, lastState }) =>
      restartCount >= 3 && now - Date.parse(lastState?.terminated?.finishedAt ?? "") < 600_000,
  );
}

/** A problem leaves the list when what shows it can't be read, or when it is put down to a greater one. */
function isHidden({ id }: Problem, { readings, problems, undecided }: Findings): boolean {
  const [kind, name, rest] = id.split("/");
  if (undecided.includes(id)) return true;
  if (kind === "host" || kind === "backup") {
    const isSilent = readings.nodes.some((node) => node.name === name && node.silence);
    return isSilent || problems.some((other) => other.id === `host/${name}`);
  }
  if (readings.api) return true;
  const pods = readings.pods.map((pod) => ({ pod, path: `${pod.metadata.namespace}/${pod.metadata.name}` }));
  const workload = /\/rollout:[^/]+\/(.+)/.exec(id)?.[1];
  if (pods.some(({ pod, path }) => path.startsWith(`${workload}-`) && mayCrashAgain(pod, readings.now))) return true;
  if (kind === "pod")
    return pods.some(
      ({ pod, path }) => path === `${name}/${rest}` && (isTroubled(pod) || mayCrashAgain(pod, readings.now)),
    );
  if (kind === "node") return problems.some((other) => other.id === `node/${name}/down`);
  return readings.checks.some((check) => id === `phase/${check.phase}/${check.id}` && check.status !== "ok");
}

export function newsIn(findings: Findings, gates: Gates): Look {
  const { held } = findings.readings;
  return {
    problems: findings.problems.filter((problem) => isNews(problem) && !isHeld(problem, held, gates)),
    isHidden: (problem) => isHidden(problem, findings) || isHeld(problem, held, gates),
  };
}
