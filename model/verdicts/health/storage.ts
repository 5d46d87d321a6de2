import { DEFAULT_CLASS_ANNOTATION } from "../../topology/storage";
import { fail, ok, type Finding, type Live } from "./live";
import type { Workload } from "./objects";

interface CephReport {
  readonly health?: string;
  readonly details?: Record<string, { message?: string; severity?: string }>;
  /** Counts of daemons, by a line such as `ceph version 20.2.4 (…) tentacle`. */
  readonly versions?: { readonly overall?: Record<string, number> };
}

export type CephCluster = Live<
  { cephVersion: { image?: string } },
  { phase: string; message: string; version: { image?: string; version?: string }; ceph: CephReport }
>;

/** Nothing can clear these while the nodes' kernels know only Ceph's older cipher, as all before Linux 7.0 do. */
export const OLD_CIPHER_WARNINGS = [
  "CLIENT_KEY_TYPE",
  "KEYS_ALLOWED",
  "KEYS_CREATABLE",
  "ROTATING_SERVICE_KEY_TYPE",
].map((code) => `AUTH_INSECURE_${code}`);
/** A manager module that crashed once at start-up keeps the first for two weeks, and harms nothing. */
const HARMLESS_WARNINGS = ["RECENT_MGR_MODULE_CRASH", ...OLD_CIPHER_WARNINGS];

export function classifyDefaultClass(classes: readonly Live[], name: string): Finding {
  const defaults = classes
    .filter(({ metadata }) => metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] === "true")
    .map(({ metadata }) => metadata.name);
  if (defaults.length === 0) return fail(`no storage class is the default; ${name} should be`);
  if (defaults.length === 1 && defaults[0] === name) return ok(`${name} is the default storage class`);
  return fail(`the default storage class is ${defaults.join(" and ")}; it should be ${name} alone`);
}

/** HEALTH_OK too, if all its warnings are harmless. */
export function effectiveHealth({ health, details = {} }: CephReport = {}): string | undefined {
  const codes = Object.keys(details);
  const isHarmless = codes.length > 0 && codes.every((code) => HARMLESS_WARNINGS.includes(code));
  return health === "HEALTH_WARN" && isHarmless ? "HEALTH_OK" : health;
}

/** As it would be without the health checks whose codes start so. */
export function withoutChecks(cluster: CephCluster, start: string): CephCluster {
  const all = Object.entries(cluster.status?.ceph?.details ?? {});
  const others = all.filter(([code]) => !code.startsWith(start));
  if (others.length === all.length) return cluster;
  const severities = others.map(([, { severity }]) => severity ?? "HEALTH_WARN");
  const health = severities.find((severity) => severity === "HEALTH_ERR") ?? severities[0] ?? "HEALTH_OK";
  const ceph = { ...cluster.status?.ceph, health, details: Object.fromEntries(others) };
  return { ...cluster, status: { ...cluster.status, ceph } };
}

/** A cluster with no OSD and no pool is HEALTH_OK too, so the OSDs are counted. With `expected` 0, one is enough. */
export function classifyCeph({ status }: CephCluster, osds: readonly Workload[], expected: number): Finding {
  if (status?.phase !== "Ready") {
    return fail(`is ${status?.phase ?? "not started"}${status?.message ? `: ${status.message}` : ""}`);
  }
  const { health, details = {} } = status.ceph ?? {};
  if (!health) return fail("reports no health yet");
  const harmful = Object.entries(details).filter(([code]) => !HARMLESS_WARNINGS.includes(code));
  if (effectiveHealth(status.ceph) !== "HEALTH_OK") {
    const causes = harmful.map(([code, { message }]) => (message ? `${code}: ${message}` : code));
    return fail(`is ${health}${causes.length > 0 ? ` (${causes.join("; ")})` : ""}`);
  }
  const up = osds.filter((osd) => (osd.status?.readyReplicas ?? 0) > 0).length;
  if (expected > 0 ? up !== expected : up === 0) return fail(`has ${up} OSDs up, not ${expected || "1 or more"}`);
  return ok(`is ${health} with ${up} OSDs`);
}

/** Rook reports the former release as healthy until it begins, and serves all along. */
function upgradeIn({ spec, status }: CephCluster): Finding | undefined {
  const { image, version = "" } = status?.version ?? {};
  const [wanted, said] = [spec?.cephVersion?.image, status?.message ? `: ${status.message}` : ""];
  if (image && wanted && image !== wanted) return fail(`has not begun its upgrade to ${wanted}${said}`);
  const release = version.replace(/-.*/, "");
  const behind = Object.entries(status?.ceph?.versions?.overall ?? {}).filter(
    ([line]) => !line.includes(` ${release}`),
  );
  const count = behind.reduce((sum, [, daemons]) => sum + daemons, 0);
  return count > 0 ? fail(`is upgrading to ${release}, with ${count} daemons to go${said}`) : undefined;
}

/** A scrub has found one, and the other copies serve. An object that is unfound has none left. */
function isBadCopy([code, { message = "" }]: [string, { message?: string }]): boolean {
  return code === "OSD_SCRUB_ERRORS" || (code === "PG_DAMAGED" && !message.includes("unfound"));
}

/** For a cluster that is in use. Rook stays `Progressing` for as long as it waits for a dead disk's OSD. */
export function classifyServingCeph(cluster: CephCluster, osds: readonly Workload[], expected: number): Finding {
  const upgrade = upgradeIn(cluster);
  if (upgrade) return upgrade;
  const finding = classifyCeph(cluster, osds, expected);
  const { health = "", details = {} } = cluster.status?.ceph ?? {};
  const errors = Object.entries(details).filter(([, { severity }]) => severity === "HEALTH_ERR");
  const hasBadCopies = errors.length > 0 && errors.every(isBadCopy);
  const serves = (["HEALTH_OK", "HEALTH_WARN"].includes(health) || hasBadCopies) && !("PG_AVAILABILITY" in details);
  if (finding.status === "ok" || !serves) return finding;
  return { ...ok(`${finding.detail}, and still serves all its data`), degraded: true };
}
