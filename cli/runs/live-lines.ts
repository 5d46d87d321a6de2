import logUpdate from "log-update";
import type { EngineEvent } from "../../adapters/engine/events";
import { isPhaseCommand, phaseOfUrn } from "../../model/engine/state";
import { describeStep, isChange, type EngineNote, type EngineStep, type RunEvent } from "../../model/engine/run";
import { ENTRY, READY_MARKER } from "../../model/engine/runner-call";
import type { DiffEntry } from "../../model/engine/diff";
import { diffOfStep } from "../../model/engine/step-diff";
import { entryText, isPlainCreation } from "./plan-text";
import { colors } from "../colors";

type Status = "waiting" | "running" | "done" | "unchanged" | "removed" | "failed" | "stopped";

interface PhaseProgress {
  readonly name: string;
  status: Status;
  startedAt?: number;
  endedAt?: number;
  doing?: string;
}

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 120;
const MARKS: Record<Exclude<Status, "running">, string> = {
  waiting: colors.dim("·"),
  done: colors.green("✓"),
  unchanged: colors.green("✓"),
  removed: colors.green("✓"),
  failed: colors.red("✗"),
  stopped: colors.yellow("!"),
};

export function secondsOf({ startedAt, endedAt = Date.now() }: PhaseProgress): number {
  return startedAt === undefined ? 0 : Math.round((endedAt - startedAt) / 100) / 10;
}

/** One line per phase: redrawn on a terminal, and printed at each change of status elsewhere. */
export class LiveLines {
  readonly phases = new Map<string, PhaseProgress>();
  private readonly redraw = process.stderr.isTTY ? logUpdate.create(process.stderr, { showCursor: true }) : undefined;
  private readonly timer = setInterval(() => this.draw(), FRAME_MS).unref();
  private readonly warned = new Set<string>();
  private readonly ready = new Set<string>();
  private readonly mounting = new Set<string>();
  private readonly reviews: RunEvent[] = [];

  /** With `printsPlan`, as when no plan was shown, each change is spelt out just before it is made. */
  constructor(
    names: readonly string[],
    private readonly printsPlan: boolean = false,
  ) {
    for (const name of names) this.phases.set(name, { name, status: "waiting" });
  }

  readonly onEvent = (event: EngineEvent): void => {
    if (event.kind === "note") this.onNote(event.note);
    else if (event.kind !== "told") this.onStep(event.kind, event.step);
    else if (event.told.review) this.reviews.push(event.told);
    else if (event.told.diff) this.sayEntry(event.told.phase ?? "", event.told.diff);
    else if (event.told.kind === "repair") this.say(`${event.told.phase} needs repair: ${event.told.message}`);
    else if (event.told.kind === "failure") this.onFailure(event.told);
    else if (event.told.kind !== "refusal" && event.told.standing !== "skipped")
      this.say(`${event.told.phase}: ${event.told.message}`);
  };

  close(): void {
    clearInterval(this.timer);
    for (const phase of this.phases.values()) if (phase.status === "running") this.settle(phase, "stopped");
    this.draw();
    this.redraw?.done();
  }

  private onStep(moment: "started" | "finished" | "failed", step: EngineStep): void {
    const name = phaseOfUrn(step.urn);
    if (!name || step.op === "refresh") return;
    const phase = this.phases.get(name) ?? { name, status: "waiting" };
    const isWork = isChange(step) && /^(command|kubernetes):/.test(step.type);
    if (isWork) this.phases.set(name, phase);
    if (moment === "failed") this.settle(phase, "failed");
    if (moment === "started" && isWork) this.onWorkStarted(phase, step);
    if (moment === "started") for (const entry of diffOfStep(step, this.reviews)) this.sayEntry(name, entry);
    if (moment === "finished" && this.phases.has(name)) this.onFinished(phase, step);
  }

  private onWorkStarted(phase: PhaseProgress, step: EngineStep): void {
    phase.doing = isPhaseCommand(step.urn, READY_MARKER) ? "gate" : describeStep(step);
    if (step.op === "create" && isPhaseCommand(step.urn, ENTRY)) this.mounting.add(phase.name);
    if (!["waiting", "unchanged"].includes(phase.status)) return;
    Object.assign(phase, { status: "running", startedAt: Date.now(), endedAt: undefined });
    this.print(phase);
  }

  private onFinished(phase: PhaseProgress, { op, urn }: EngineStep): void {
    if (op === "delete" && isPhaseCommand(urn, ENTRY)) return this.settle(phase, "removed");
    if (op !== "delete" && isPhaseCommand(urn, READY_MARKER)) {
      this.ready.add(phase.name);
      if (phase.status === "waiting") this.settle(phase, "unchanged");
    }
    // Some work comes after the ready marker: the secret seed, and the deletion of what an update drops.
    if (this.ready.has(phase.name) && phase.status === "running") this.settle(phase, "done");
  }

  /** The whole of a failure comes at the end, which is long after if another phase is still at work. */
  private onFailure({ phase, message }: RunEvent): void {
    if ([...this.phases.values()].some(({ name, status }) => status === "running" && name !== phase))
      this.say(`${phase}: ${message.split("\n", 2).join("\n")}`);
  }

  private onNote({ urn, severity, message }: EngineNote): void {
    const phase = this.phases.get(phaseOfUrn(urn ?? "") ?? "");

    if (severity === "warning") return this.say(`${colors.yellow("warning:")} ${message}`);
    if (phase && severity !== "error") phase.doing = message.split("\n")[0];
  }

  private sayEntry(phase: string, entry: DiffEntry): void {
    if (this.printsPlan && !(this.mounting.has(phase) && isPlainCreation(entry))) this.say(entryText(phase, entry));
  }

  private say(text: string): void {
    if (this.warned.has(text)) return;
    this.warned.add(text);
    this.redraw?.clear();
    console.error(text);
  }

  private settle(phase: PhaseProgress, status: Status): void {
    if (phase.status === status) return;
    Object.assign(phase, { status, endedAt: Date.now() });
    this.print(phase);
  }

  private print(phase: PhaseProgress): void {
    if (this.redraw) return;
    const time = phase.startedAt !== undefined && phase.status !== "running" ? ` in ${secondsOf(phase)} s` : "";
    console.error(`${phase.name}: ${phase.status === "running" ? "started" : phase.status}${time}`);
  }

  private draw(): void {
    if (!this.redraw) return;
    const width = Math.max(...[...this.phases.keys()].map((name) => name.length));
    const spinner = colors.cyan(SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length]);
    const room = Math.max(10, (process.stderr.columns || 80) - width - 15);
    const lines = [...this.phases.values()].map((phase) => {
      const time = phase.startedAt === undefined ? "" : `${secondsOf(phase).toFixed(1)} s`;
      const [mark, text] =
        phase.status === "running" ? [spinner, phase.doing ?? ""] : [MARKS[phase.status], phase.status];
      return `${mark} ${phase.name.padEnd(width)} ${time.padStart(8)}  ${colors.dim(text.slice(0, room))}`;
    });
    this.redraw(lines.join("\n"));
  }
}
