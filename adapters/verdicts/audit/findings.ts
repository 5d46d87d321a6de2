// One look at what is wrong now. `status` takes it from the operator's machine, and the watch from a control node.
import type { Check, Verdict } from "../../../model/phase/checks";
import { REMEDY } from "../../../model/verdicts/audit/host-facts";
import { JOB_RUNS } from "../../../model/verdicts/audit/host-limits";
import { classifyHostState } from "../../../model/verdicts/audit/host-state";
import { problemsOf, type Findings, type Problem } from "../../../model/verdicts/health/problems";
import { describeHold, liveHolds, releaseCommand } from "../../stack/holds";
import type { Stack } from "../../stack";
import type { Observer } from "../checks/observer";
import { auditHosts } from "./hosts";
import { takeReadings } from "./readings";

/** Of what `audit` finds on a host, what gets worse with time. */
const URGENT =
  /^host\/[^/]+\/((certificates|kubelet-certificate|etcd-snapshots|smartmontools|inotify)$|(disk|volume|job)\/)/;

interface Besides {
  /** Verdicts that the observer can't give. */
  readonly others?: Promise<readonly Verdict[]>;
  readonly notes?: readonly Problem[];
  /** Asked if the API can't be read. */
  readonly isDown?: () => boolean | Promise<boolean>;
}

function asProblems(verdicts: readonly Verdict[]): Problem[] {
  return verdicts.flatMap(({ id, status, detail, degraded }) => {
    if (status === "ok" && !degraded) return [];
    const [what = "", remedy] = detail.split(REMEDY);
    const node = /^host\/([^/]+)/.exec(id)?.[1];
    const problem = { detail: node ? `${node}: ${what}` : what, remedy: remedy?.replace(/\.$/, "") };
    return { id, status: status === "ok" ? "warn" : status, ...problem };
  });
}

function holdsOn(stack: Stack): Problem[] {
  return liveHolds(stack).map((hold) => ({
    id: `hold/${hold.phase}`,
    status: "warn",
    detail: `${hold.phase} is ${describeHold(hold)}`,
    remedy: `to end that sooner, run ${releaseCommand(stack, hold)}`,
  }));
}

export async function findProblems(
  observer: Observer,
  gates: ReadonlyMap<string, readonly Check[]>,
  { others, notes = [], isDown }: Besides = {},
): Promise<Findings> {
  const [taken, hosts, verdicts = []] = await Promise.all([
    takeReadings(observer, gates),
    auditHosts(observer, classifyHostState),
    others,
  ]);
  const readings = { ...taken, api: taken.api && { ...taken.api, isDown: (await isDown?.()) ?? false } };
  const silent = readings.nodes.filter(({ silence }) => silence).map(({ name }) => `host/${name}`);
  const ofHosts = hosts.filter(({ id, status }) =>
    URGENT.test(id) ? status !== "skip" : /^host\/[^/]+$/.test(id) && !silent.includes(id),
  );
  return {
    readings,
    problems: problemsOf(readings, [...asProblems([...ofHosts, ...verdicts]), ...notes, ...holdsOn(observer.stack)]),
    undecided: hosts.flatMap(({ id, detail }) => (detail === JOB_RUNS ? id : [])),
  };
}
