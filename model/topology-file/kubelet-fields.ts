// The fields of KubeletConfiguration v1beta1, up to Kubernetes 1.34, with the values that the kubelet starts with.
import { z } from "zod";
import { isIp } from "../topology/addresses";

const MOST_INT32 = 2 ** 31 - 1;
const GO_DURATION = /^(0|(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+)$/;
const QUANTITY = /^\d+(\.\d+)?([KMGTPE]i|[numkMGTPE]|e\d+)?$/;
const PERCENTAGE = /^(100|\d{1,2}(\.\d+)?)%$/;
const SIGNALS = [
  ...["memory.available", "allocatableMemory.available", "pid.available"],
  ...["nodefs", "imagefs", "containerfs"].flatMap((disk) => [`${disk}.available`, `${disk}.inodesFree`]),
];

/** Each kind says what to write, since the kubelet would stop at anything else. */
const kind = (what: string, schema: z.ZodType): z.ZodType => schema.describe(what);
const whole = (min: number, max: number = MOST_INT32): z.ZodType =>
  kind(`a whole number from ${min}${max < MOST_INT32 ? ` to ${max}` : " up"}`, z.int().min(min).max(max));
const oneOf = (...values: string[]): z.ZodType => kind(`one of ${values.join(", ")}`, z.enum(values));
const byName = (names: string[], value: z.ZodType, what: string): z.ZodType =>
  kind(`a mapping from ${names.join(", ")} to ${what}`, z.partialRecord(z.enum(names), value));
const texts = z.array(z.string());
const duration = z.string().regex(GO_DURATION);
const quantity = z.string().regex(QUANTITY);

const KINDS: [names: string, schema: z.ZodType][] = [
  [
    `rotateCertificates serverTLSBootstrap enableDebuggingHandlers enableContentionProfiling cgroupsPerQOS cpuCFSQuota
     serializeImagePulls enableControllerAttachDetach protectKernelDefaults makeIPTablesUtilChains failSwapOn
     kernelMemcgNotification enableSystemLogHandler enableSystemLogQuery enableProfilingHandler enableDebugFlagsHandler
     seccompDefault localStorageCapacityIsolation failCgroupV1 singleProcessOOMKill mergeDefaultEvictionSettings`,
    kind("true or false", z.boolean()),
  ],
  [
    `syncFrequency fileCheckFrequency httpCheckFrequency streamingConnectionIdleTimeout nodeStatusUpdateFrequency
     nodeStatusReportFrequency imageMinimumGCAge imageMaximumGCAge volumeStatsAggPeriod cpuManagerReconcilePeriod
     runtimeRequestTimeout cpuCFSQuotaPeriod evictionPressureTransitionPeriod containerLogMonitorInterval
     shutdownGracePeriod shutdownGracePeriodCriticalPods`,
    kind("a time with its unit, such as 30s", duration),
  ],
  [
    `registryPullQPS registryBurst eventRecordQPS eventBurst maxPods maxOpenFiles kubeAPIQPS kubeAPIBurst podsPerCore
     evictionMaxPodGracePeriod`,
    whole(0),
  ],
  ["nodeLeaseDurationSeconds maxParallelImagePulls containerLogMaxWorkers", whole(1)],
  ["containerLogMaxFiles", whole(2)],
  ["nodeStatusMaxImages podPidsLimit", whole(-1)],
  ["imageGCHighThresholdPercent imageGCLowThresholdPercent", whole(0, 100)],
  ["iptablesMasqueradeBit iptablesDropBit", whole(0, 31)],
  ["oomScoreAdj", whole(-1000, 1000)],
  ["readOnlyPort", whole(0, 65535)],
  ["memoryThrottlingFactor", kind("a number over 0, and up to 1", z.number().gt(0).max(1))],
  [
    `podLogsDir staticPodURL tlsCertFile tlsPrivateKeyFile kubeletCgroups systemCgroups cgroupRoot podCIDR resolvConf
     contentType reservedSystemCPUs showHiddenMetricsForVersion systemReservedCgroup kubeReservedCgroup volumePluginDir
     providerID imageServiceEndpoint imagePullCredentialsVerificationPolicy`,
    kind("text, in quotes if it looks like a number", z.string()),
  ],
  ["tlsCipherSuites allowedUnsafeSysctls preloadedImagesVerificationAllowlist", kind("a list of texts", texts)],
  ["clusterDNS", kind("a list of IP addresses", z.array(z.string().refine(isIp)))],
  ["containerLogMaxSize", kind("a size, such as 10Mi", quantity)],
  ["tlsMinVersion", oneOf("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")],
  ["cpuManagerPolicy", oneOf("none", "static")],
  ["memoryManagerPolicy", oneOf("None", "Static")],
  ["topologyManagerPolicy", oneOf("none", "best-effort", "restricted", "single-numa-node")],
  ["topologyManagerScope", oneOf("container", "pod")],
  ["hairpinMode", oneOf("promiscuous-bridge", "hairpin-veth", "none")],
  ["configMapAndSecretChangeDetectionStrategy", oneOf("Get", "Cache", "Watch")],
  [
    "enforceNodeAllocatable",
    kind(
      "a list among pods, system-reserved, kube-reserved and none",
      z.array(z.string().regex(/^(pods|none|(system|kube)-reserved(-compressible)?)$/)),
    ),
  ],
  ["featureGates", kind("a mapping to true or false", z.record(z.string(), z.boolean()))],
  [
    "systemReserved kubeReserved",
    byName(["cpu", "memory", "ephemeral-storage", "pid"], quantity, 'amounts as text, such as 500m or "1"'),
  ],
  [
    "evictionHard evictionSoft evictionMinimumReclaim",
    byName(SIGNALS, quantity.or(z.string().regex(PERCENTAGE)), "amounts, such as 500Mi or 10%"),
  ],
  ["evictionSoftGracePeriod", byName(SIGNALS, duration, "times, such as 1m")],
  [
    "cpuManagerPolicyOptions topologyManagerPolicyOptions qosReserved",
    kind("a mapping to texts, in quotes", z.record(z.string(), z.string())),
  ],
  ["staticPodURLHeader", kind("a mapping to lists of texts", z.record(z.string(), texts))],
  ["memorySwap logging tracing crashLoopBackOff userNamespaces", kind("a mapping", z.record(z.string(), z.unknown()))],
  ["shutdownGracePeriodByPodPriority reservedMemory", kind("a list of mappings", z.array(z.looseObject({})))],
];

export const KUBELET_FIELDS: ReadonlyMap<string, z.ZodType> = new Map(
  KINDS.flatMap(([names, schema]) => names.split(/\s+/).map((name) => [name, schema] as const)),
);

/** The minor version that a field came with, if the oldest one that nestor mounts lacks it. */
export const FIRST_MINOR: Readonly<Record<string, number>> = {
  singleProcessOOMKill: 32,
  crashLoopBackOff: 32,
  mergeDefaultEvictionSettings: 33,
  userNamespaces: 33,
  imagePullCredentialsVerificationPolicy: 33,
  preloadedImagesVerificationAllowlist: 33,
};

const NEEDED = "The cluster needs it as it is.";
/** The fields that a site may not set, each with what to do instead. */
export const RESERVED_FIELDS: ReadonlyMap<string, string> = new Map([
  ["address", "Use nodes[].private_address."],
  ["clusterDomain", "Use network.cluster_domain."],
  ["registerWithTaints", "Use nodes[].taints."],
  ...`apiVersion kind enableServer port healthzPort healthzBindAddress staticPodPath cgroupDriver containerRuntimeEndpoint
      authentication authorization registerNode runOnce`
    .split(/\s+/)
    .map((name): [string, string] => [name, NEEDED]),
]);
