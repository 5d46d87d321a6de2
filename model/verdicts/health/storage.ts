import { DEFAULT_CLASS_ANNOTATION } from "../../topology/storage";
import { fail, ok, type Finding, type Live } from "./live";
import type { Workload } from "./objects";

export type CephCluster = Live<
  unknown,
  { phase: string; message: string; ceph: { health?: string; details?: Record<string, { message?: string }> } }
>;

/** A manager module that crashed once at start-up keeps this warning for two weeks, and harms nothing. */
const HARMLESS_WARNING = "RECENT_MGR_MODULE_CRASH";

export function classifyDefaultClass(classes: readonly Live[], name: string): Finding {
  const defaults = classes
    .filter(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] === "true")
    .map(({ metadata }) => metadata.name);
  if (defaults.length === 0) return fail(`no storage class is the default; ${name} should be`);
  if (defaults.length === 1 && defaults[0] === name) return ok(`${name} is the default storage class`);
  return fail(`the default storage class is ${defaults.join(" and ")}; it should be ${name} alone`);
}

/** A cluster with no OSD and no pool is HEALTH_OK too, so the OSDs are counted. With `expected` 0, one is enough. */
export function classifyCeph({ status }: CephCluster, osds: readonly Workload[], expected: number): Finding {
  if (status?.phase !== "Ready") {
    return fail(`is ${status?.phase ?? "not started"}${status?.message ? `: ${status.message}` : ""}`);
  }
  const { health, details = {} } = status.ceph ?? {};
  if (!health) return fail("reports no health yet");
  const isHarmless = health === "HEALTH_WARN" && Object.keys(details).join() === HARMLESS_WARNING;
  if (health !== "HEALTH_OK" && !isHarmless) {
    const causes = Object.entries(details).map(([code, { message }]) => (message ? `${code}: ${message}` : code));
    return fail(`is ${health}${causes.length > 0 ? ` (${causes.join("; ")})` : ""}`);
  }
  const up = osds.filter((osd) => (osd.status?.readyReplicas ?? 0) > 0).length;
  if (expected > 0 ? up !== expected : up === 0) return fail(`has ${up} OSDs up, not ${expected || "1 or more"}`);
  return ok(`is ${health} with ${up} OSDs`);
}
