// What the CLI, the program and the runner share during one run: the topology it began with, and their events.
import fs from "node:fs";
import path from "node:path";
import { z } from "zod";
import type { RunEvent } from "../../model/engine/run";
import { messageOf, Refusal } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { privateRuntimeFolder, readIfPresent, writeAtomically } from "../system/files";
import { isAlive } from "../system/process";
import { projectRoot } from "../system/project";
import { openStack, stackFolder, type Stack } from "../stack";
import { enginesAbove } from "./locks";

interface Run {
  readonly stack: Stack;
  /** The engine does not tell the program how it was started. */
  readonly args: readonly string[];
}

const RUN = "run.json";
const EVENTS = "events.jsonl";

function readJson<T>(file: string): T | undefined {
  return parsedAs(z.custom<T>(), readIfPresent(file) ?? "");
}

/** For the CLI, which names the folder to the engine in NESTOR_RUN, and removes it. */
export function createRunFolder(run: Run): string {
  const parent = privateRuntimeFolder();
  for (const entry of fs.readdirSync(parent)) {
    const owner = /^run-(\d+)-/.exec(entry)?.[1];
    if (owner && !isAlive(Number(owner))) fs.rmSync(path.join(parent, entry), { recursive: true, force: true });
  }
  const folder = fs.mkdtempSync(path.join(parent, `run-${process.pid}-`));
  writeAtomically(path.join(folder, RUN), JSON.stringify(run));
  return folder;
}

/** Each call of the result gives the events that were told since the last. */
export function followEvents(folder: string): () => RunEvent[] {
  const file = path.join(folder, EVENTS);
  let offset = 0;
  return () => {
    if ((fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0) <= offset) return [];
    const unread = fs.readFileSync(file).subarray(offset);
    const whole = unread.subarray(0, unread.lastIndexOf("\n") + 1);
    offset += whole.length;
    const lines = whole.toString().split("\n").slice(0, -1);
    return lines.map((line) => JSON.parse(line) as RunEvent);
  };
}

/** Absent under bare `pulumi`. */
export function runOfCli(): Run | undefined {
  return process.env.NESTOR_RUN ? readJson(path.join(process.env.NESTOR_RUN, RUN)) : undefined;
}

/** False under bare `pulumi`, where nobody listens. */
export function tell(event: RunEvent): boolean {
  const folder = process.env.NESTOR_RUN;
  if (!folder || !fs.existsSync(folder)) return false;
  fs.appendFileSync(path.join(folder, EVENTS), `${JSON.stringify(event)}\n`);
  return true;
}

export function tellError(error: unknown, phase?: string): void {
  if (error instanceof Refusal) tell({ kind: "refusal", phase, message: error.reason });
  else if (phase) tell({ kind: "failure", phase, message: messageOf(error) });
}

/** A bare run is known by its engine. */
function lockOf(name: string, root: string): string {
  return enginesAbove(name, root)
    .map(({ pid, since }) => `${pid} ${since}`)
    .join();
}

/** Under bare `pulumi`, the program leaves the runner what it read. */
export function keepForRunner(stack: Stack): void {
  if (!runOfCli())
    writeAtomically(path.join(stack.folder, RUN), JSON.stringify({ lock: lockOf(stack.name, stack.root), stack }));
}

/** The file as it is now serves only where no program has run, as under `pulumi destroy`. */
export function stackOfRun(name: string, root: string = projectRoot()): Stack {
  const given = runOfCli()?.stack;
  if (given?.name === name) return given;
  const kept = readJson<{ lock: string; stack: Stack }>(path.join(stackFolder(root, name), RUN));
  return kept?.lock && kept.lock === lockOf(name, root) ? kept.stack : openStack(name, root);
}
