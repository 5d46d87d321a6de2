import fs from "node:fs";
import path from "node:path";
import { describeStep, isChange, type EngineNote, type EngineStep, type RunEvent } from "../../model/engine/run";
import { openLog } from "../stack/logs";
import { attempt, run, signalChildren, STOP_SIGNALS, type RunOptions } from "../system/process";
import { toolPath, toolsFolder } from "../system/project";
import type { Stack } from "../stack";
import { eventOf, type EngineEvent } from "./events";
import { EMPTY_PASSPHRASE, passphraseEnvironment, rememberPassphraseChoice } from "./passphrase";
import { sweepProviderCredentials } from "./provider-litter";
import { createRunFolder, eventsIn } from "./run-folder";
import { hasState, PROJECT, projectBackend, type Deployment } from "./state";
import { phasesTargetedBy } from "./targets";
import { inScratchFolder } from "../system/files";

export interface EngineRun {
  readonly succeeded: boolean;
  readonly interrupted: boolean;
  readonly steps: readonly EngineStep[];
  readonly notes: readonly EngineNote[];
  readonly events: readonly RunEvent[];
  readonly stderr: string;
}

/** The operator's shell may be set up for other Pulumi projects. These would change what ours does. */
const IGNORED_SETTINGS = /^PULUMI_(K8S_|OPTION_|CONTINUE_ON_ERROR|RUN_PROGRAM|STACK$|DIY_BACKEND_(GZIP|ZSTD|LEGACY))/;

/** The Pulumi CLI, on one stack. */
export class Engine {
  private constructor(
    private readonly stack: Stack,
    private readonly backend: string,
    private readonly passphrase: NodeJS.ProcessEnv,
  ) {}

  /** Creates the stack on first use. */
  static async open(stack: Stack): Promise<Engine> {
    const isNew = !hasState(stack);
    const engine = new Engine(stack, projectBackend(stack.root), passphraseEnvironment(stack, isNew));
    if (isNew) {
      // A salt left by an earlier stack of this name would ask for that stack's passphrase.
      fs.rmSync(configFile(stack.root, stack), { force: true });
      rememberPassphraseChoice(stack);
      await engine.createStack(stack.root);
    }
    return engine;
  }

  /** Previews without writing in the project. With `fromNothing`, against an empty state that needs no passphrase. */
  static async preview(stack: Stack, flags: readonly string[], fromNothing: boolean): Promise<EngineRun> {
    return inScratchFolder(async (scratch) => {
      const engine = fromNothing ? new Engine(stack, scratch, EMPTY_PASSPHRASE) : await Engine.open(stack);
      if (fromNothing) {
        fs.writeFileSync(path.join(scratch, "Pulumi.yaml"), `name: ${PROJECT}\nruntime: nodejs\n`);
        await engine.createStack(scratch);
      } else if (fs.existsSync(configFile(stack.root, stack))) {
        fs.copyFileSync(configFile(stack.root, stack), configFile(scratch, stack));
      }

      return await engine.stream(["preview", "--config-file", configFile(scratch, stack), ...flags]);
    });
  }

  /** Runs `up` or `destroy`. nestor has already shown the plan and asked, where that was wanted. */
  change(verb: "up" | "destroy", flags: readonly string[], onEvent: (event: EngineEvent) => void): Promise<EngineRun> {
    const log = openLog(this.stack, "engine");
    log(`${new Date().toISOString()} pulumi ${verb} ${flags.join(" ")}`);
    return this.stream([verb, "--yes", "--skip-preview", ...flags], (event) => {
      if (event.kind === "note") log(`${event.note.severity}: ${event.note.message}`);
      else if (event.kind === "told") log(`${event.told.kind}: ${event.told.phase ?? ""} ${event.told.message}`);
      else if (isChange(event.step)) log(`${new Date().toISOString()} ${event.kind}: ${describeStep(event.step)}`);
      onEvent(event);
    });
  }

  async editState(change: (deployment: Deployment) => Deployment): Promise<void> {
    const exported = JSON.parse(await this.call(["stack", "export", "--stack", this.stack.name])) as {
      deployment: Deployment;
    };
    const input = JSON.stringify({ ...exported, deployment: change(exported.deployment) });
    await this.call(["stack", "import", "--stack", this.stack.name], { input });
  }

  private async createStack(folder: string): Promise<void> {
    fs.mkdirSync(this.backend, { recursive: true });
    await this.call(["stack", "init", "--no-select", "--secrets-provider", "passphrase", this.stack.name], {
      cwd: folder,
    });
  }

  private call(args: readonly string[], options: RunOptions = {}): Promise<string> {
    return run(toolPath("pulumi", this.stack.root), ["--non-interactive", ...args], { ...this.options(), ...options });
  }

  private options(runFolder?: string): RunOptions {
    const ignored = Object.keys(process.env).filter((name) => IGNORED_SETTINGS.test(name));
    const env = {
      ...Object.fromEntries(ignored.map((name) => [name, undefined])),
      ...this.passphrase,
      PATH: [toolsFolder(this.stack.root), process.env.PATH].join(path.delimiter),
      PULUMI_BACKEND_URL: `file://${this.backend === projectBackend(this.stack.root) ? "./.nestor/state" : this.backend}`,
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_ENABLE_STREAMING_JSON_PREVIEW: "true",
      NESTOR_RUN: runFolder,
      NESTOR_CLI_PID: String(process.pid),
    };
    return { cwd: this.stack.root, env };
  }

  private async stream(args: readonly string[], onEvent?: (event: EngineEvent) => void): Promise<EngineRun> {
    const steps: EngineStep[] = [];
    const notes: EngineNote[] = [];
    const events: RunEvent[] = [];
    const folder = createRunFolder({ stack: this.stack, targeted: phasesTargetedBy(args) });
    const read = (line: string): void => {
      const event = eventOf(line);
      if (!event) return;
      for (const told of eventsIn(folder).slice(events.length)) {
        events.push(told);
        onEvent?.({ kind: "told", told });
      }
      if (event.kind === "started") steps.push(event.step);
      if (event.kind === "note") notes.push(event.note);
      onEvent?.(event);
    };
    const startedAt = Date.now();
    let interrupted = false;
    // We stay until the engine has saved its state. A terminal's Ctrl-C reaches it without our help.
    const interrupt = (signal: NodeJS.Signals): void => {
      interrupted = true;
      if (signal !== "SIGINT" || !process.stdin.isTTY) signalChildren("SIGINT");
    };
    for (const signal of STOP_SIGNALS) process.on(signal, interrupt);
    try {
      const { exitCode, stderr } = await attempt(
        toolPath("pulumi", this.stack.root),
        [...args, "--stack", this.stack.name, "--json", "--non-interactive", "--color", "never"],
        { ...this.options(folder), onOutput: (text, stream) => stream === "stdout" && read(text) },
      );
      return { succeeded: exitCode === 0, interrupted, steps, notes, events: eventsIn(folder), stderr };
    } finally {
      fs.rmSync(folder, { recursive: true, force: true });
      for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
      sweepProviderCredentials(this.stack, startedAt);
    }
  }
}

function configFile(folder: string, stack: Stack): string {
  return path.join(folder, `Pulumi.${stack.name}.yaml`);
}
