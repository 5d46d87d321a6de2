// The programs whose upgrade can't be undone. Their phase stays as it is until the operator asks for that by name.
import { imagesIn } from "./plan-contents";
import type { PhasePlan } from ".";
import type { Check } from "./checks";
import type { KubeObject, ObjectRef } from "./kube-object";

export interface Program {
  readonly name: string;
  /** The object, among those of the phase, that says its version. */
  readonly object: ObjectRef;
  /** It is given the declared object, and the live one. Undefined if the object does not say. */
  versionOf(object: KubeObject): string | undefined;
  /** A line of the plan of its upgrade. */
  readonly restarts: string;
  /** For a number that the operator may raise by hand: the declared object with the one that runs. */
  follow?(declared: KubeObject, running: string): KubeObject;
  /** Its makers support no upgrade that skips a minor version. */
  readonly skipsNoMinor?: true;
}

export interface Upgrades {
  readonly programs: readonly Program[];
  /** What must hold of the versions that run, before they are left. */
  readonly healthy: readonly Check[];
  /** For a phase with one program: its plan at the version that runs, so that the rest of it still applies. */
  planAt?(version: string): PhasePlan | undefined;
}

export interface VersionGap {
  readonly program: Program;
  /** Undefined if it runs, and does not say which version. */
  readonly running?: string;
  readonly pinned: string;
}

/** The tag, if it starts with a number. The start of the digest follows, since a tag such as `18` moves. */
export function versionOfImage(reference: unknown): string | undefined {
  const [, tag, digest] = /:v?(\d[\w.-]*)(?:@sha256:(\w{12})\w*)?$/.exec(String(reference)) ?? [];
  return String(reference).includes(`@sha256:${tag}`) ? undefined : tag && (digest ? `${tag}@${digest}` : tag);
}

/** A program that a Deployment runs from an image called `image`, on whichever registry. */
export function deployed(name: string, place: Omit<ObjectRef, "resource">, image: string, restarts: string): Program {
  const isIts = (reference: string): boolean => reference.split("/").at(-1)?.split(/[:@]/)[0] === image;
  return {
    name,
    object: { resource: "deployment.apps", namespace: place.namespace, name: place.name },
    versionOf: (object) => versionOfImage(imagesIn([object]).find(isIts)),
    restarts,
  };
}

const tagOf = (version: string): string => version.replace(/@.*/, "");
const numbersOf = (version: string): number[] => (/^\d+(\.\d+)*/.exec(version)?.[0] ?? "").split(".").map(Number);

/** A site's mirror may name an image by its tag alone. */
export function isSameVersion(one: string, other: string): boolean {
  return one === other || one === tagOf(other) || tagOf(one) === other;
}

/** Both versions, with their digests only where nothing else tells them apart. */
export function versionsOf({ running, pinned }: VersionGap): [running: string, pinned: string] {
  if (!running) return ["of an unknown version", tagOf(pinned)];
  return tagOf(running) === tagOf(pinned) ? [running, pinned] : [tagOf(running), tagOf(pinned)];
}

export function describeGap(gap: VersionGap): string {
  const [running, pinned] = versionsOf(gap);
  return `${gap.program.name} ${running} (nestor has ${pinned})`;
}

/** The first number in which the two versions differ: its place, and how far the pinned one is above. */
function stepOf({ running = "", pinned }: VersionGap): { at: number; step: number } {
  const [live, wanted] = [numbersOf(running), numbersOf(pinned)];
  const at = live.findIndex((number, index) => index < wanted.length && number !== wanted[index]);
  return { at, step: (wanted[at] ?? 0) - (live[at] ?? 0) };
}

export const isAhead = (gap: VersionGap): boolean => stepOf(gap).step < 0;

/** Why no upgrade leads from the version that runs to the pinned one, with the way out. */
export function objectionTo(gap: VersionGap): string | undefined {
  const { program, running } = gap;
  const [from, to] = versionsOf(gap);
  if (!running) return `${program.name} may be newer than ${to}. Name its image by a tag that has its version.`;
  const [live, { at, step }] = [numbersOf(running), stepOf(gap)];
  if (step < 0)
    return `${program.name} would be downgraded from ${from} to ${to}. Use a release of nestor that has ${from} or later.`;
  if (program.skipsNoMinor && at === 1 && step > 1)
    return `${program.name} can't skip a minor version on its way from ${from} to ${to}. Upgrade it to ${live[0]}.${(live[1] ?? 0) + 1} first.`;
  return undefined;
}
