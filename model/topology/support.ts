// Which Kubernetes the pinned parts run on, and what upstream no longer maintains. Each figure is from the part's own docs.
import { Refusal } from "../common/errors";
import type { Supply, Topology } from "./types";
import { minorNumber, NEWEST_MOUNTED_MINOR, PREBUILT_MINOR } from "./versions";

export interface Support {
  readonly name: string;
  readonly minor: string;
  readonly phase: string;
  /** What `without` calls it. */
  readonly part?: string;
  /** The oldest and the newest minor of Kubernetes that its makers support or test. */
  readonly kubernetes: readonly [number, number];
  readonly source: string;
}

export const SUPPORT: readonly Support[] = [
  { name: "Rook", minor: "1.19", phase: "ceph", kubernetes: [30, 35], source: "Its quickstart" },
  { name: "cert-manager", minor: "1.20", phase: "cert-manager", kubernetes: [32, 35], source: "Supported releases" },
  { name: "Argo CD", minor: "3.4", phase: "gitops", part: "argocd", kubernetes: [32, 35], source: "Tested versions" },
  { name: "CloudNativePG", minor: "1.30", phase: "dataops", kubernetes: [30, 36], source: "Supported releases" },
];

/** For a new cluster whose file names no version. Every part counts, so that any layer can be added later. */
export function defaultMinor(supply: Supply): string {
  if (supply === "bundle") return PREBUILT_MINOR;
  return `1.${Math.min(NEWEST_MOUNTED_MINOR, ...SUPPORT.map(({ kubernetes: [, newest] }) => newest))}`;
}

/** From kubernetes.io/releases, and containerd's RELEASES.md. */
export const END_OF_LIFE = {
  Kubernetes: {
    "1.30": "2025-07-15",
    "1.31": "2025-11-11",
    "1.32": "2026-02-28",
    "1.33": "2026-06-28",
    "1.34": "2026-10-27",
    "1.35": "2027-02-28",
    "1.36": "2027-06-28",
    "1.37": "2027-10-28",
  },
  containerd: { "2.1": "2026-07-03", "2.2": "2026-11-06", "2.3": "2028-04-30" },
} as const;
const DASHBOARD_ARCHIVED = "2026-01-21";

/** The parts of these phases that do not run on this minor. */
export function unsupportedOn(minor: number, { without }: Topology, phases: readonly string[]): Support[] {
  return SUPPORT.filter(
    ({ phase, part = "", kubernetes: [oldest, newest] }) =>
      phases.includes(phase) && !without.includes(part) && (minor < oldest || minor > newest),
  );
}

/** Those of them for which it is too new. */
function outgrownAt(minor: number, topology: Topology, phases: readonly string[]): Support[] {
  return unsupportedOn(minor, topology, phases).filter(({ kubernetes: [, newest] }) => minor > newest);
}

export function describeSupport({ name, minor, kubernetes: [oldest, newest] }: Support): string {
  return `${name} ${minor} supports Kubernetes 1.${oldest} to 1.${newest}`;
}

/** A cluster stays at the minor that it runs, and may always climb towards its parts' range. */
export function refuseUnsupported(topology: Topology, phases: readonly string[], running: string | undefined): void {
  const minor = minorNumber(topology.kubernetesVersion);
  if (running && minorNumber(running) >= minor) return;
  const unfit = running ? outgrownAt(minor, topology, phases) : unsupportedOn(minor, topology, phases);
  if (unfit.length === 0) return;
  throw new Refusal(
    `kubernetes.version is ${topology.kubernetesVersion}, and ${unfit.map(describeSupport).join(", and ")}. Choose a ` +
      `version in that range, or do without ${[...new Set(unfit.map(({ phase }) => phase))].join(", ")}.`,
  );
}

/** For phases that a running cluster is about to get. Kubernetes has no downgrade, so no other version helps. */
export function refuseOutgrown(topology: Topology, phases: readonly string[]): void {
  const minor = minorNumber(topology.kubernetesVersion);
  const unfit = outgrownAt(minor, topology, phases);
  if (unfit.length === 0) return;
  throw new Refusal(
    `this cluster runs Kubernetes 1.${minor}, and ${unfit.map(describeSupport).join(", and ")}. ` +
      `Do without ${unfit.map(({ phase }) => phase).join(", ")} until a release of nestor has a later one.`,
  );
}

export interface EndOfLife {
  readonly name: string;
  readonly since: string;
  /** What to go to. */
  readonly next: string;
}

function endOf(name: keyof typeof END_OF_LIFE, version: string, next: string): EndOfLife[] {
  const minor = /\d+\.\d+/.exec(version)?.[0] ?? "";
  const since = (END_OF_LIFE[name] as Readonly<Record<string, string>>)[minor];
  return since ? [{ name: `${name} ${minor}`, since, next }] : [];
}

/** `containerd` has the pinned minor, and the versions that run where those are known. */
export function pastEndOfLife(
  topology: Topology,
  phases: readonly string[],
  containerd: { readonly pinned: string; readonly running: readonly string[] },
  now: Date,
): EndOfLife[] {
  const next = minorNumber(topology.kubernetesVersion) + 1;
  const [blocker] = outgrownAt(next, topology, phases);
  const step = blocker
    ? `Go to 1.${next} with a later release of nestor: ${describeSupport(blocker)}.`
    : `Go to 1.${next}, in kubernetes.version.`;
  const maintained = Object.keys(END_OF_LIFE.containerd).at(-1);
  const runtime = `Go to ${maintained}, which ${containerd.pinned === maintained ? "the next upgrade of Kubernetes" : "a later release of nestor"} installs.`;
  const dashboard = { name: "The Kubernetes dashboard", since: DASHBOARD_ARCHIVED, next: "Add `retire: [dashboard]`." };
  const all = [
    ...endOf("Kubernetes", topology.kubernetesVersion, step),
    ...(containerd.running.length > 0 ? containerd.running : [containerd.pinned]).flatMap((version) =>
      endOf("containerd", version, runtime),
    ),
    ...(phases.includes("dashboard") ? [dashboard] : []),
  ];
  return [...new Map(all.map((one) => [one.name, one])).values()].filter(({ since }) => new Date(since) < now);
}

export function describeEndOfLife({ name, since, next }: EndOfLife): string {
  return `${name} has not been maintained since ${since}. ${next}`;
}
