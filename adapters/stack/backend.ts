// Where Pulumi keeps a stack's state, and the calls to it that run no program.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../model/common/errors";
import { readIfPresent, writeAtomically } from "../system/files";
import { attempt, describeFailure, type Outcome, type RunOptions } from "../system/process";
import { operatorHome, toolPath } from "../system/project";
import type { Stack } from ".";

export const PROJECT = "nestor";
/** The Pulumi.yaml of a project with no program. */
export const BARE_PROJECT = `name: ${PROJECT}\nruntime: nodejs\n`;
export const PROJECT_BACKEND_URL = "file://./.nestor/state";
export const EMPTY_PASSPHRASE = {
  PULUMI_CONFIG_PASSPHRASE: "",
  PULUMI_CONFIG_PASSPHRASE_FILE: undefined,
  NESTOR_NO_PASSPHRASE: "true",
};

export interface Backend {
  readonly root: string;
  /** As Pulumi takes it, from any folder. */
  readonly url: string;
  /** With no password, and the same wherever the project is. For messages and records. */
  readonly name: string;
  /** Of a `file://` one, whose checkpoints and locks are read in place, which is quicker. */
  readonly folder?: string;
}

/** The operator's shell may be set up for other Pulumi projects. These would change what ours does. */
const IGNORED_SETTINGS = /^PULUMI_(K8S_|OPTION_|CONTINUE_ON_ERROR|RUN_PROGRAM|STACK$|DIY_BACKEND_(GZIP|ZSTD|LEGACY))/;
const CALL_SECONDS = 120;

export function backendAt(url: string, root: string): Backend {
  const shown = url.replace(/(\/\/[^/:@]*):[^/]*@/, "$1@").replace(/([?&]password=)[^&]*/i, "$1");
  if (!url.startsWith("file://")) return { root, url, name: shown };
  const [place = "", query] = url.slice("file://".length).split("?");
  const folder = path.resolve(root, place.replace(/^~/, operatorHome));
  const name = folder === path.join(root, ".nestor", "state") ? PROJECT_BACKEND_URL : `file://${folder}`;
  return { root, url: `file://${folder}${query ? `?${query}` : ""}`, name, folder };
}

/** That of the engine that started this process: Pulumi lets a variable override the project's. */
export function runningBackend(root: string): Backend {
  return backendAt(process.env.PULUMI_BACKEND_URL || PROJECT_BACKEND_URL, root);
}

export function hasProjectCheckpoint({ root, name }: Stack): boolean {
  return fs.existsSync(path.join(root, ".nestor", "state", ".pulumi", "stacks", PROJECT, `${name}.json`));
}

/** The file comes first, and then state that the project already holds, since a shell may be set up for another project. */
export function backendOf(stack: Stack): Backend {
  const url = stack.topology.backendUrl ?? (hasProjectCheckpoint(stack) ? PROJECT_BACKEND_URL : undefined);
  return url ? backendAt(url, stack.root) : runningBackend(stack.root);
}

/** Other clones may use it. */
export function isShared({ name }: Backend): boolean {
  return name !== PROJECT_BACKEND_URL;
}

export function backendEnvironment({ url }: Backend): NodeJS.ProcessEnv {
  const ignored = Object.keys(process.env).filter((name) => IGNORED_SETTINGS.test(name));
  return {
    ...Object.fromEntries(ignored.map((name) => [name, undefined])),
    PULUMI_BACKEND_URL: url,
    PULUMI_SKIP_UPDATE_CHECK: "true",
    // With no key exported, the S3 client would go and ask a link-local address for one.
    AWS_EC2_METADATA_DISABLED: process.env.AWS_EC2_METADATA_DISABLED ?? "true",
  };
}

/** In a project of its own, since Pulumi writes and removes a settings file for each stack that it is told of. */
function callOf(backend: Backend, args: readonly string[], env?: NodeJS.ProcessEnv): [string, string[], RunOptions] {
  const cwd = path.join(backend.root, ".nestor", "cache", "backend");
  const project = path.join(cwd, "Pulumi.yaml");
  if (readIfPresent(project) !== BARE_PROJECT) writeAtomically(project, BARE_PROJECT);
  const options = { cwd, env: { ...backendEnvironment(backend), ...(env ?? EMPTY_PASSPHRASE) } };
  return [toolPath("pulumi", backend.root), ["--non-interactive", ...args], options];
}

/** The passphrase is empty, unless `env` is given. */
export function askBackend(backend: Backend, args: readonly string[], more: RunOptions = {}): Promise<Outcome> {
  const [program, all, options] = callOf(backend, args, more.env);
  return attempt(program, all, { ...options, input: more.input, timeoutSeconds: CALL_SECONDS });
}

export function askBackendNow(backend: Backend, args: readonly string[]): Outcome {
  const [program, all, { cwd, env }] = callOf(backend, args);
  const limits = { timeout: CALL_SECONDS * 1000, maxBuffer: 1 << 29 };
  const { exitCode, stdout, stderr } = execa.sync(program, all, { cwd, env, input: "", reject: false, ...limits });
  return { exitCode: exitCode ?? 1, stdout: stdout ?? "", stderr: stderr ?? "" };
}

export function answerOf({ name, url }: Backend, outcome: Outcome): string {
  if (outcome.exitCode === 0) return outcome.stdout;
  const cause = describeFailure(outcome).replaceAll(url, name);
  throw new NestorError(`The backend ${name} failed. Check its URL, and the credentials that it needs.\n${cause}`);
}

export function lacksStack({ stderr }: Outcome): boolean {
  return stderr.includes("no stack named");
}

export function creationOf(name: string): string[] {
  return ["stack", "init", "--no-select", "--secrets-provider", "passphrase", name];
}

export function removalOf(name: string): string[] {
  return ["stack", "rm", "--yes", "--force", "--stack", name];
}
