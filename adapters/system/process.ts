import execa from "execa";
import path from "node:path";
import { createInterface } from "node:readline";
import { NestorError } from "../../model/common/errors";
import fs from "node:fs";

export interface RunOptions {
  readonly cwd?: string;
  /** Added to our own environment; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string | Buffer;
  readonly timeoutSeconds?: number;
  /** Gives the program our terminal. Nothing is captured. */
  readonly interactive?: boolean;
  /** In a session of its own, so that what it leaves running outlives our process group. */
  readonly detached?: boolean;
  /** Kills the program if we are killed. */
  readonly diesWithUs?: boolean;
  /** Ends the program. */
  readonly signal?: AbortSignal;
  /** Sees stdout and stderr as they come, a whole line at a time: a chunk may end anywhere, even inside a character. */
  readonly onOutput?: (text: string, stream: "stdout" | "stderr") => void;
}

export interface Outcome {
  readonly exitCode: number;
  readonly stdout: string;
  readonly stderr: string;
}

export const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
export const TIMED_OUT = 124;
export const KILLED = 137;
const running = new Set<execa.ExecaChildProcess>();

/** Under sudo, PATH may be a user's, which on Debian lacks the folders of root's own programs. */
export function searchPath(folders: string = process.env.PATH ?? ""): string {
  if (process.getuid?.() !== 0) return folders;
  return [...new Set([...folders.split(path.delimiter), "/usr/sbin", "/sbin"])].join(path.delimiter);
}

/** Its input ends when we do, however that comes. macOS has no signal for a parent's death. */
function watchdogOf(pid: number): execa.ExecaChildProcess {
  const args = ["-c", 'read -r _; kill -KILL "$0"', String(pid)];
  return execa("/bin/sh", args, { stdio: ["pipe", "ignore", "ignore"], detached: true, reject: false });
}

/** Runs a program with no shell, and reports how it ended. Throws only if it could not start. */
export async function attempt(program: string, args: readonly string[], options: RunOptions = {}): Promise<Outcome> {
  const child = execa(program, args, {
    cwd: options.cwd,
    env: { ...options.env, PATH: searchPath(options.env?.PATH) },
    input: options.input,
    timeout: (options.timeoutSeconds ?? 0) * 1000,
    stdio: options.interactive ? "inherit" : [options.input === undefined ? "ignore" : "pipe", "pipe", "pipe"],
    maxBuffer: 1 << 29,
    reject: false,
    cleanup: false,
    detached: options.detached,
  });
  const watchdog = options.diesWithUs && child.pid ? watchdogOf(child.pid) : undefined;
  for (const stream of ["stdout", "stderr"] as const) {
    const input = options.onOutput && child[stream];
    if (input)
      createInterface({ input, crlfDelay: Infinity }).on("line", (line) => options.onOutput?.(`${line}\n`, stream));
  }
  // A program may end without reading its input.
  child.stdin?.on("error", () => undefined);
  options.signal?.addEventListener("abort", () => child.kill(), { once: true });
  if (options.signal?.aborted) child.kill();
  running.add(child);
  const result = await child.finally(() => running.delete(child));
  watchdog?.kill("SIGKILL");
  if (child.pid === undefined) {
    throw new NestorError(`Cannot run ${program}: it is missing or not executable. \`nestor doctor\` lists the tools.`);
  }
  const exitCode = result.timedOut ? TIMED_OUT : (result.exitCode ?? KILLED);
  return { exitCode, stdout: result.stdout ?? "", stderr: result.stderr ?? "" };
}

export function lastLines(text: string, count: number): string {
  return text.trimEnd().split("\n").slice(-count).join("\n");
}

export function describeFailure({ exitCode, stdout, stderr }: Outcome): string {
  return lastLines(stderr || stdout, 20) || (exitCode === TIMED_OUT ? "no answer in time" : `exit code ${exitCode}`);
}

/** Runs a program that must succeed, and returns its stdout. */
export async function run(program: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const outcome = await attempt(program, args, options);
  if (outcome.exitCode !== 0) throw new NestorError(`${path.basename(program)} failed: ${describeFailure(outcome)}`);
  return outcome.stdout;
}

/** Signals every program that we started and that still runs. */
export function signalChildren(signal: NodeJS.Signals): void {
  for (const child of running) child.kill(signal, { forceKillAfterTimeout: false });
}

function isZombie(pid: number): boolean {
  try {
    return /\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

export function isAlive(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return !isZombie(pid);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "ESRCH";
  }
}
