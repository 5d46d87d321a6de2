import { messageOf } from "../../../model/common/errors";
import type { Check, Verdict } from "../../../model/phase/checks";
import { failWith } from "../../../model/verdicts/audit/host-facts";
import { ok, skip, type Finding } from "../../../model/verdicts/health/live";
import type { Stack } from "../../stack";
import { describeHold, liveHolds } from "../../stack/holds";
import {
  classifyClaims,
  classifyExposure,
  classifyMembers,
  classifyPodRange,
  classifyReleased,
  classifyReadings,
  classifyTokens,
  podRangeSource,
} from "../../../model/verdicts/audit/cluster-state";
import { classifyHostState } from "../../../model/verdicts/audit/host-state";
import { endpointsOf } from "../../../model/contract";
import { recordedGate, recordedPhases } from "../../../model/engine/state";
import { CEPH_CLUSTER } from "../../../model/verdicts/health/check-names";
import type { PhasePlan } from "../../../model/phase";
import { phaseNamed } from "../../../model/phase/registry";
import { sequenceOf } from "../../../model/phase/sequence";
import { readAccess, type Access } from "../../kube/access";
import type { Observer } from "../checks/observer";
import type { KubeClient } from "../../kube/client";
import { readState } from "../../engine/state";
import { auditDelivery, auditReceivers } from "./alerts";
import { auditBackups } from "./backups";
import { auditHosts } from "./hosts";
import { auditOpenEndpoints } from "./open-endpoints";
import { takeReadings } from "./readings";
import { auditRehearsal } from "./rehearsal";
import type { LiveConfigMap, LiveClaim, LiveService, LivePod, LiveVolume } from "../../../model/phase/live-objects";

function auditHolds(stack: Stack): Verdict[] {
  return liveHolds(stack).map((hold) => ({ id: `hold/${hold.phase}`, ...ok(describeHold(hold)), degraded: true }));
}

type Plans = ReadonlyMap<string, PhasePlan>;
type ClusterCheck = (client: KubeClient) => Promise<Finding>;

/** Gates ask from a node, so only this shows a firewall between the operator and a UI. */
async function auditReach(stack: Stack, client: KubeClient): Promise<Finding> {
  const unreachable = (await readAccess(stack, client, { verify: true })).filter((it) => it.unreachable && it.layer);
  const ids = (endpoints: readonly Access[]): string => endpoints.map(({ id }) => id).join(", ");
  const blocked = unreachable.filter(({ hidden }) => !hidden);
  const command = `\`nestor access -s ${stack.name}`;
  if (blocked.length > 0) {
    const remedy = `open the nodes' ports to this machine, or run ${command} --forward\``;
    return failWith(`this machine gets no answer from ${ids(blocked)}`, remedy);
  }
  if (unreachable.length === 0) return ok("this machine reaches every UI that is served");
  return ok(`this machine has no route to ${ids(unreachable)}, which ${command}\` forwards over SSH`);
}

/** The claims come second, so that one that is made meanwhile does not pass for deleted. */
async function auditReleased(client: KubeClient): Promise<Finding> {
  const volumes = await client.list<LiveVolume>("persistentvolume");
  return classifyReleased(volumes, await client.list<LiveClaim>("persistentvolumeclaim"));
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
    ...(topology.kind === "prod" && { "released-volumes": auditReleased }),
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
  const running = recordedPhases(resources).flatMap(({ name, isRetired }) => (isRetired ? [] : name));
  const names = new Set([...sequenceOf(topology), ...running]);
  const gates = new Map<string, readonly Check[]>();
  const unknown: Verdict[] = [];
  for (const phase of names) {
    const gate = plans.get(phase)?.gate ?? recordedGate(resources, phase);
    if (gate) gates.set(phase, [...(phaseNamed(phase)?.audited?.(topology) ?? []), ...gate.checks]);
    else unknown.push({ id: `phase/${phase}`, ...skip("its gate is not known here. `nestor preview` probes it") });
  }
  const hosts = auditHosts(observer, async (host) => classifyHostState(host, await ceph));
  return (
    await Promise.all([
      hosts,
      auditCluster(observer, plans),
      auditOpenEndpoints(observer),
      auditBackups(observer.stack),
      auditRehearsal(observer.stack),
      auditReceivers(observer.stack),
      auditDelivery(observer),
      auditHolds(observer.stack),
      takeReadings(observer, gates).then(classifyReadings),
      unknown,
    ])
  ).flat();
}
