// Which phases a run applies, which it leaves as they are, and which it retires.
import { Refusal } from "../common/errors";
import type { KubeObject } from "../phase/kube-object";
import { deletesClaims, holdsData } from "../phase/stateless";
import { namesOfPhase } from "../topology/addons";
import { isDisposable } from "../topology/destruction";
import type { Topology } from "../topology/types";
import type { RecordedPhase } from "./state";

/** The part of the plan that a command was asked for. */
export interface Scope {
  readonly only?: readonly string[];
  readonly skip?: readonly string[];
  /** The phases whose programs may change version. */
  readonly upgrade?: readonly string[];
  /** The digest of the earlier declaration that the one phase of `only` goes back to. */
  readonly revertTo?: string;
  /** A restore mounts the storage that it is about to fill. */
  readonly isOfRestore?: true;
}

/** Why a run does not apply what the file says of a phase. */
export interface Standing {
  readonly state: "held" | "kept" | "skipped" | "retired";
  /** Completes "web is …". */
  readonly reason: string;
}

/** Of a phase that runs other versions than it declares. */
export interface VersionFacts {
  readonly reason: string;
  /** It runs as another tool left it, so the phases that need it can go on, though it is not mounted. */
  readonly isTakenOver: boolean;
}

export interface ScopeFacts {
  readonly topology: Topology;
  /** The phases of the file, in mount order, with their needs. */
  readonly needs: Readonly<Record<string, readonly string[]>>;
  readonly recorded: readonly RecordedPhase[];
  /** The reason of each live hold, by phase. */
  readonly holds: ReadonlyMap<string, string>;
  readonly keptVersions?: ReadonlyMap<string, VersionFacts>;
  readonly scope?: Scope;
}

export const SKIPPED: Standing = { state: "skipped", reason: "left out of this run" };
const RETIRED: Standing = { state: "retired", reason: "retired, and keeps its data" };

/** That of an add-on which was renamed and retired before a run had changed its name. */
export function presentName({ retiredAs = {} }: Topology, phase: string): string {
  return (Object.hasOwn(retiredAs, phase) && retiredAs[phase]) || phase;
}

/** A phase is never taken from under one that needs it. */
function refuseOrphans({ topology, needs, recorded }: ScopeFacts, standings: ReadonlyMap<string, Standing>): void {
  const inFile = Object.keys(needs).flatMap((name) => namesOfPhase(topology, name));
  for (const { name, needs: needed, isRetired } of recorded) {
    const own = standings.get(name);
    for (const need of own ? needed : []) {
      const theirs = standings.get(need)?.state;
      if (own?.state === "retired" || isRetired) {
        if (theirs || inFile.includes(need)) continue;
        throw new Refusal(`the retired phase ${name} keeps its data on ${need}. Declare ${need}, or retire it too.`);
      }
      if (theirs === "retired" || (!theirs && !inFile.includes(need)))
        throw new Refusal(`${need} can't go while ${name} needs it, and ${name} is ${own?.reason}.`);
    }
  }
}

/** By phase, under its name in the file and its former ones. A phase that has none is applied, or removed. */
export function standingsOf(facts: ScopeFacts): Map<string, Standing> {
  const { topology, needs, recorded, holds, keptVersions, scope: { only, skip = [] } = {} } = facts;
  const standings = new Map<string, Standing>();
  const recordOf = (phase: string): RecordedPhase | undefined =>
    recorded.find(({ name }) => namesOfPhase(topology, phase).includes(name));
  const isAmong = (list: readonly string[], phase: string): boolean =>
    [...namesOfPhase(topology, phase), presentName(topology, phase)].some((name) => list.includes(name));
  const leftOut = (phase: string): Standing | undefined => {
    const reason = recordOf(phase) && namesOfPhase(topology, phase).flatMap((name) => holds.get(name) ?? [])[0];
    if (reason) return { state: "held", reason };
    return isAmong(skip, phase) || (only && !isAmong(only, phase)) ? SKIPPED : undefined;
  };
  const isMounted = (phase: string): boolean => recordOf(phase)?.ready === true && !recordOf(phase)?.isRetired;

  const running = new Set<string>();
  for (const [phase, needed] of Object.entries(needs)) {
    const lacking = needed.find((need) => standings.has(need) && !isMounted(need) && !running.has(need));
    const [chosen, kept] = [leftOut(phase), keptVersions?.get(phase)];
    if (!chosen && lacking && only)
      throw new Refusal(`${phase} needs ${lacking}, which is not mounted, and is ${standings.get(lacking)?.reason}.`);
    // A command that names the phase must not end as if it had applied it.
    if (!chosen && kept && only) throw new Refusal(`${phase} is ${kept.reason}`);
    if (kept?.isTakenOver && !lacking) running.add(phase);
    const unmet: Standing | undefined = lacking
      ? { ...SKIPPED, reason: `left out, since it needs ${lacking}` }
      : kept && { state: "kept", reason: kept.reason };
    const standing = chosen ?? unmet;
    if (standing) for (const name of namesOfPhase(topology, phase)) standings.set(name, standing);
  }
  const inFile = Object.keys(needs).flatMap((name) => namesOfPhase(topology, name));
  for (const { name, isRetired } of recorded.filter((phase) => !inFile.includes(phase.name))) {
    // Only a disposable bench loses the data once the name has left `retire`.
    const retires =
      topology.retiredPhases?.includes(presentName(topology, name)) || (isRetired && !isDisposable(topology));
    const standing = leftOut(name) ?? (retires ? RETIRED : undefined);
    if (standing) standings.set(name, standing);
  }
  refuseOrphans(facts, standings);
  return standings;
}

/**
 * What a retired phase keeps. An operator's pods may outlive it, so the policies that fence them stay too. So do the
 * classes of its volumes, and the admission policy that keeps those from being erased.
 */
export function outlivesRetirement(object: KubeObject): boolean {
  const retainsVolumes = /AdmissionPolicy/.test(object.kind) && object.metadata.name.startsWith("nestor-retain-");
  return holdsData(object) || retainsVolumes || /^(Secret|StorageClass|(Cilium)?NetworkPolicy)$/.test(object.kind);
}

/** Such a workload can neither stay nor go. */
export function refuseLosingClaims(phase: string, objects: readonly KubeObject[]): void {
  const owner = objects.find((object) => deletesClaims(object, "whenDeleted"));
  if (!owner) return;
  throw new Refusal(
    `retiring ${phase} would delete the claims of the ${owner.kind} ${owner.metadata.name}. Nothing was deleted.\n` +
      "First set its persistentVolumeClaimRetentionPolicy to Retain: in the file, with an `up`, or by hand if it was set so.",
  );
}
