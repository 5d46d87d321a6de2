import {
  commandOfUrn,
  isPhaseCommand,
  kindOfType,
  nameOfUrn,
  PHASE_TYPE,
  phaseOfUrn,
  type StateResource,
} from "./state";
import { ENTRY, SEAL } from "./runner-call";

/** What the program or the runner tells the CLI: why a mounted phase needs repair, what it will disturb, a task failed, or a guard said no. */
export interface RunEvent {
  readonly kind: "repair" | "effect" | "failure" | "refusal";
  readonly phase?: string;
  readonly message: string;
}

export type Action = "mount" | "update" | "repair" | "remove" | "none";

type StepState = Pick<StateResource, "inputs">;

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
  /** Changes with anything that it declares. */
  readonly digest: string;
  /** How many Kubernetes objects it declares. */
  readonly objects: number;
  /** What its probes found wrong, or could not check. */
  readonly findings: readonly string[];
  /** `create deployment registry/registry`. */
  readonly changes: readonly string[];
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

export function deletesObject(step: EngineStep): boolean {
  return isObject(step) && ["delete", "replace"].includes(step.op);
}

export function describeStep(step: EngineStep): string {
  const name = commandOfUrn(step.urn) ?? nameOfUrn(step.urn);
  return isObject(step) ? `${step.op} ${kindOfType(step.type).toLowerCase()} ${name}` : `${step.op} ${name}`;
}

function digestIn(state: StepState | null | undefined): string {
  return state?.inputs?.environment?.NESTOR_DIGEST ?? "";
}

function actionOf(steps: readonly EngineStep[]): Action {
  const changes = steps.filter(isChange);
  const seal = changes.find(({ urn }) => isPhaseCommand(urn, SEAL));
  if (changes.some(({ urn, op }) => op === "delete" && isPhaseCommand(urn, ENTRY))) return "remove";
  // A run that failed never came to the seal.
  if (seal?.op === "create" || changes.some(({ urn, op }) => op === "create" && isPhaseCommand(urn, ENTRY)))
    return "mount";
  if (seal && digestIn(seal.old) !== digestIn(seal.new)) return "update";
  if (changes.length === 0) return "none";
  // What is left of an update: a task that follows the list of nodes, or renewed credentials.
  return seal || changes.some(isObject) ? "repair" : "update";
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
  const seen = new Set([...entries, ...steps].flatMap(({ urn }) => phaseOfUrn(urn) ?? []));
  return [...new Set([...order.filter((name) => seen.has(name)), ...seen])].map((name) => {
    const own = steps.filter(({ urn, type }) => phaseOfUrn(urn) === name && !type.startsWith(PHASE_TYPE));
    const said = notes.filter(({ urn }) => urn && phaseOfUrn(urn) === name);
    const warnings = said.filter(({ severity }) => severity === "warning").map(({ message }) => message);
    const compared = !warnings.some((warning) => warning.startsWith(PROVIDER_UNKNOWN));
    const unconfirmed = unconfirmedWarning(name, "");
    const reasons = warnings.flatMap((text) => (text.startsWith(unconfirmed) ? text.slice(unconfirmed.length) : []));
    // With no cluster to compare with, the engine plans an update of the provider and of every object.
    const isGuess = (step: EngineStep): boolean =>
      step.op === "update" && (isObject(step) ? !compared : reasons.length > 0 && step.type === PROVIDER_TYPE);
    const known = own.filter((step) => !isGuess(step));
    const told = (wanted: RunEvent["kind"]): string[] =>
      events.filter(({ kind, phase }) => kind === wanted && phase === name).map(({ message }) => message);
    return {
      name,
      action: actionOf(known),
      digest: digestIn(own.findLast(({ urn }) => isPhaseCommand(urn, SEAL))?.new),
      objects: new Set(own.filter((step) => isObject(step) && step.op !== "refresh").map(({ urn }) => urn)).size,
      findings: [...told("repair"), ...reasons.map((reason) => `unconfirmed: ${reason}`)],
      effects: told("effect"),
      changes: known
        .filter((step) => isChange(step) && isObject(step))
        .map(describeStep)
        .sort(),
      warnings: warnings.filter((warning) => !warning.startsWith(PROVIDER_UNKNOWN) && !warning.startsWith(unconfirmed)),
    };
  });
}

export function pendingPhases(plan: readonly PlannedPhase[]): PlannedPhase[] {
  return plan.filter(({ action }) => action !== "none");
}
