import type { Gate } from "../phase/checks";
import { resourceNameOf, type KubeObject } from "../phase/kube-object";
import { ENTRY, READY_MARKER, RETIRED, type RunnerEnvironment } from "./runner-call";

export const PHASE_TYPE = "nestor:phase:";
const COMMAND_TYPE = "command:local:Command";

export interface StateResource {
  readonly urn: string;
  readonly type: string;
  readonly id?: string;
  readonly modified?: string;
  readonly protect?: boolean;
  readonly retainOnDelete?: boolean;
  readonly resourceHooks?: unknown;
  readonly additionalSecretOutputs?: string[];
  /** A replacement has made its successor, or has deleted it and not made one yet. */
  readonly delete?: boolean;
  readonly pendingReplacement?: boolean;
  /** Why its last create or update failed. */
  readonly initErrors?: readonly string[];
  /** Never in state itself: its URN there, if this run gives it to another phase. */
  readonly formerUrn?: string;
  readonly dependencies?: readonly string[];
  readonly outputs?: { readonly fingerprint?: unknown; readonly stdout?: string; readonly declarations?: unknown };
  readonly inputs?: { readonly environment?: Partial<RunnerEnvironment> };
}

/** What state says of a phase. Whether it works is for its gate to say. */
export interface RecordedPhase {
  readonly name: string;
  /** False for a mount that failed or was interrupted. */
  readonly ready: boolean;
  readonly isRetired: boolean;
  readonly revision: number;
  readonly needs: readonly string[];
  readonly isProtected: boolean;
  readonly stackId?: string;
}

export function phaseOfUrn(urn: string): string | undefined {
  return /::nestor:phase:([^:$]+)/.exec(urn)?.[1];
}

export function unguarded(resource: StateResource): StateResource {
  return { ...resource, protect: undefined, resourceHooks: undefined };
}

export function nameOfUrn(urn: string): string {
  return urn.split("::").slice(3).join("::");
}

export function kindOfType(type: string): string {
  return type.split(":").at(-1) ?? "";
}

/** The objects that state has for a phase, and that are not among `declared`. */
export function undeclaredObjects(
  resources: readonly StateResource[],
  phase: string,
  declared: readonly KubeObject[],
): StateResource[] {
  const keys = new Set(declared.map((object) => `${object.kind} ${resourceNameOf(object)}`));
  return resources.filter(
    ({ urn, type }) =>
      phaseOfUrn(urn) === phase && type.startsWith("kubernetes:") && !keys.has(`${kindOfType(type)} ${nameOfUrn(urn)}`),
  );
}

export function commandEnvironment(
  resources: readonly StateResource[],
  phase: string,
  command: string,
): Partial<RunnerEnvironment> | undefined {
  return resources.find(({ urn }) => isPhaseCommand(urn, command) && phaseOfUrn(urn) === phase)?.inputs?.environment;
}

/** The gate that a phase last passed, unless it holds a secret. */
export function recordedGate(resources: readonly StateResource[], phase: string): Gate | undefined {
  const input = commandEnvironment(resources, phase, READY_MARKER)?.NESTOR_INPUT;
  return typeof input === "string" ? (JSON.parse(input) as Gate) : undefined;
}

/** A Command's name within its phase. State from the first release has it without the phase's. */
export function commandOfUrn(urn: string): string | undefined {
  return urn.split(`$${COMMAND_TYPE}::`)[1]?.replace(new RegExp(`^${phaseOfUrn(urn)}/`), "");
}

export function isPhaseCommand(urn: string, name: string): boolean {
  return commandOfUrn(urn) === name;
}

/** The two targets that together match a phase and its children, and no phase with a longer name. */
export function phaseTargets(phase: string): string[] {
  return [`**::${PHASE_TYPE}${phase}::*`, `**::${PHASE_TYPE}${phase}$**`];
}

/** The phases that have begun to mount, in the order of state. */
export function recordedPhases(resources: readonly StateResource[]): RecordedPhase[] {
  return resources
    .filter(({ urn }) => isPhaseCommand(urn, ENTRY))
    .map((entry) => {
      const name = phaseOfUrn(entry.urn) ?? "";
      const needs = new Set(entry.dependencies?.flatMap((urn) => phaseOfUrn(urn) ?? []));
      return {
        name,
        ready: resources.some(({ urn }) => isPhaseCommand(urn, READY_MARKER) && phaseOfUrn(urn) === name),
        isRetired: commandEnvironment(resources, name, READY_MARKER)?.NESTOR_DIGEST === RETIRED,
        revision: Number(entry.inputs?.environment?.NESTOR_REVISION ?? 0),
        needs: [...needs].filter((need) => need !== name),
        isProtected: entry.protect === true,
        stackId: entry.inputs?.environment?.NESTOR_STACK_ID,
      };
    });
}

/** The cluster that the last run left the stack bound to. */
export function recordedFingerprint(resources: readonly StateResource[]): string | undefined {
  const fingerprint = resources.find(({ type }) => type === "pulumi:pulumi:Stack")?.outputs?.fingerprint;
  return typeof fingerprint === "string" ? fingerprint : undefined;
}
