import { NestorError } from "../../model/errors";
import { directNeeds, PHASES, type PhaseRow } from "../../model/graph";
import { SOURCES } from "../../model/sources";
import { code, table } from "./markdown";

/** How far the tests take each phase. docs/phases.md says what the two levels mean. */
const LEVELS: Readonly<Record<string, string>> = {
  machines: "Run, on the sandbox",
  bootstrap: "Run",
  ceph: "API",
  sc: "API",
  hardening: "Run, but for auditd and smartd",
  "storage-simple": "Run",
  datalake: "API",
  "cert-manager": "API",
  "metrics-server": "Run",
  "volume-snapshots": "API",
  monitoring: "API; Run for SeaweedFS and Mailpit",
  gitops: "API; Run for Gitea",
  registry: "Run",
  dataops: "API",
  "gitops-seed": "API; Run for the repository and its webhook",
  mlflow: "API",
  buildkit: "API",
  portal: "Run",
  "gitea-runner": "API",
  dashboard: "API",
};

function levelOf(name: string): string {
  const level = LEVELS[name];
  if (!level) throw new NestorError(`The phase ${name} has no level. Give it one in tools/docs/phase-reference.ts.`);
  return level;
}

function needsOf({ name, backend }: PhaseRow): string {
  const [local, ceph] = [directNeeds(name, backend ?? "local-path"), directNeeds(name, backend ?? "ceph")];
  const onBoth = local.filter((need) => ceph.includes(need));
  const [localOnly = "", cephOnly = ""] = [local, ceph].map((needs) =>
    code(needs.filter((need) => !onBoth.includes(need))),
  );
  return [code(onBoth), localOnly && `on local-path ${localOnly}; on Ceph ${cephOnly}`].filter(Boolean).join("; ");
}

export function phaseBlocks(): Record<string, string> {
  const rows = PHASES.map((row) => [code([row.name]), row.summary, needsOf(row), levelOf(row.name)]);
  return { phases: table(["Phase", "Mounts", "Needs", "Level"], rows) };
}

export function sourceBlocks(): Record<string, string> {
  const rows = SOURCES.map(({ id, version, kind }) => [
    code([id]),
    version,
    kind === "manifest" ? "manifests" : "chart",
  ]);
  return { sources: table(["Source", "Version", "Kind"], rows) };
}
