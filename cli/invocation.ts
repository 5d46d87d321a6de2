import { backendOf, isShared } from "../adapters/stack/backend";
import { readRecord } from "../adapters/stack/identity-record";
import { receiveFiles } from "../adapters/stack/shared-files";
import {
  isProdExample,
  openStack,
  openStackFile,
  withRunningVersion,
  selectedStack,
  type Stack,
} from "../adapters/stack";
import { NestorError, Refusal, UsageError } from "../model/common/errors";
import path from "node:path";
import { alsoHandBack, keepProjectOwner, projectRoot } from "../adapters/system/project";
import { sudoUser } from "../adapters/system/sudo";
import { loadOwnPhases } from "../components/base/mount";
import { RETENTIONS } from "../model/topology/destruction";
import { isBucket } from "../model/topology/backups";
import type { CommandRunner, CommandSpec, Invocation } from "./command";
import type { Ending } from "./runs/recording";
import { oneOf, textOption } from "./options";
import { colors } from "./colors";

/** A backend that is down must not keep a clone that knows the stack from its cluster. */
async function syncSharedFiles(stack: Stack, warn: (text: string) => void): Promise<void> {
  if (isProdExample(stack)) return;
  if (!isShared(backendOf(stack))) return receiveFiles(stack);
  const { ensureTools } = await import("../adapters/toolchain");
  await ensureTools(["pulumi"], { root: stack.root, progress: console.error });
  await (await import("../adapters/engine/shared-stack")).receiveStack(stack).catch((error: unknown) => {
    if (error instanceof Refusal || !(error instanceof NestorError) || !readRecord(stack)) throw error;
    warn(`the identity record may be out of date. ${error.message}`);
  });
}

type Options = Invocation["options"];

export function warn(text: string): void {
  console.error(`${colors.yellow("warning:")} ${text}`);
}

export async function openProject(): Promise<void> {
  await keepProjectOwner();
  // A program that does not load must not stand in the way of a rollback.
  const fault = await loadOwnPhases(projectRoot());
  if (fault) warn(fault);
}

function chooseStack(changes: boolean, { stack, file }: Options): Stack {
  if (stack !== undefined && file !== undefined) throw new UsageError("Give -s or -f, not both.");
  if (changes && file !== undefined) throw new UsageError("-f is for commands that change nothing. Use -s.");
  if (typeof file === "string") return openStackFile(file);
  if (typeof stack === "string") return openStack(stack);
  const selected = selectedStack(projectRoot());
  if (!selected) {
    throw new UsageError(
      "No stack is selected. Add `-s NAME`, or run `nestor stack select NAME`. See `nestor stack ls`.",
    );
  }
  const opened = openStack(selected);
  if (changes && opened.topology.kind === "prod") {
    throw new Refusal(`the selected stack ${selected} is prod, and changing it always needs \`-s ${selected}\`.`);
  }
  return opened;
}

/** A question that nobody answers must not keep the watch paused. */
let isAsking = false;

async function agrees(question: string, { yes }: Options): Promise<boolean> {
  if (yes) return true;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new UsageError(`${question} There is no terminal to ask on: add --yes. Nothing was changed.`);
  }
  const { default: prompts } = await import("prompts");
  isAsking = true;
  const { agreed } = await prompts({ type: "confirm", name: "agreed", message: question, stdout: process.stderr });
  isAsking = false;
  return agreed === true;
}

/** Where a topology may have nestor write, besides the stack's own folder. */
async function placesOf(stack: Stack): Promise<string[]> {
  const { backendOf } = await import("../adapters/stack/backend");
  const { kubeconfig, backups } = stack.topology;
  const repository = backups && !isBucket(backups.to) ? path.join(backups.to, stack.name) : undefined;
  return [kubeconfig, backendOf(stack).folder, repository].flatMap((one) => (one ? path.resolve(stack.root, one) : []));
}

async function lock(spec: CommandSpec, stack: Stack): Promise<void> {
  // An example's backend is never dialled, and every command refuses to change it.
  if (spec.lock === "none" || isProdExample(stack)) return;
  const { lockUntilExit, refuseWhileLocked } = await import("../adapters/engine/locks");
  if (spec.lock === "engine") refuseWhileLocked(stack);
  else await lockUntilExit(stack);
}

function invocationOf(
  spec: CommandSpec,
  args: readonly string[],
  options: Options,
  onChange: (stack: Stack) => Promise<void>,
): Invocation {
  return {
    args,
    options,
    async stack() {
      const changes = spec.stack === "changes" && !spec.onlyReads?.(options, args);
      const shortens = textOption(options, "shortenRetention")
        ?.split(",")
        .map((name) => oneOf("--shorten-retention", name, RETENTIONS));
      const stack = { ...chooseStack(changes, options), shortens };
      stack.warnings.forEach(warn);
      if (sudoUser(projectRoot)) alsoHandBack(...(await placesOf(stack)));
      if (!spec.offline) await syncSharedFiles(stack, warn);
      if (changes && !options.dryRun) await lock(spec, stack).then(() => onChange(stack));
      if (process.env.KUBECONFIG) {
        const notice = (await import("../adapters/kube/credentials")).exportedKubeconfigNotice(stack);
        if (notice) console.error(`notice: ${notice}`);
      }
      // The record may just have come from another clone.
      return withRunningVersion(stack);
    },
    report: (document, text) => console.log(options.json ? JSON.stringify(document, null, 2) : text()),
    async confirm(question) {
      if (!(await agrees(question, options))) throw new UsageError("Not confirmed. Nothing was changed.");
    },
    agrees: (question) => agrees(question, options),
  };
}

/** A shell may stay open for days. The others disturb nothing, and some must work while the backend is down. */
const LEAVE_THE_WATCH_ON = ["kubectl", "ssh", "refresh", "etcd backup", "stack unlock"];

/** Returns the exit code. A command that may change its stack goes in that stack's history, however it ends. */
export async function runCommand(
  spec: CommandSpec,
  run: CommandRunner,
  args: readonly string[],
  options: Options,
): Promise<number> {
  let end: ((ending: Ending) => Promise<void>) | undefined;
  let resumeWatch: (() => Promise<string[]>) | undefined;
  const invocation = invocationOf(spec, args, options, async (stack) => {
    end ??= await (await import("./runs/recording")).recordCommand(stack, spec.name, { args, options });
    if (stack.topology.alerts && !LEAVE_THE_WATCH_ON.includes(spec.name) && !isProdExample(stack))
      resumeWatch ??= await (await import("../adapters/verdicts/watch/brief")).pauseWatch(stack, () => isAsking);
  });
  const ending = await (async () => run(invocation))().then(
    (exitCode): Ending => ({ exitCode: exitCode ?? 0 }),
    (error: unknown) => ({ error }),
  );
  (await resumeWatch?.())?.forEach(warn);
  await end?.(ending);
  if ("error" in ending) throw ending.error;
  return ending.exitCode;
}
