// The engine says what happens to an object, and the program which of its fields change. This joins the two.
import { parsedAs } from "../common/json";
import { z } from "zod";
import type { KubeObject } from "../phase/kube-object";
import { isKept } from "../phase/releases";
import { changedSettings, type DiffAction, type DiffEntry, type FieldChange } from "./diff";
import type { EngineStep, RunEvent } from "./run";
import { commandOfUrn, kindOfType, nameOfUrn, phaseOfUrn } from "./state";

/** What applying one object would do, as the program found just before it declared it. */
export interface ObjectReview {
  /** Its kind, and its name in state. */
  readonly object: string;
  readonly fields: readonly FieldChange[];
  /** What was added by hand, and stays through an update. */
  readonly kept: readonly FieldChange[];
  /** Whether an update replaces its pods. */
  readonly restarts: boolean;
  readonly hasPods: boolean;
}

/** The inputs of their tasks are the settings of machines, nodes and the cluster. */
const SETTINGS_PHASES = ["machines", "bootstrap", "hardening"];
/** They only make a task run again. `bootstrap` tells the values behind its own. */
const HASHES = ["revision", "settings", "timetable", "ciliumValues"];

export function reviewOf({ urn, type }: EngineStep, events: readonly RunEvent[]): ObjectReview | undefined {
  const object = `${kindOfType(type)} ${nameOfUrn(urn)}`;
  return events.findLast(({ review }) => review?.object === object)?.review;
}

function settingsDiff(step: EngineStep): DiffEntry[] {
  const name = /^task\/(.*)/.exec(commandOfUrn(step.urn) ?? "")?.[1];
  if (!name || step.op !== "update" || !SETTINGS_PHASES.includes(phaseOfUrn(step.urn) ?? "")) return [];
  const [before, after] = [step.old, step.new].map((state) =>
    parsedAs(z.looseObject({}), String(state?.inputs?.environment?.NESTOR_INPUT)),
  );
  const fields = before && after ? changedSettings(before, after).filter(({ path }) => !HASHES.includes(path)) : [];
  return fields.length > 0 ? [{ action: "update", kind: "Settings", name, restarts: false, fields }] : [];
}

export function diffOfStep(step: EngineStep, events: readonly RunEvent[]): DiffEntry[] {
  if (!step.type.startsWith("kubernetes:")) return settingsDiff(step);
  const [name = "", namespace] = nameOfUrn(step.urn).split("/").reverse();
  // A chart's record is nestor's own, and differs between a preview and its `up` in what each draws.
  const isRecord = namespace === "kube-system" && name.startsWith("nestor.release.");
  if (isRecord && step.op === "update") return [];
  const review = isRecord ? undefined : reviewOf(step, events);
  const { fields = [], kept = [], restarts = false, hasPods = false } = review ?? {};
  const entry = (action: DiffAction, own: readonly FieldChange[], restart: boolean = false): DiffEntry => ({
    action,
    kind: kindOfType(step.type),
    namespace,
    name,
    restarts: restart,
    fields: own,
  });
  const keeping = (own: readonly FieldChange[]): DiffEntry[] => (own.length > 0 ? [entry("keep", own)] : []);
  switch (step.op) {
    case "create":
      return [entry("create", fields, restarts), ...keeping(kept)];
    case "update":
      return [...(review && fields.length === 0 ? [] : [entry("update", fields, restarts)]), ...keeping(kept)];
    case "replace":
      return [entry("replace", [...fields, ...kept.map((field) => ({ ...field, to: null }))], hasPods)];
    case "delete":
      if (!step.old?.retainOnDelete) return [entry("delete", [])];
      return isKept(step.old.inputs as KubeObject) ? [{ ...entry("keep", []), reason: "its resource policy" }] : [];
    case "same":
      // An edit that the engine does not undo, as in a phase that the run leaves out.
      return keeping([...fields.filter(({ by }) => by).map((field) => ({ ...field, to: field.from })), ...kept]);
    default:
      return [];
  }
}
