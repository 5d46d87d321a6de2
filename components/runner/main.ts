// What every Command in state calls: `nestor-runner do|undo TASK`, with the rest in its environment.
// A kubeconfig that leads through the tunnel calls `nestor-runner tunnel STACK ROOT`.
import fs from "node:fs";
import path from "node:path";
import { enginesAbove } from "../../adapters/engine/locks";
import { withholdPassphrase } from "../../adapters/engine/passphrase";
import { stackOfRun, tellError } from "../../adapters/engine/run-folder";
import { verifyIdentity } from "../../adapters/kube/guard";
import { refuseHeld } from "../../adapters/stack/holds";
import { requireRecord } from "../../adapters/stack/identity-record";
import { isAlive, signalChildren, STOP_SIGNALS } from "../../adapters/system/process";
import { openLog } from "../../adapters/stack/logs";
import { projectRoot } from "../../adapters/system/project";
import { openStack, type Stack } from "../../adapters/stack";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import { type RunnerEnvironment } from "../../model/engine/runner-call";
import { TUNNEL_VERB } from "../../model/hosts/kubeconfig";
import { phaseNamed } from "../../model/phase/registry";
import { loadOwnPhases } from "../base/mount";
import { recordBareFailure } from "./bare-history";
import { runTask, taskNamed } from "./lookup";
import { type TaskContext } from "./task";
import { tunnelCredential } from "./tunnel";

const INTERRUPTED = 130;

function stop(): never {
  signalChildren("SIGTERM");
  process.exit(INTERRUPTED);
}

/** A cancelled run kills our shell, and a killed engine tells nobody. Either way, the work must not go on alone. */
function stopWhenAbandoned(stack: Stack): void {
  const shell = process.ppid;
  const engines = enginesAbove(stack.name, stack.root);
  const masters = [...engines.map(({ pid }) => pid), Number(process.env.NESTOR_CLI_PID)].filter(Boolean);
  const check = (): void => {
    if (process.ppid !== shell || !masters.every(isAlive)) stop();
  };
  check();
  setInterval(check, 100).unref();
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  process.stderr.on("error", stop);
}

function refuseForeignState(stack: Stack, stateId: string): void {
  const { id } = requireRecord(stack);
  if (id === stateId) return;
  throw new Refusal(
    `the state of ${stack.name} and its identity record do not go together: expected the id ${stateId}, found ${id}. ` +
      "Restore both from the same backup.",
  );
}

async function answer(mode: string, name: string, call: RunnerEnvironment): Promise<string | void> {
  const stack = stackOfRun(call.NESTOR_STACK);
  stopWhenAbandoned(stack);
  const log = openLog(stack, call.NESTOR_PHASE);
  let shown = "";
  const progress = (text: string): void => {
    if (text === shown) return;
    shown = text;
    log(`${new Date().toISOString()} ${text}`);
    process.stderr.write(`${text.split("\n")[0]?.slice(0, 200)}\n`);
  };
  const context: TaskContext<unknown> = {
    stack,
    phase: call.NESTOR_PHASE,
    input: JSON.parse(call.NESTOR_INPUT) ?? undefined,
    log,
    progress,
  };
  log(`${new Date().toISOString()} ${mode} ${name}`);
  try {
    const holdsData = mode === "undo" && !phaseNamed(context.phase)?.holdsNoData;
    if (holdsData && !taskNamed(name, context.phase).destroysNothing?.(context)) {
      // The guard also reads the file as it is now, so that `disposable: false` holds at once.
      for (const { topology } of [stack, openStack(stack.name)])
        refuseUnlessDisposable(topology, `removing the phase ${context.phase}`);
      refuseHeld(stack, [context.phase]);
    }
    refuseForeignState(stack, call.NESTOR_STACK_ID);
    for (const { status, detail } of await verifyIdentity(stack)) if (status === "skip") log(`unconfirmed: ${detail}`);
    const result = await runTask(name, context);
    if (typeof result !== "object") return result;
    progress(`skip: ${result.skip}`);
    return shown;
  } catch (error) {
    log(error instanceof NestorError ? error.message : String((error as Error).stack));
    await recordBareFailure(stack, context.phase).catch(() => undefined);
    throw error;
  }
}

async function main(): Promise<void> {
  const [mode = "", name = "", root = "."] = process.argv.slice(2);
  const call = { ...process.env } as unknown as RunnerEnvironment;
  // The input may hold secrets, and the programs that a task starts need neither it nor the passphrase.
  delete process.env.NESTOR_INPUT;
  withholdPassphrase();
  try {
    const isPlugin = mode === TUNNEL_VERB;
    if (!isPlugin && !call.NESTOR_STACK)
      throw new NestorError(`${path.basename(process.argv[1] ?? "")} is for Pulumi. Run nestor.`);
    const fault = await loadOwnPhases(isPlugin ? path.resolve(root) : projectRoot());
    if (fault) console.error(fault);
    fs.writeSync(1, (await (isPlugin ? tunnelCredential(name, root) : answer(mode, name, call))) ?? "");
    process.exit(0);
  } catch (error) {
    signalChildren("SIGTERM");
    if (mode !== TUNNEL_VERB) tellError(error, call.NESTOR_PHASE);
    process.stderr.write(`nestor: ${messageOf(error)}\n`, () => process.exit(1));
  }
}

void main();
