import { suggest } from "../common/suggestion";
import { takenPorts } from "../hosts/ports";
import type { Topology } from "../topology/types";
import { minorNumber, NEWEST_MOUNTED_MINOR } from "../topology/versions";
import { fieldAt } from "../upstream/objects";
import { secondsIn } from "./go-values";
import { FIRST_MINOR, KUBELET_FIELDS, RESERVED_FIELDS } from "./kubelet-fields";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

const PATH = ["kubernetes", "kubelet"];
/** The four of the control plane, and one of the pod network. */
const FEWEST_PODS = 5;

/** The minor from which a gate that a field needs is on by default. */
const ON_SINCE: Readonly<Record<string, number>> = {
  KubeletCrashLoopBackOffMax: 35,
  KubeletEnsureSecretPulledImages: 35,
  CustomCPUCFSQuotaPeriod: 36,
  NodeLogQuery: 36,
  MemoryQoS: 37,
};

function faultOf(field: string, value: unknown, minor: number): string | undefined {
  const [schema, instead] = [KUBELET_FIELDS.get(field), RESERVED_FIELDS.get(field)];
  if (instead) return `nestor sets this field. ${instead}`;
  if (!schema && minor > NEWEST_MOUNTED_MINOR) return undefined;
  if (!schema) return `the kubelet has no such field. ${suggest(field, [...KUBELET_FIELDS.keys()].sort())}`;
  const first = FIRST_MINOR[field] ?? 0;
  if (minor < first) return `this field came with Kubernetes 1.${first}. Upgrade first.`;
  return schema.safeParse(value).success ? undefined : `the kubelet would not start. Write ${schema.description}.`;
}

function* knownFields(_: TopologyFile, { tuning, kubernetesVersion }: Topology): Iterable<Problem> {
  for (const [field, value] of Object.entries(tuning.kubelet)) {
    const message = faultOf(field, value, minorNumber(kubernetesVersion));
    if (message) yield { path: [...PATH, field], message };
  }
}

/** What the kubelet checks across fields, with its defaults. */
function* fittingFields(_: TopologyFile, { tuning, kubernetesVersion, driver, network }: Topology): Iterable<Problem> {
  const set = tuning.kubelet;
  if (Object.entries(set).some(([field, value]) => faultOf(field, value, minorNumber(kubernetesVersion)))) return;
  const seconds = (field: string, usual: string = "0"): number => secondsIn(String(set[field] ?? usual));
  const enforced = (set.enforceNodeAllocatable ?? ["pods"]) as string[];
  const minor = minorNumber(kubernetesVersion);
  const lacksGate = (gate: string, stage: string = "AllAlpha"): boolean => {
    // Later minors may turn any of them on.
    const isOn = minor >= (ON_SINCE[gate] ?? NEWEST_MOUNTED_MINOR + 1);
    return !(fieldAt(set, "featureGates", gate) ?? (isOn || fieldAt(set, "featureGates", stage)));
  };
  const gated: [isSet: unknown, field: string, gate: string, stage?: string][] = [
    [Math.round(seconds("cpuCFSQuotaPeriod", "100ms") * 1e6) !== 1e5, "cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod"],
    [fieldAt(set, "crashLoopBackOff", "maxContainerRestartPeriod"), "crashLoopBackOff", "KubeletCrashLoopBackOffMax"],
    [
      set.imagePullCredentialsVerificationPolicy,
      "imagePullCredentialsVerificationPolicy",
      "KubeletEnsureSecretPulledImages",
    ],
    [set.enableSystemLogQuery, "enableSystemLogQuery", "NodeLogQuery", "AllBeta"],
    [set.memoryReservationPolicy === "TieredReservation", "memoryReservationPolicy", "MemoryQoS"],
    [minor >= 37 && (set.memoryThrottlingFactor ?? 0.9) !== 0.9, "memoryThrottlingFactor", "MemoryQoS"],
    [Object.keys(set.defaultPodSysctls ?? {}).length, "defaultPodSysctls", "DefaultPodSysctls"],
  ];
  const high = Number(set.imageGCHighThresholdPercent ?? (driver === "sandbox" ? 100 : 85));
  const graceless = Object.keys(set.evictionSoft ?? {}).filter((one) => !fieldAt(set, "evictionSoftGracePeriod", one));
  const reservesCpu =
    set.reservedSystemCPUs ?? fieldAt(set, "systemReserved", "cpu") ?? fieldAt(set, "kubeReserved", "cpu");
  const needs: [fails: unknown, what: string][] = [
    [
      Number(set.imageGCLowThresholdPercent ?? 80) >= high,
      "imageGCLowThresholdPercent (80 by default) below imageGCHighThresholdPercent (85)",
    ],
    [
      seconds("imageMaximumGCAge") && seconds("imageMaximumGCAge") <= seconds("imageMinimumGCAge", "2m"),
      "imageMaximumGCAge above imageMinimumGCAge (2m by default)",
    ],
    [
      seconds("shutdownGracePeriodCriticalPods") > seconds("shutdownGracePeriod"),
      "shutdownGracePeriodCriticalPods within shutdownGracePeriod",
    ],
    [
      set.shutdownGracePeriodByPodPriority && seconds("shutdownGracePeriod"),
      "only one of shutdownGracePeriod and shutdownGracePeriodByPodPriority",
    ],
    [seconds("containerLogMonitorInterval", "10s") < 3, "a containerLogMonitorInterval of 3s or more"],
    [
      set.serializeImagePulls && Number(set.maxParallelImagePulls) > 1,
      "serializeImagePulls: false for maxParallelImagePulls",
    ],
    [graceless.length, `an evictionSoftGracePeriod for ${graceless.join(", ")}`],
    [
      set.cpuManagerPolicy === "static" && !reservesCpu,
      "a cpu in systemReserved or kubeReserved for the static cpuManagerPolicy",
    ],
    [set.memoryManagerPolicy === "Static" && !set.reservedMemory, "reservedMemory for the Static memoryManagerPolicy"],
    [set.systemCgroups && !set.cgroupRoot, "a cgroupRoot for systemCgroups"],
    [enforced.includes("none") && enforced.length > 1, "none alone in enforceNodeAllocatable"],
    [
      new Set(enforced.map((one) => one.split("-")[0])).size < enforced.length,
      "each entry once in enforceNodeAllocatable",
    ],
    [
      set.cgroupsPerQOS === false && enforced.some((one) => one !== "none"),
      "cgroupsPerQOS, or none in enforceNodeAllocatable",
    ],
    [
      set.reservedSystemCPUs && (set.systemReservedCgroup || set.kubeReservedCgroup),
      "either reservedSystemCPUs or the reserved cgroups",
    ],
    [!set.tlsCertFile !== !set.tlsPrivateKeyFile, "both tlsCertFile and tlsPrivateKeyFile"],
    [
      takenPorts([{ port: Number(set.readOnlyPort), program: "" }], true, network.cni).length,
      "a readOnlyPort that the cluster does not use, such as 10255",
    ],
    ...gated.map(([isSet, field, gate, stage]): [unknown, string] => [
      isSet && lacksGate(gate, stage),
      `${gate}: true in featureGates for ${field}`,
    ]),
    ...["system", "kube"].map((who): [unknown, string] => [
      enforced.some((one) => one.startsWith(who)) && !set[`${who}ReservedCgroup`],
      `a ${who}ReservedCgroup to enforce ${who}-reserved`,
    ]),
  ];
  for (const [, what] of needs.filter(([fails]) => fails))
    yield { path: PATH, message: `the kubelet would not start. It needs ${what}.` };
}

function* roomForControlPlane(_: TopologyFile, { tuning: { kubelet } }: Topology): Iterable<Problem> {
  // To the kubelet, 0 means its default.
  if (!Number.isInteger(kubelet.maxPods) || Number(kubelet.maxPods) <= 0 || Number(kubelet.maxPods) >= FEWEST_PODS)
    return;
  yield { path: [...PATH, "maxPods"], message: `a control node runs ${FEWEST_PODS} pods before any other. Raise it.` };
}

export const kubeletRules = [knownFields, fittingFields, roomForControlPlane];
