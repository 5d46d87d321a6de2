// The fields of KubeletConfiguration v1beta1, up to Kubernetes 1.37, with the values that the kubelet starts with.
import { z } from "zod";
import { isIp } from "../topology/addresses";
import { amountOf, secondsIn } from "./go-values";

const MOST_INT32 = 2 ** 31 - 1;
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
const lasting = (min: number, max: number = Infinity): z.ZodType =>
  z.string().refine((text) => secondsIn(text) >= min && secondsIn(text) <= max);
const duration = lasting(0);
const quantity = z.string().refine((text) => amountOf(text) >= 0);
const percentage = z.string().regex(PERCENTAGE);
const isCpuSet = (text: string): boolean =>
  /^(\d+(-\d+)?(,\d+(-\d+)?)*)?$/.test(text) &&
  [...text.matchAll(/(\d+)-(\d+)/g)].every(([, first, last]) => Number(first) <= Number(last));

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
     runtimeRequestTimeout evictionPressureTransitionPeriod containerLogMonitorInterval`,
    kind("a time with its unit, such as 30s", duration),
  ],
  ["cpuCFSQuotaPeriod", kind("a time from 1ms to 1s", lasting(0.001, 1))],
  [
    "shutdownGracePeriod shutdownGracePeriodCriticalPods",
    kind("0s, or a time of 1s or more", lasting(0, 0).or(lasting(1))),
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
    `staticPodURL tlsCertFile tlsPrivateKeyFile kubeletCgroups systemCgroups cgroupRoot podCIDR resolvConf
     contentType showHiddenMetricsForVersion systemReservedCgroup kubeReservedCgroup volumePluginDir
     providerID imageServiceEndpoint`,
    kind("text, in quotes if it looks like a number", z.string()),
  ],
  ["podLogsDir", kind("a path in ASCII with no slash at its end", z.string().regex(/^(?!.+\/$)[ -~]*$/))],
  ["reservedSystemCPUs", kind('CPUs by number, in quotes, such as "0-1,4"', z.string().refine(isCpuSet))],
  [
    "tlsCipherSuites",
    kind("a list of Go's names, such as TLS_AES_128_GCM_SHA256", z.array(z.string().regex(/^TLS_\w+$/))),
  ],
  ["tlsCurvePreferences", kind("a list of Go's numbers of curves, such as [29, 23]", z.array(whole(1, 65535)))],
  ["allowedUnsafeSysctls preloadedImagesVerificationAllowlist", kind("a list of texts", texts)],
  ["clusterDNS", kind("a list of IP addresses", z.array(z.string().refine(isIp)))],
  ["containerLogMaxSize", kind("a size, such as 10Mi", quantity)],
  ["tlsMinVersion", oneOf("VersionTLS10", "VersionTLS11", "VersionTLS12", "VersionTLS13")],
  [
    "imagePullCredentialsVerificationPolicy",
    oneOf("NeverVerify", "NeverVerifyPreloadedImages", "NeverVerifyAllowlistedImages", "AlwaysVerify"),
  ],
  ["cpuManagerPolicy", oneOf("none", "static")],
  ["memoryManagerPolicy", oneOf("None", "Static")],
  ["memoryReservationPolicy", oneOf("None", "TieredReservation")],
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
    "evictionHard evictionSoft",
    byName(SIGNALS, quantity.refine(amountOf).or(percentage), "amounts over 0, such as 500Mi or 10%, or 0% for none"),
  ],
  [
    "evictionMinimumReclaim",
    byName(SIGNALS, quantity.or(percentage.refine(parseFloat)), 'amounts, such as 500Mi or 10%, or "0" for none'),
  ],
  ["evictionSoftGracePeriod", byName(SIGNALS, duration, "times, such as 1m")],
  [
    "cpuManagerPolicyOptions topologyManagerPolicyOptions qosReserved defaultPodSysctls",
    kind("a mapping to texts, in quotes", z.record(z.string(), z.string())),
  ],
  ["staticPodURLHeader", kind("a mapping to lists of texts", z.record(z.string(), texts))],
  [
    "memorySwap",
    kind(
      "a swapBehavior of NoSwap or LimitedSwap",
      z.looseObject({ swapBehavior: z.enum(["", "NoSwap", "LimitedSwap"]).nullish() }),
    ),
  ],
  [
    "logging",
    kind(
      "a mapping whose format is text or json, and whose verbosity is a whole number",
      z.looseObject({ format: z.enum(["", "text", "json"]).nullish(), verbosity: whole(0).nullish() }),
    ),
  ],
  [
    "tracing",
    kind(
      "a mapping whose samplingRatePerMillion is up to 1000000",
      z.looseObject({ samplingRatePerMillion: whole(0, 1e6).nullish() }),
    ),
  ],
  [
    "crashLoopBackOff",
    kind(
      "a maxContainerRestartPeriod from 1s to 5m",
      z.looseObject({ maxContainerRestartPeriod: lasting(1, 300).nullish() }),
    ),
  ],
  [
    "userNamespaces",
    kind(
      "an idsPerPod that is a multiple of 65536",
      z.looseObject({ idsPerPod: z.int().positive().multipleOf(65536).nullish() }),
    ),
  ],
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
  tlsCurvePreferences: 36,
  memoryReservationPolicy: 36,
  defaultPodSysctls: 37,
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
