import fs from "node:fs";
import path from "node:path";
import { describeStep, isChange, type EngineNote, type EngineStep, type RunEvent } from "../../model/engine/run";
import {
  answerOf,
  backendAt,
  backendEnvironment,
  backendOf,
  BARE_PROJECT,
  creationOf,
  EMPTY_PASSPHRASE,
  type Backend,
} from "../stack/backend";
import { openLog } from "../stack/logs";
import { attempt, signalChildren, STOP_SIGNALS, type RunOptions } from "../system/process";
import { toolPath, toolsFolder } from "../system/project";
import { serveHostChecks } from "../kube/guard";
import type { Stack } from "../stack";
import { repairCheckpoint, sparingState } from "./checkpoint";
import { eventOf, type EngineEvent } from "./events";
import { heldByAnother } from "./locks";
import { refuseLostState } from "./lost-state";
import { passphraseEnvironment, rememberPassphraseChoice, saltIn, setSalt, wrongPassphrase } from "./passphrase";
import { removeEmptyFolders, sweepProviders } from "./provider-files";
import { createRunFolder, followEvents } from "./run-folder";
import { forgetExports, hasState, readState, storedState, type Deployment } from "./state";
import { inScratchFolder, readIfPresent } from "../system/files";

export interface EngineRun {
  readonly succeeded: boolean;
  readonly interrupted: boolean;
  readonly steps: readonly EngineStep[];
  readonly notes: readonly EngineNote[];
  readonly events: readonly RunEvent[];
  readonly stderr: string;
}

/** The Pulumi CLI, on one stack. */
export class Engine {
  private constructor(
    private readonly stack: Stack,
    private readonly backend: Backend,
    private readonly passphrase: NodeJS.ProcessEnv,
  ) {
    repairCheckpoint(stack, backend);
  }

  /** Creates the stack on first use. One that holds nothing takes the passphrase that is exported now. */
  static async open(stack: Stack): Promise<Engine> {
    refuseLostState(stack);
    const isEmpty = !hasState(stack);
    const engine = new Engine(stack, backendOf(stack), passphraseEnvironment(stack, isEmpty));
    const stored = storedState(stack);
    setSalt(configFile(stack.root, stack), isEmpty ? undefined : stored?.secrets_providers?.state?.salt, isEmpty);
    if (!isEmpty) return engine;
    rememberPassphraseChoice(stack);
    if (!stored) await engine.createStack(stack.root);
    else if (stored.secrets_providers) await engine.importState({});
    return engine;
  }

  /** Previews without writing in the project. With `fromNothing`, against an empty state that needs no passphrase. */
  static async preview(stack: Stack, flags: readonly string[], fromNothing: boolean): Promise<EngineRun> {
    return inScratchFolder(async (scratch) => {
      const engine = fromNothing
        ? new Engine(stack, backendAt(`file://${scratch}`, stack.root), EMPTY_PASSPHRASE)
        : new Engine(stack, backendOf(stack), passphraseEnvironment(stack, false));
      const config = configFile(scratch, stack);
      if (fromNothing) {
        fs.writeFileSync(path.join(scratch, "Pulumi.yaml"), BARE_PROJECT);
        await engine.createStack(scratch);
      } else {
        fs.writeFileSync(config, readIfPresent(configFile(stack.root, stack)) ?? "");
        setSalt(config, readState(stack).secrets_providers?.state?.salt, false);
      }
      return await engine.stream(["preview", "--config-file", config, ...flags]);
    });
  }

  /** Runs `up` or `destroy`. nestor has already shown the plan and asked, where that was wanted. */
  change(verb: "up" | "destroy", flags: readonly string[], onEvent: (event: EngineEvent) => void): Promise<EngineRun> {
    const log = openLog(this.stack, "engine");
    log(`${new Date().toISOString()} pulumi ${verb} ${flags.join(" ")}`);
    const follow = (event: EngineEvent): void => {
      if (event.kind === "note") log(`${event.note.severity}: ${event.note.message}`);
      else if (event.kind === "told") log(`${event.told.kind}: ${event.told.phase ?? ""} ${event.told.message}`);
      else if (isChange(event.step)) log(`${new Date().toISOString()} ${event.kind}: ${describeStep(event.step)}`);
      onEvent(event);
    };
    return this.sparing(() => this.stream([verb, "--yes", "--skip-preview", ...flags], follow));
  }

  async editState(change: (deployment: Deployment) => Deployment): Promise<void> {
    const exported = await this.call(["stack", "export", "--stack", this.stack.name]);
    await this.importState(change((JSON.parse(exported) as { deployment: Deployment }).deployment));
  }

  /** With its secrets in clear, so that it outlives a change of passphrase. It must reach no disk as it is. */
  async exportPlainState(): Promise<Deployment> {
    const exported = await this.call(["stack", "export", "--show-secrets", "--stack", this.stack.name]);
    return { ...(JSON.parse(exported) as { deployment: Deployment }).deployment, secrets_providers: undefined };
  }

  /** Into an empty stack. Pulumi encrypts the secrets as it reads them. */
  async importPlainState(deployment: Deployment): Promise<void> {
    // Setting a secret is what makes Pulumi choose a salt.
    await this.call(["config", "set", "--secret", "--stack", this.stack.name, "salting"], { input: "salt" });
    await this.call(["config", "rm", "--stack", this.stack.name, "salting"]);
    const state = { salt: saltIn(configFile(this.stack.root, this.stack)) };
    await this.importState({ ...deployment, secrets_providers: { type: "passphrase", state } });
  }

  async changePassphrase(phrase: string): Promise<void> {
    const change = ["stack", "change-secrets-provider", "passphrase", "--stack", this.stack.name];
    await this.sparing(() => this.call(change, { input: `${phrase}\n` }));
  }

  private async importState(deployment: Deployment): Promise<void> {
    const input = JSON.stringify({ version: 3, deployment });
    await this.sparing(() => this.call(["stack", "import", "--stack", this.stack.name], { input }));
  }

  private sparing<T>(work: () => Promise<T>): Promise<T> {
    return sparingState(this.stack, this.backend, work);
  }

  private async createStack(folder: string): Promise<void> {
    if (this.backend.folder) fs.mkdirSync(this.backend.folder, { recursive: true });
    await this.call(creationOf(this.stack.name), { cwd: folder });
  }

  private async call(args: readonly string[], options: RunOptions = {}): Promise<string> {
    const pulumi = toolPath("pulumi", this.stack.root);
    const outcome = await attempt(pulumi, ["--non-interactive", ...args], { ...this.options(), ...options });
    forgetExports();
    if (outcome.stderr.includes("incorrect passphrase")) throw wrongPassphrase(this.stack);
    if (/currently locked|already exists/.test(outcome.stderr)) throw heldByAnother(this.stack);
    // What it printed may be state.
    return answerOf(this.backend, outcome.exitCode === 0 ? outcome : { ...outcome, stdout: "" });
  }

  private options(runFolder?: string): RunOptions {
    const env = {
      ...backendEnvironment(this.backend),
      ...this.passphrase,
      PATH: [toolsFolder(this.stack.root), process.env.PATH].join(path.delimiter),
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
    const folder = createRunFolder({ stack: this.stack, args });
    const newEvents = followEvents(folder);
    const hostChecks = serveHostChecks(this.stack, folder);
    const read = (line: string): void => {
      const event = eventOf(line);
      if (!event) return;
      for (const told of newEvents()) {
        events.push(told);
        onEvent?.({ kind: "told", told });
      }
      if (event.kind === "started") steps.push(event.step);
      if (event.kind === "note") notes.push(event.note);
      onEvent?.(event);
    };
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
        // Left alone, it would take the lock, or keep it, against the next run.
        { ...this.options(folder), diesWithUs: true, onOutput: (text, stream) => stream === "stdout" && read(text) },
      );
      // The program always declares something, so a run of it with no step has shown nothing.
      const succeeded = exitCode === 0 && (steps.length > 0 || args[0] === "destroy");
      return { succeeded, interrupted, steps, notes, events: [...events, ...newEvents()], stderr };
    } finally {
      hostChecks.close();
      fs.rmSync(folder, { recursive: true, force: true });
      for (const signal of STOP_SIGNALS) process.off(signal, interrupt);
      sweepProviders(this.stack);
      removeEmptyFolders(this.stack);
      forgetExports();
    }
  }
}

function configFile(folder: string, stack: Stack): string {
  return path.join(folder, `Pulumi.${stack.name}.yaml`);
}
