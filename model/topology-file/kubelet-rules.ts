import { suggest } from "../common/suggestion";
import type { Topology } from "../topology/types";
import { minorNumber, NEWEST_MOUNTED_MINOR } from "../topology/versions";
import { fieldAt } from "../upstream/objects";
import { FIRST_MINOR, KUBELET_FIELDS, RESERVED_FIELDS } from "./kubelet-fields";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

const PATH = ["kubernetes", "kubelet"];
const UNITS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6, ns: 1e-9 };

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
function* fittingFields(_: TopologyFile, { tuning, kubernetesVersion, driver }: Topology): Iterable<Problem> {
  const set = tuning.kubelet;
  if (Object.entries(set).some(([field, value]) => faultOf(field, value, minorNumber(kubernetesVersion)))) return;
  const seconds = (field: string, usual: string = "0"): number =>
    [...String(set[field] ?? usual).matchAll(/([\d.]+)([a-zµ]+)/g)].reduce(
      (sum, [, amount, unit = ""]) => sum + Number(amount) * (UNITS[unit] ?? 0),
      0,
    );
  const enforced = (set.enforceNodeAllocatable ?? []) as string[];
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
    ...["system", "kube"].map((who): [unknown, string] => [
      enforced.some((one) => one.startsWith(who)) && !set[`${who}ReservedCgroup`],
      `a ${who}ReservedCgroup to enforce ${who}-reserved`,
    ]),
  ];
  for (const [, what] of needs.filter(([fails]) => fails))
    yield { path: PATH, message: `the kubelet would not start. It needs ${what}.` };
}

export const kubeletRules = [knownFields, fittingFields];
