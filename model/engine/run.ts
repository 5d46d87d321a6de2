import {
  commandOfUrn,
  isPhaseCommand,
  kindOfType,
  nameOfUrn,
  PHASE_TYPE,
  phaseOfUrn,
  type StateResource,
} from "./state";
import { crdsOfCommand, isCrdCommand } from "./crds";
import { describeEntry, type DiffEntry } from "./diff";
import { diffOfStep, reviewOf, type ObjectReview } from "./step-diff";
import { ENTRY, READY_MARKER, RETIRED } from "./runner-call";
import type { Standing } from "./scope";

/** What the program or the runner tells the CLI: why a mounted phase needs repair, what it will disturb, what holds its gate back, a task failed, or a guard said no. */
export interface RunEvent {
  readonly kind: "repair" | "effect" | "notice" | "failure" | "refusal" | "diff" | "review" | "standing" | "deferral";
  readonly phase?: string;
  readonly message: string;
  /** Of a `diff`: an entry of the plan that is no step of the engine. */
  readonly diff?: DiffEntry;
  /** Of a `review`: the fields of an object that the engine is about to be given. */
  readonly review?: ObjectReview;
  /** Of a `standing`, whose message is the reason. */
  readonly standing?: Standing["state"];
}

export type Action = "mount" | "update" | "repair" | "retire" | "remove" | "none";

type StepState = Pick<StateResource, "inputs" | "retainOnDelete">;

/** One step of the engine, as its events describe it. */
export interface EngineStep {
  readonly op: string;
  readonly urn: string;
  readonly type: string;
  readonly old?: StepState | null;
  readonly new?: StepState | null;
}

export interface EngineNote {
  readonly urn?: string;
  readonly severity: string;
  readonly message: string;
}

export interface PlannedPhase {
  readonly name: string;
  readonly action: Action;
  /** Why the run does not apply what the file says of it. */
  readonly standing?: Standing;
  /** Changes with anything that it declares. */
  readonly digest: string;
  /** How many Kubernetes objects it declares. */
  readonly objects: number;
  /** What its probes found wrong, or could not check. */
  readonly findings: readonly string[];
  /** `create deployment registry/registry`. */
  readonly changes: readonly string[];
  /** The same field by field, with the settings that change and with what is kept. */
  readonly diff: readonly DiffEntry[];
  /** What happens to nodes, to volumes, and to the objects that it takes over. */
  readonly effects: readonly string[];
  readonly warnings: readonly string[];
}

/** The engine says this of each object while no cluster answers, and plans an update that compares nothing. */
const PROVIDER_UNKNOWN = "The provider for this resource has inputs that are not known";
const PROVIDER_TYPE = "pulumi:providers:kubernetes";
const CHANGING = ["create", "update", "replace", "delete"];

/** The warning for a check that timed out or could not run. */
export function unconfirmedWarning(phase: string, reason: string): string {
  return `${phase} is unconfirmed: ${reason}`;
}

export function isChange({ op }: EngineStep): boolean {
  return CHANGING.includes(op);
}

function isObject({ type }: EngineStep): boolean {
  return type.startsWith("kubernetes:");
}

export function describeStep(step: EngineStep): string {
  const name = commandOfUrn(step.urn) ?? nameOfUrn(step.urn);
  return isObject(step) ? `${step.op} ${kindOfType(step.type).toLowerCase()} ${name}` : `${step.op} ${name}`;
}

function objectsOf(step: EngineStep): string[] {
  if (isObject(step)) return [`${kindOfType(step.type)} ${nameOfUrn(step.urn)}`];
  const crds = isCrdCommand(step.urn) ? crdsOfCommand({ inputs: (step.new ?? step.old)?.inputs }) : [];
  return crds.map(({ name }) => `CustomResourceDefinition ${name}`);
}

function digestIn(state: StepState | null | undefined): string {
  return state?.inputs?.environment?.NESTOR_DIGEST ?? "";
}

/** A rename changes nothing but the phase's name. */
function declaredIn(state: StepState | null | undefined): string {
  return `${state?.inputs?.environment?.NESTOR_PHASE} ${digestIn(state)}`;
}

function actionOf(steps: readonly EngineStep[]): Action {
  const changes = steps.filter(isChange);
  const readyMarker = changes.find(({ urn }) => isPhaseCommand(urn, READY_MARKER));
  if (changes.some(({ urn, op }) => op === "delete" && isPhaseCommand(urn, ENTRY))) return "remove";
  if (changes.length > 0 && steps.some((step) => step.op !== "refresh" && digestIn(step.new) === RETIRED))
    return "retire";
  // A run that failed never came to the ready marker.
  if (readyMarker?.op === "create" || changes.some(({ urn, op }) => op === "create" && isPhaseCommand(urn, ENTRY)))
    return "mount";
  if (readyMarker && declaredIn(readyMarker.old) !== declaredIn(readyMarker.new)) return "update";
  if (changes.length === 0) return "none";
  // What is left of an update: a task that follows the list of nodes, or renewed credentials.
  return readyMarker || changes.some(isObject) ? "repair" : "update";
}

/** Each once, since one `up` may run the program twice. What is kept comes last. */
function inOrder(entries: readonly DiffEntry[]): DiffEntry[] {
  const keyOf = ({ action, kind, namespace, name }: DiffEntry): string =>
    [Number(action === "keep"), namespace, name, kind, action].join(" ");
  const byKey = new Map(entries.map((entry) => [keyOf(entry), entry]));
  return [...byKey].sort(([one], [other]) => (one < other ? -1 : 1)).map(([, entry]) => entry);
}

/** The one reading of an engine run, whether it was a preview or the real thing. `order` is the topology's sequence. */
export function planOf(
  steps: readonly EngineStep[],
  notes: readonly EngineNote[],
  order: readonly string[],
  events: readonly RunEvent[] = [],
): PlannedPhase[] {
  // Phases that are being removed are not in `order`, but each is entered after those that it needs.
  const entries = steps.filter(({ urn, op }) => op !== "refresh" && isPhaseCommand(urn, ENTRY));
  // Of an add-on's former name, a run only refreshes the resources and deletes the empty component.
  const telling = steps.filter(({ op, type }) => op !== "refresh" && !(op === "delete" && type.startsWith(PHASE_TYPE)));
  const standings = events.filter(({ standing }) => standing);
  const seen = new Set([
    ...[...entries, ...telling].flatMap(({ urn }) => phaseOfUrn(urn) ?? []),
    ...standings.flatMap(({ phase = "" }) => (order.includes(phase) ? phase : [])),
  ]);
  return [...new Set([...order.filter((name) => seen.has(name)), ...seen])].map((name) => {
    const own = steps.filter(({ urn, type }) => phaseOfUrn(urn) === name && !type.startsWith(PHASE_TYPE));
    const said = notes.filter(({ urn }) => urn && phaseOfUrn(urn) === name);
    const warnings = said.filter(({ severity }) => severity === "warning").map(({ message }) => message);
    const compared = !warnings.some((warning) => warning.startsWith(PROVIDER_UNKNOWN));
    const unconfirmed = unconfirmedWarning(name, "");
    const reasons = warnings.flatMap((text) => (text.startsWith(unconfirmed) ? text.slice(unconfirmed.length) : []));
    const { standing: state, message: reason = "" } = standings.find(({ phase }) => phase === name) ?? {};
    const isUnconfirmed = reasons.length > 0 || state !== undefined;
    // With no cluster to compare with, the engine plans an update of the provider and of every object.
    const isGuess = (step: EngineStep): boolean =>
      step.op === "update" && (isObject(step) ? !compared : isUnconfirmed && step.type === PROVIDER_TYPE);
    // The provider compares lists by position, so an item that was added by hand can make it apply the same again.
    const isIdle = (step: EngineStep): boolean => step.op === "update" && reviewOf(step, events)?.fields.length === 0;
    const compares = own.filter((step) => !isGuess(step));
    const known = compares.filter((step) => !isIdle(step));
    const announced = events.flatMap(({ phase, diff }) => (phase === name && diff) || []);
    const diff = inOrder([...announced, ...compares.flatMap((step) => diffOfStep(step, events))]);
    const told = (wanted: RunEvent["kind"]): string[] =>
      events.filter(({ kind, phase }) => kind === wanted && phase === name).map(({ message }) => message);
    return {
      name,
      action: actionOf(known),
      standing: state && { state, reason },
      digest: digestIn(own.findLast(({ urn }) => isPhaseCommand(urn, READY_MARKER))?.new),
      objects: new Set(own.filter(({ op }) => op !== "refresh").flatMap(objectsOf)).size,
      findings: [...told("repair"), ...reasons.map((reason) => `unconfirmed: ${reason}`)],
      effects: told("effect"),
      changes: diff
        .filter(({ action, kind }) => action !== "keep" && !["Settings", "Node"].includes(kind))
        .map(describeEntry)
        .sort(),
      diff,
      warnings: warnings.filter((warning) => !warning.startsWith(PROVIDER_UNKNOWN) && !warning.startsWith(unconfirmed)),
    };
  });
}

export function pendingPhases(plan: readonly PlannedPhase[]): PlannedPhase[] {
  return plan.filter(({ action }) => action !== "none");
}
