// The one way to change a node. A playbook's first task runs the same script.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { NestorError, Refusal } from "../../model/common/errors";
import { markerOf } from "../../model/hosts/identity";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { describeFailure, type Outcome, type RunOptions } from "../system/process";
import { packageRoot } from "../system/project";
import { attemptOnNode, runOnNode, type NodeOptions } from "./ssh";

const REFUSED = 77;

export interface Change {
  /** Names it in the node's audit log. The command is never logged, since it may hold secrets. */
  readonly name: string;
  readonly command: readonly string[];
  /** For a backup: changes wait until it ends, and readers of the node's state do not. */
  readonly sharesLock?: boolean;
  /** For a host that is being registered: the marker that it had when it was checked, or "" for none. */
  readonly formerMarker?: string;
  /** Who asks for it, if not the user of this machine. */
  readonly operator?: string;
}

/** Without its comments, since sudo logs each command whole. */
function changeScript(): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", "change-node.sh"), "utf8").replace(/^#.*\n/gm, "");
}

/** The person behind a pipeline or behind sudo, and not the account that either runs as. */
export function operatorName(): string {
  const { GITLAB_USER_LOGIN, GITHUB_ACTOR, SUDO_USER } = process.env;
  return `${GITLAB_USER_LOGIN || GITHUB_ACTOR || SUDO_USER || os.userInfo().username}@${os.hostname()}`;
}

/** What root runs on the node. It is for a caller that has its own connection, or streams the output. */
export function changeCommand(stack: Stack, node: string, change: Change): string[] {
  const record = readRecord(stack);
  const marker = record ? markerOf(record) : stack.name;
  const { name, operator = operatorName(), formerMarker = record?.hosts[node]?.marked ? marker : "" } = change;
  const entry = [`command=${name}`, `operator=${operator}`].map((field) => field.replace(/\s+/g, "_")).join(" ");
  const lock = change.sharesLock ? "--shared" : "--exclusive";
  return ["sh", "-c", changeScript(), "change-node", lock, marker, formerMarker, entry, ...change.command];
}

/** As `changeNode`, but a command that fails is the caller's to judge. */
export async function attemptChange(
  stack: Stack,
  node: string,
  change: Change,
  options: RunOptions = {},
): Promise<Outcome> {
  const outcome = await attemptOnNode(stack, node, changeCommand(stack, node, change), { ...options, sudo: true });
  const refusal = outcome.exitCode === REFUSED && /^Refused: (.*)/m.exec(outcome.stderr)?.[1];
  if (refusal) throw new Refusal(`${node} was not changed: ${refusal}`);
  return outcome;
}

/** Runs a command as root, under the node's lock, once its marker is checked and its audit log written. Returns stdout. */
export async function changeNode(stack: Stack, node: string, change: Change, options?: RunOptions): Promise<string> {
  const outcome = await attemptChange(stack, node, change, options);
  if (outcome.exitCode !== 0) throw new NestorError(`${change.name} failed on ${node}: ${describeFailure(outcome)}`);
  return outcome.stdout;
}

/** For users' tasks. What they run as root may change the node, so it counts as a change. */
export function runUserCommand(
  stack: Stack,
  node: string,
  command: readonly string[],
  options: NodeOptions = {},
): Promise<string> {
  if (!options.sudo) return runOnNode(stack, node, command, options);
  return changeNode(stack, node, { name: path.posix.basename(command[0] ?? ""), command }, options);
}
