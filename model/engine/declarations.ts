// What a phase declared in its last runs, which state keeps so that `revert` can go back to it from any clone.
import { Refusal } from "../common/errors";
import { READY_MARKER } from "./runner-call";
import type { Scope } from "./scope";
import { commandEnvironment, PHASE_TYPE, phaseOfUrn, type StateResource } from "./state";

export interface Declaration {
  readonly format: 1;
  /** That of the plan, which the ready marker takes once the gate holds. */
  readonly digest: string;
  /** When a run first applied it. */
  readonly date: string;
  /** Its gate held. For the newest, only the ready marker can say. */
  readonly held?: boolean;
  /** Compressed, and encrypted under the stack's seed. */
  readonly plan: string;
}

/** What the plan of a revert says, unless the file has been put back too. */
export const FILE_DIFFERS = "the file still differs from what is reverted to";

/** A gate may hold for a moment on pods that then crash, so the one before the last is kept too. */
const HELD_KEPT = 2;

const IRREVERSIBLE: Readonly<Record<string, string>> = {
  machines: "a change to the machines may have migrated data",
  bootstrap: "a change to Kubernetes may have migrated data",
  ceph: "a change to Ceph may have migrated data",
  "backup-schedule": "the timers' keys and settings come from the file",
  watch: "the watch's key and receivers come from the file",
};

export function isRevertible(phase: string): boolean {
  return !Object.hasOwn(IRREVERSIBLE, phase);
}

export function refuseIrreversible(phase: string): void {
  if (isRevertible(phase)) return;
  throw new Refusal(
    `${IRREVERSIBLE[phase]}, so ${phase} is never reverted. ` +
      "Put the former settings back in the topology, and review `nestor preview`.",
  );
}

/** Newest first. The first is what the last run applied, or began to. */
export function declarationsOf(stored: readonly StateResource[], phase: string): readonly Declaration[] {
  const components = stored.filter(({ urn, type }) => type.startsWith(PHASE_TYPE) && phaseOfUrn(urn) === phase);
  const all = components.map(({ outputs }) => outputs?.declarations).find(Boolean) as Declaration[] | undefined;
  return all?.filter(({ format }) => format === 1) ?? [];
}

/** Those whose gate held, newest first. */
export function heldDeclarations(stored: readonly StateResource[], phase: string): Declaration[] {
  const ready = commandEnvironment(stored, phase, READY_MARKER)?.NESTOR_DIGEST;
  return declarationsOf(stored, phase).flatMap((one) =>
    one.held || one.digest === ready ? { ...one, held: true } : [],
  );
}

/** Whether the last change of a mounted phase stopped before its gate held. */
export function hasUnfinishedChange(stored: readonly StateResource[], phase: string): boolean {
  const [[last], [held]] = [declarationsOf(stored, phase), heldDeclarations(stored, phase)];
  return held !== undefined && last?.digest !== held.digest;
}

/** The digest of what a revert takes the phase away from. None if the last run applied its target already. */
export function revertedFrom(stored: readonly StateResource[], phase: string, scope?: Scope): string | undefined {
  const digest = scope?.revertTo && declarationsOf(stored, phase)[0]?.digest;
  return digest === scope?.revertTo ? undefined : digest;
}

/** The list once a run applies `next`. A revert forgets what it goes back from. */
export function withDeclaration(held: readonly Declaration[], next: Declaration, revertTo?: string): Declaration[] {
  const earlier = held.slice(
    Math.max(
      held.findIndex(({ digest }) => digest === revertTo),
      0,
    ),
  );
  const others = earlier.filter(({ digest }) => digest !== next.digest).slice(0, HELD_KEPT);
  return [earlier[0]?.digest === next.digest ? earlier[0] : next, ...others];
}
