import { NestorError, Refusal, REFUSAL_PREFIX } from "../../../model/common/errors";
import { recordedGate, recordedPhases } from "../../../model/engine/state";
import type { Check } from "../../../model/phase/checks";
import type { PhasePlan } from "../../../model/phase";
import { phaseNamed } from "../../../model/phase/registry";
import { sequenceOf } from "../../../model/phase/sequence";
import { CONTAINERD_MINOR } from "../../../model/cluster/package-sources/packages";
import { pastEndOfLife, type EndOfLife } from "../../../model/topology/support";
import type { Problem } from "../../../model/verdicts/health/problems";
import { describeLock, engineLocks, holderOf } from "../../engine/locks";
import { readState } from "../../engine/state";
import { clusterIsVerified } from "../../kube/guard";
import type { Stack } from "../../stack";
import { whyApiIsDown } from "../checks";
import { auditDelivery } from "./alerts";
import { auditBackups } from "./backups";
import { findProblems } from "./findings";
import { auditOpenEndpoints } from "./open-endpoints";
import { verifiedObserver } from "./verified-observer";

export interface Status {
  readonly nodes: number;
  readonly phases: readonly string[];
  readonly problems: readonly Problem[];
  readonly endOfLife: readonly EndOfLife[];
}

type Plans = ReadonlyMap<string, PhasePlan>;

interface Mounted {
  readonly gates: Map<string, readonly Check[]>;
  readonly notes: Problem[];
}

/** The gates that the phases last passed, so that a pending edit of the topology is no fault. */
function mountedIn(stack: Stack, plans: Plans): Mounted {
  const { resources = [] } = readState(stack);
  const recorded = recordedPhases(resources).filter(({ isRetired }) => !isRetired);
  const up = `run \`nestor up -s ${stack.name}\``;
  const { gates, notes }: Mounted = { gates: new Map(), notes: [] };
  for (const lock of engineLocks(stack).filter((one) => holderOf(one) !== "dead"))
    notes.push({ id: "lock", status: "warn", detail: `a run is changing the stack (${describeLock(lock)})` });
  for (const { name, ready } of recorded) {
    const checks = recordedGate(resources, name)?.checks ?? plans.get(name)?.gate.checks;
    const id = `phase/${name}`;
    gates.set(name, checks ?? []);
    if (!ready) {
      const remedy = `${up}, which carries on or says what holds it back`;
      notes.push({ id, status: "fail", detail: `the mount of ${name} has not finished`, remedy });
    } else if (!checks) {
      const remedy = `\`nestor preview -s ${stack.name}\` probes it`;
      notes.push({ id, status: "skip", detail: `the gate of ${name} holds a secret, so it is not known here`, remedy });
    }
  }
  const absent = sequenceOf(stack.topology).filter((phase) => !gates.has(phase));
  if (absent.length > 0)
    notes.push({ id: "unmounted", status: "warn", detail: `not mounted: ${absent.join(", ")}`, remedy: up });
  return { gates, notes };
}

/** The backend may be down with the cluster, or be on it. */
function mountedOrPlanned(stack: Stack, plans: Plans): Mounted {
  try {
    return mountedIn(stack, plans);
  } catch (error) {
    if (!(error instanceof NestorError)) throw error;
    const detail = `state can't be read, so the add-ons' gates are not known. ${error.message}`;
    const gates = new Map([...plans].map(([phase, { gate }]) => [phase, gate.checks]));
    return { gates, notes: [{ id: "state", status: "skip", detail }] };
  }
}

/** Refuses if another cluster or host answers. */
export async function readStatus(stack: Stack, plans: Plans): Promise<Status> {
  const { gates, notes } = mountedOrPlanned(stack, plans);
  for (const [phase, checks] of gates)
    gates.set(phase, [...(phaseNamed(phase)?.audited?.(stack.topology) ?? []), ...checks]);
  const { observer, identity, refused } = await verifiedObserver(stack);
  if (refused) throw new Refusal(identity[0]?.detail.slice(REFUSAL_PREFIX.length) ?? "");
  const { readings, problems } = await findProblems(observer, gates, {
    others: Promise.all([auditBackups(stack), auditDelivery(observer), auditOpenEndpoints(observer)]).then((verdicts) =>
      verdicts.flat(),
    ),
    notes,
    isDown: async () => !clusterIsVerified(identity) && (await whyApiIsDown(stack, identity)).length > 0,
  });
  const phases = [...gates.keys()];
  const running = readings.nodes.flatMap(({ live }) => live?.status?.nodeInfo?.containerRuntimeVersion || []);
  const endOfLife = pastEndOfLife(stack.topology, phases, { pinned: CONTAINERD_MINOR, running }, new Date());
  return { nodes: readings.nodes.length, phases, problems, endOfLife };
}
