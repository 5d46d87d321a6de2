import {
  classifyClaims,
  classifyExposure,
  classifyMembers,
  classifyPodRange,
  classifyTokens,
  podRangeSource,
} from "../../../model/verdicts/audit/cluster-state";
import { failWith, runUp } from "../../../model/verdicts/audit/host-facts";
import { classifyHostState } from "../../../model/verdicts/audit/host-state";
import type { Check, Verdict } from "../../../model/phase/checks";
import { endpointsOf } from "../../../model/contract";
import { recordedGate, recordedPhases } from "../../../model/engine/state";
import { messageOf } from "../../../model/common/errors";
import { CEPH_CLUSTER, checkId } from "../../../model/verdicts/health/check-names";
import { ok, skip, type Finding } from "../../../model/verdicts/health/live";
import type { PhasePlan } from "../../../model/phase";
import { phaseNamed } from "../../../model/phase/registry";
import { sequenceOf } from "../../../model/phase/sequence";
import { readAccess, type Access } from "../../kube/access";
import { judgeWith } from "../checks";
import type { Observer } from "../checks/observer";
import type { KubeClient } from "../../kube/client";
import { readState } from "../../engine/state";
import type { Stack } from "../../stack";
import { auditBackups } from "./backups";
import { auditHosts } from "./hosts";
import type { LiveConfigMap, LiveClaim, LiveService, LivePod } from "../../../model/phase/live-objects";

type Plans = ReadonlyMap<string, PhasePlan>;
type ClusterCheck = (client: KubeClient) => Promise<Finding>;

/** Gates ask from a node, so only this shows a firewall between the operator and a UI. */
async function auditReach(stack: Stack, client: KubeClient): Promise<Finding> {
  const silent = (await readAccess(stack, client, { verify: true })).filter((it) => it.silent && it.layer);
  const ids = (endpoints: readonly Access[]): string => endpoints.map(({ id }) => id).join(", ");
  const blocked = silent.filter(({ hidden }) => !hidden);
  const command = `\`nestor access -s ${stack.name}`;
  if (blocked.length > 0) {
    const remedy = `open the nodes' ports to this machine, or run ${command} --forward\``;
    return failWith(`this machine gets no answer from ${ids(blocked)}`, remedy);
  }
  if (silent.length === 0) return ok("this machine reaches every UI that is served");
  return ok(`this machine has no route to ${ids(silent)}, which ${command}\` forwards over SSH`);
}

function clusterChecks(stack: Stack, plans: Plans): Record<string, ClusterCheck> {
  const { topology } = stack;
  const hasUi = endpointsOf(topology).some(({ declared, route }) => declared && route !== "internal");
  const tokens = [...plans.keys()].flatMap((phase): [string, ClusterCheck][] => {
    const namespace = phaseNamed(phase)?.tokenless;
    const check: ClusterCheck = async (client) => classifyTokens(await client.list(["secret"], { namespace }));
    return namespace ? [[`${phase}-tokens`, check]] : [];
  });
  return {
    members: async (client) => classifyMembers(topology, await client.list(["node"])),
    "pod-range": async (client) =>
      classifyPodRange(topology, await client.get<LiveConfigMap>(podRangeSource(topology))),
    claims: async (client) =>
      classifyClaims(
        ...(await Promise.all([client.list<LiveClaim>(["persistentvolumeclaim"]), client.list<LivePod>(["pod"])])),
      ),
    exposure: async (client) =>
      classifyExposure(...(await Promise.all([client.list<LiveService>(["service"]), client.list<LivePod>(["pod"])]))),
    ...(hasUi && { reach: (client: KubeClient) => auditReach(stack, client) }),
    ...Object.fromEntries(tokens),
  };
}

function auditCluster(observer: Observer, plans: Plans): Promise<Verdict[]> {
  const verdicts = Object.entries(clusterChecks(observer.stack, plans)).map(async ([name, check]) => ({
    id: `cluster/${name}`,
    ...(await observer.inTime(observer.cluster().then(check)).catch((error) => skip(messageOf(error)))),
  }));
  return Promise.all(verdicts);
}

/** Judges a phase's checks, and adds what to do about each that fails. */
export async function auditPhase(observer: Observer, phase: string, checks: readonly Check[]): Promise<Verdict[]> {
  const distinct = [...new Map(checks.map((check) => [checkId(check), check])).values()];
  const remedy = `${runUp(observer.stack.topology)}, which repairs ${phase} or says what holds it back`;
  return (await judgeWith(observer, distinct)).map((verdict) => ({
    ...verdict,
    ...(verdict.status === "fail" && failWith(verdict.detail, remedy)),
    id: `phase/${phase}/${verdict.id}`,
  }));
}

async function cephIsMounted(observer: Observer): Promise<boolean | undefined> {
  if (observer.stack.topology.storage.backend !== "ceph") return false;
  const reading = observer.cluster().then((client) => client.get(CEPH_CLUSTER));
  return reading.then(Boolean, () => undefined);
}

export async function auditState(observer: Observer, plans: Plans): Promise<Verdict[]> {
  const { topology } = observer.stack;
  const ceph = cephIsMounted(observer);
  // A user's own phases are in their program, so only state tells of them here.
  const { resources = [] } = readState(observer.stack);
  const names = new Set([...sequenceOf(topology), ...recordedPhases(resources).map(({ name }) => name)]);
  const phases = [...names].map((phase) => {
    const gate = plans.get(phase)?.gate ?? recordedGate(resources, phase);
    if (!gate) return [{ id: `phase/${phase}`, ...skip("its gate is not known here. `nestor preview` probes it") }];
    return auditPhase(observer, phase, [...(phaseNamed(phase)?.audited?.(topology) ?? []), ...gate.checks]);
  });
  const hosts = auditHosts(observer, async (host) => classifyHostState(host, await ceph));
  return (await Promise.all([hosts, auditCluster(observer, plans), auditBackups(observer.stack), ...phases])).flat();
}
