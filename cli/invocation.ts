import path from "node:path";
import colors from "picocolors";
import { alsoHandBack, keepProjectOwner, projectRoot } from "../adapters/system/project";
import { sudoUser } from "../adapters/system/sudo";
import { selectedStack } from "../adapters/stack/selection";
import { isProdExample, openStack, openStackFile, type Stack } from "../adapters/stack";
import { loadOwnPhases } from "../components/base/mount";
import { Refusal, UsageError } from "../model/common/errors";
import { RETENTIONS } from "../model/topology/destruction";
import { isBucket } from "../model/topology/keeping-settings";
import type { CommandSpec, Invocation } from "./command";
import { oneOf, textOption } from "./options";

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

async function agrees(question: string, { yes }: Options): Promise<boolean> {
  if (yes) return true;
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new UsageError(`${question} There is no terminal to ask on: add --yes. Nothing was changed.`);
  }
  const { default: prompts } = await import("prompts");
  const { agreed } = await prompts({ type: "confirm", name: "agreed", message: question, stdout: process.stderr });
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

export function invocationOf(spec: CommandSpec, args: readonly string[], options: Options): Invocation {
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
      if (!spec.offline) await (await import("./runs/receive")).receive(stack, warn);
      if (changes && !options.dryRun) await lock(spec, stack);
      if (process.env.KUBECONFIG) {
        const notice = (await import("../adapters/kube/credentials")).exportedKubeconfigNotice(stack);
        if (notice) console.error(`notice: ${notice}`);
      }
      return stack;
    },
    report: (document, text) => console.log(options.json ? JSON.stringify(document, null, 2) : text()),
    async confirm(question) {
      if (!(await agrees(question, options))) throw new UsageError("Not confirmed. Nothing was changed.");
    },
    agrees: (question) => agrees(question, options),
  };
}
