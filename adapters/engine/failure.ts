import fs from "node:fs";
import { phaseOfUrn } from "../../model/engine/state";
import { NestorError, Refusal } from "../../model/common/errors";
import { logPath } from "../stack/logs";
import type { Stack } from "../stack";
import type { EngineRun } from "./engine";
import { heldByAnother } from "./locks";
import { wrongPassphrase } from "./passphrase";

export class Interrupted extends NestorError {
  override readonly exitCode: number = 130;
}

const SUMMARY = /^(update|preview|destroy|refresh) (failed|canceled)/;

function describe(stack: Stack, message: string, phase: string | undefined, logName: string): string {
  const log = logPath(stack, logName);
  return phase ? `The phase ${phase} failed: ${message}${fs.existsSync(log) ? `\nFull log: ${log}` : ""}` : message;
}

/** The error to show for a run that did not succeed: which phase, why, and where to read more. */
export function failureOf(stack: Stack, { notes, events, stderr, interrupted }: EngineRun): NestorError {
  if (interrupted) return new Interrupted("Interrupted. Run the same command again to carry on.");
  const refusal = events.find(({ kind }) => kind === "refusal");
  if (refusal) return new Refusal(refusal.message);
  if (/currently locked|Another update is currently/.test(stderr)) return heldByAnother(stack);
  if (stderr.includes("incorrect passphrase")) return wrongPassphrase(stack);
  const failures = events.filter(({ kind }) => kind === "failure");
  // The engine reports a failed task too, with its command line and all its output.
  const isTold = (text: string): boolean => failures.some(({ message }) => text.includes(message.split("\n")[0] ?? ""));
  const errors = notes.filter(
    ({ severity, message }) => severity === "error" && !SUMMARY.test(message) && !isTold(message),
  );
  const described = new Set([
    ...failures.map(({ message, phase = "" }) => describe(stack, message, phase, phase)),
    ...errors.map(({ message, urn = "" }) => describe(stack, message, phaseOfUrn(urn), "engine")),
  ]);
  return new NestorError(
    [...described].slice(0, 5).join("\n\n") || `Pulumi failed: ${stderr.trim() || "it was killed"}`,
  );
}
