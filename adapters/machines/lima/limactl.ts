import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { entriesOf } from "../../system/files";
import { attempt, describeFailure, type Outcome, type RunOptions } from "../../system/process";
import { toolPath } from "../../system/project";
import type { Stack } from "../../stack";
import { exclusively } from "../../toolchain/cache";

export interface Instance {
  readonly name: string;
  /** `Running`, `Stopped`, or anything else when it is damaged. */
  readonly status: string;
  readonly hostname?: string;
  readonly sshConfigFile?: string;
  readonly cpus?: number;
  readonly memory?: number;
  readonly disk?: number;
  readonly additionalDisks?: readonly { readonly name: string }[];
  readonly config?: { readonly portForwards?: readonly { readonly guestPort?: number; readonly hostPort?: number }[] };
}

interface NamedDisk {
  readonly name: string;
  readonly size: number;
}

export function limaHome(): string {
  return path.resolve(process.env.LIMA_HOME || path.join(homedir(), ".lima"));
}

/** Lima logs on stderr even when all is well, so only its errors are kept. */
function causeOf(outcome: Outcome): string {
  if (outcome.stderr.includes("as the root user")) {
    return "Lima does not run as root. Run nestor as an ordinary user, or set `machines.driver: sandbox`.";
  }
  const errors = [...outcome.stderr.matchAll(/level=(?:error|fatal) msg="((?:[^"\\]|\\.)*)"/g)];
  return errors.map(([, text]) => text?.replaceAll('\\"', '"')).join("\n") || describeFailure(outcome);
}

export async function limactl(stack: Stack, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const program = toolPath("limactl", stack.root);
  if (!fs.existsSync(program)) {
    throw new NestorError(
      `Lima is not set up in this project. \`nestor up -s ${stack.name}\` does that, or in a checkout \`npm run setup -- lima\`.`,
    );
  }
  const outcome = await attempt(program, ["--tty=false", ...args], { cwd: "/", ...options });
  if (outcome.exitCode !== 0) throw new NestorError(`limactl ${args[0]} failed: ${causeOf(outcome)}`);
  return outcome.stdout;
}

/**
 * Each start, stop and delete reads every VM's folder, then starts or ends the one network daemon by what it saw. So
 * they take turns, with each other and with `create`.
 */
export function withLimaLock<T>(work: () => Promise<T>): Promise<T> {
  return exclusively("lima-instances", work);
}

/** `--json` prints one object a line, and nothing when there is none. */
export function parseLines<T>(stdout: string): T[] {
  return stdout.split("\n").flatMap((line) => (line.trim() ? (JSON.parse(line) as T) : []));
}

/** Asks by name, because one folder without lima.yaml, ours or not, makes a plain `list` fail. */
export async function listInstances(stack: Stack, wanted: (name: string) => boolean): Promise<Instance[]> {
  const names = entriesOf(limaHome()).filter(wanted);
  const loadable = names.filter((name) => fs.existsSync(path.join(limaHome(), name, "lima.yaml")));
  const listed = loadable.length ? parseLines<Instance>(await limactl(stack, ["list", "--json", ...loadable])) : [];
  return names.map((name) => listed.find((instance) => instance.name === name) ?? { name, status: "" });
}

export async function findInstance(stack: Stack, vm: string): Promise<Instance | undefined> {
  return (await listInstances(stack, (name) => name === vm))[0];
}

export function diskNames(prefix: string): string[] {
  return entriesOf(path.join(limaHome(), "_disks")).filter((name) => name.startsWith(prefix));
}

export async function listDisks(stack: Stack, prefix: string): Promise<NamedDisk[]> {
  const names = diskNames(prefix);
  return names.length ? parseLines<NamedDisk>(await limactl(stack, ["disk", "list", "--json", ...names])) : [];
}
