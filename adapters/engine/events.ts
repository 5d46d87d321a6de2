import { stripVTControlCharacters } from "node:util";
import { isReleasedCrd } from "../../model/engine/crds";
import type { EngineNote, EngineStep, RunEvent } from "../../model/engine/run";

export type EngineEvent =
  | { readonly kind: "started" | "finished" | "failed"; readonly step: EngineStep }
  | { readonly kind: "note"; readonly note: EngineNote }
  | { readonly kind: "told"; readonly told: RunEvent };

interface RawEvent {
  readonly resourcePreEvent?: { readonly metadata: EngineStep };
  readonly resOutputsEvent?: { readonly metadata: EngineStep };
  readonly resOpFailedEvent?: { readonly metadata: EngineStep };
  readonly diagnosticEvent?: EngineNote;
}

/** Takes a line of the engine's `--json` output. */
export function eventOf(line: string): EngineEvent | undefined {
  if (!line.startsWith("{")) return undefined;
  const raw = JSON.parse(line) as RawEvent;
  const step = (raw.resourcePreEvent ?? raw.resOutputsEvent)?.metadata;
  // It only leaves state.
  if (step?.op === "delete" && isReleasedCrd({ ...step.old, type: step.type })) return undefined;
  if (raw.resourcePreEvent) return { kind: "started", step: raw.resourcePreEvent.metadata };
  if (raw.resOutputsEvent) return { kind: "finished", step: raw.resOutputsEvent.metadata };
  if (raw.resOpFailedEvent) return { kind: "failed", step: raw.resOpFailedEvent.metadata };
  if (!raw.diagnosticEvent || raw.diagnosticEvent.severity === "debug") return undefined;
  const { urn, severity, message } = raw.diagnosticEvent;
  const plain = stripVTControlCharacters(message.replace(/<\{%.*?%\}>/g, "")).trim();
  return plain ? { kind: "note", note: { urn, severity, message: plain } } : undefined;
}
