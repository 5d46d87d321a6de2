import type { Backend, Hardening } from "./types";

export interface PhaseRow {
  readonly name: string;
  readonly summary: string;
  /** Direct needs. `CLASS` and `S3` stand for the backend's phases. Without any, the phase needs `bootstrap`. */
  readonly needs?: readonly string[];
  /** It follows from the rest of the file, so it can't be declared as a layer. */
  readonly implied?: true;
  /** The only backend on which it exists. */
  readonly backend?: Backend;
}

const CLASS = "<storage class>";
const S3 = "<S3 store>";

const PROVIDERS: Record<Backend, Readonly<Record<string, string>>> = {
  ceph: { [CLASS]: "sc", [S3]: "datalake" },
  // SeaweedFS is mounted by `monitoring`, its first user.
  "local-path": { [CLASS]: "storage-simple", [S3]: "monitoring" },
};

/** The frozen graph. Rows are in mount order, so each comes after all that it needs. */
export const PHASES: readonly PhaseRow[] = [
  { name: "machines", summary: "A bench's VMs or containers", needs: [], implied: true },
  { name: "bootstrap", summary: "Kubernetes and its CNI", needs: ["machines"], implied: true },
  { name: "ceph", summary: "Rook and the Ceph cluster", backend: "ceph" },
  { name: "sc", summary: "Ceph's storage classes", needs: ["ceph"], backend: "ceph" },
  { name: "hardening", summary: "Security settings of the hosts", implied: true },
  { name: "storage-simple", summary: "The local-path storage class" },
  { name: "datalake", summary: "Ceph's S3 store", needs: ["ceph", "sc"], backend: "ceph" },
  { name: "cert-manager", summary: "The internal certificate authority" },
  { name: "metrics-server", summary: "The resource metrics API" },
  { name: "volume-snapshots", summary: "Daily snapshots of Ceph volumes", needs: ["sc"], backend: "ceph" },
  { name: "monitoring", summary: "Prometheus, Grafana, Loki and Mailpit", needs: [CLASS, S3, "cert-manager"] },
  { name: "gitops", summary: "Gitea and Argo CD", needs: [CLASS, "cert-manager"] },
  { name: "registry", summary: "The image registry", needs: [CLASS] },
  { name: "dataops", summary: "PostgreSQL, Dagster and Marquez", needs: [CLASS, S3, "cert-manager", "registry"] },
  { name: "gitops-seed", summary: "The first repository and its Application", needs: ["gitops"] },
  { name: "mlflow", summary: "MLflow tracking", needs: [S3, "registry", "dataops"] },
  { name: "buildkit", summary: "The image builder", needs: ["registry"] },
  { name: "portal", summary: "A page of the platform's endpoints" },
  { name: "gitea-runner", summary: "Gitea's CI runner", needs: ["gitops", "registry", "buildkit"] },
  { name: "dashboard", summary: "The Kubernetes dashboard, which is archived upstream" },
  { name: "backup-schedule", summary: "The timers for backups, and for copies of etcd on other nodes", implied: true },
  { name: "watch", summary: "The control nodes' own checks, and their messages", implied: true },
];

/** The phases that can't be retired, and why. */
export const PERMANENT: Readonly<Record<string, string>> = {
  machines: "the cluster runs on it",
  bootstrap: "it is the cluster",
  hardening: "it is no layer, and has no workload",
  "backup-schedule": "it is no layer, and follows from `backups` and the nodes",
  watch: "it is no layer, and follows from `alerts`",
  ceph: "its workloads are what serves the data",
  sc: "every volume of a Ceph stack comes from it",
};

export const PHASE_NAMES: readonly string[] = PHASES.map(({ name }) => name);

/** The phase that gives a backend its default storage class. */
export function storagePhaseOf(backend: Backend): string {
  return PROVIDERS[backend][CLASS] ?? "";
}

export function phaseRow(name: string): PhaseRow | undefined {
  return PHASES.find((row) => row.name === name);
}

export function phasesOn(backend: Backend): string[] {
  return PHASES.filter((row) => (row.backend ?? backend) === backend).map(({ name }) => name);
}

export function inMountOrder(phases: Iterable<string>): string[] {
  const given = new Set(phases);
  return PHASE_NAMES.filter((name) => given.has(name));
}

export function directNeeds(phase: string, backend: Backend): string[] {
  const needs = (phaseRow(phase)?.needs ?? ["bootstrap"]).map((need) => PROVIDERS[backend][need] ?? need);
  return inMountOrder(needs).filter((need) => need !== phase);
}

/**
 * What a phase lets finish first without needing it, so that no rollback follows from it.
 * The tag `upgrade` drains and reboots nodes, which nothing can mount through. The timers of two phases each write
 * their key to the nodes' one authorized_keys.
 */
export function awaitedBy(phase: string, { enabled, tags }: Hardening): string[] {
  const isLater = !["machines", "bootstrap", "hardening"].includes(phase);
  const reboots = enabled && tags.includes("upgrade") && isLater;
  return [...(reboots ? ["hardening"] : []), ...(phase === "watch" ? ["backup-schedule"] : [])];
}

/** The phases with all that they need, in mount order. */
export function withNeeds(phases: Iterable<string>, backend: Backend): string[] {
  const closure = new Set(phases);
  for (const phase of closure) for (const need of directNeeds(phase, backend)) closure.add(need);
  return inMountOrder(closure);
}

/** All that needs `phase`, directly or not, in the order of `needs`, whose keys must be in mount order. */
export function dependentsOf(phase: string, needs: Readonly<Record<string, readonly string[]>>): string[] {
  const closure = [phase];
  for (const [name, needed] of Object.entries(needs)) {
    if (needed.some((need) => closure.includes(need))) closure.push(name);
  }
  return closure.slice(1);
}

/** The whole graph of a backend, in mount order. */
export function allNeeds(backend: Backend): Record<string, string[]> {
  return Object.fromEntries(phasesOn(backend).map((phase) => [phase, directNeeds(phase, backend)]));
}

/** Each profile declares itself, and those before it, as layers. */
export const PROFILES = ["base", "metrics", "store", "obs", "dataops"] as const;
export type Profile = (typeof PROFILES)[number];

export function aliasesOn(backend: Backend): ReadonlyMap<string, readonly string[]> {
  return new Map([
    ["base", []],
    ["metrics", ["metrics-server"]],
    ["store", backend === "ceph" ? ["ceph", "sc", "datalake"] : ["storage-simple"]],
    ["storage", ["store"]],
    ["obs", ["monitoring"]],
    ["atlas", ["metrics", "store", "obs", "gitops", "dataops", "gitops-seed", "mlflow", "portal"]],
    ["build", ["buildkit", "gitea-runner"]],
  ]);
}

export const LAYER_PHASES: readonly string[] = PHASES.filter((row) => !row.implied).map(({ name }) => name);
export const LAYER_NAMES: readonly string[] = [...LAYER_PHASES, ...aliasesOn("local-path").keys()];

export function layersOfProfile(profile: Profile): string[] {
  return PROFILES.slice(1, PROFILES.indexOf(profile) + 1);
}

/** Replaces aliases by their phases. */
export function expandLayers(layers: readonly string[], backend: Backend): string[] {
  const aliases = aliasesOn(backend);
  const expand = (layer: string): string[] => aliases.get(layer)?.flatMap(expand) ?? [layer];
  return [...new Set(layers.flatMap(expand))];
}

/** The phases that `layers` may name on a backend, in mount order. */
export function layersOn(backend: Backend): string[] {
  return phasesOn(backend).filter((phase) => LAYER_PHASES.includes(phase));
}

/** The sections of the portal's page, in order. An endpoint's `layer` names one. */
export const SECTIONS = [
  { name: "platform", title: "Platform", colour: "var(--accent)" },
  { name: "monitoring", title: "Monitoring", colour: "light-dark(#c2500f, #ffa46b)" },
  { name: "gitops", title: "GitOps", colour: "light-dark(#0b7a85, #5fd0dc)" },
  { name: "dataops", title: "DataOps", colour: "light-dark(#b02f84, #f596d3)" },
] as const;
