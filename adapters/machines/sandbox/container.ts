import fs from "node:fs";
import path from "node:path";
import { NestorError, Unreachable } from "../../../model/common/errors";
import { readIfPresent } from "../../system/files";
import { attempt, describeFailure, isAlive, lastLines, run } from "../../system/process";
import { poll } from "../../system/wait";
import { containerName, nodeFolder, pidFile, writeForAll, type Sandbox } from "./places";

export interface ContainerState {
  readonly status: "creating" | "created" | "running" | "paused" | "stopped";
  readonly pid: number;
}

/**
 * Run in a mount namespace of its own, so the overlay never shows on the host. The node keeps runc's three streams,
 * which therefore must not be our pipes. `volatile` skips fsync, which etcd calls on every write.
 */
const CREATE =
  "mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work,volatile,index=off overlay root && " +
  'exec runc "$@" </dev/null >boot.log 2>&1';

function runcArguments(sandbox: Sandbox, node: string, command: string[], ...rest: string[]): string[] {
  return ["--root", path.join(sandbox.runtimeFolder, "runc"), ...command, containerName(sandbox, node), ...rest];
}

export function runc(sandbox: Sandbox, node: string, command: string[], ...rest: string[]): Promise<string> {
  return run("runc", runcArguments(sandbox, node, command, ...rest));
}

export async function containerState(sandbox: Sandbox, node: string): Promise<ContainerState | undefined> {
  const file = path.join(sandbox.runtimeFolder, "runc", containerName(sandbox, node), "state.json");
  if (!fs.existsSync(file)) return undefined;
  const outcome = await attempt("runc", runcArguments(sandbox, node, ["state"]));
  if (outcome.exitCode === 0) return JSON.parse(outcome.stdout) as ContainerState;
  if (!fs.existsSync(file)) return undefined;
  // Taken for stopped, a node that runs would be killed and started again.
  throw new Unreachable(
    `runc cannot tell whether the node ${node} runs: ${describeFailure(outcome)}\n` +
      `Try again. If ${file} is damaged, delete it, and \`nestor up\` restarts the node.`,
  );
}

/** A process id is used again once its node has powered off. */
function isInitOf(pid: number, name: string): boolean {
  try {
    return isAlive(pid) && fs.readFileSync(`/proc/${pid}/cgroup`, "utf8").split(/[/\n]/).includes(name);
  } catch {
    // It has just ended, or /proc hides root's processes from this user.
    return isAlive(pid);
  }
}

/** Asked before every SSH command, so it starts no process once the node has its pid file. */
export async function isRunning(sandbox: Sandbox, node: string): Promise<boolean> {
  const pid = Number(readIfPresent(pidFile(sandbox, node)));
  if (pid > 0) return isInitOf(pid, containerName(sandbox, node));
  const state = process.getuid?.() === 0 ? await containerState(sandbox, node) : undefined;
  if (state?.status === "running") writeForAll(pidFile(sandbox, node), String(state.pid));
  return state?.status === "running";
}

export function bootLog(sandbox: Sandbox, node: string): string {
  return lastLines(readIfPresent(path.join(nodeFolder(sandbox, node), "boot.log")) ?? "", 10);
}

/** Leaves the node's first process waiting for `runc start`, and returns its pid. */
export async function createContainer(sandbox: Sandbox, node: string, config: object): Promise<number> {
  const cwd = nodeFolder(sandbox, node);
  fs.writeFileSync(path.join(cwd, "config.json"), JSON.stringify(config));
  // A volatile overlay leaves a mark there that forbids the next mount.
  fs.rmSync(path.join(cwd, "work"), { recursive: true, force: true });
  fs.mkdirSync(path.join(cwd, "work"));
  const create = runcArguments(sandbox, node, ["create"]);
  const env = { NOTIFY_SOCKET: undefined, LISTEN_FDS: undefined };
  const { stderr } = await attempt("unshare", ["--mount", "sh", "-c", CREATE, "sh", ...create], { cwd, env });
  const state = await containerState(sandbox, node);
  if (state?.status === "created") return state.pid;
  throw new NestorError(
    `Cannot create the node ${node}: ${stderr || bootLog(sandbox, node)}\n` +
      "The sandbox needs Linux 5.10 or later, the right to make namespaces and cgroups, " +
      "and XDG_STATE_HOME on a local file system that is not itself an overlay.",
  );
}

/** The pid file comes last, since a node that is only created does not run. */
export async function startContainer(sandbox: Sandbox, node: string, pid: number): Promise<void> {
  await runc(sandbox, node, ["start"]);
  writeForAll(pidFile(sandbox, node), String(pid));
}

/** Asks systemd to power off, and gives it a few seconds. */
export async function shutDown(sandbox: Sandbox, node: string, seconds: number): Promise<void> {
  const POWER_OFF = "38"; // SIGRTMIN+4
  await attempt("runc", runcArguments(sandbox, node, ["kill"], POWER_OFF));
  const isOff = async (): Promise<boolean> => !(await isRunning(sandbox, node));
  await poll({ seconds, pauseMs: 200 }, isOff, Boolean);
}

/** The node's cgroups in every hierarchy, children first. They outlive a runc that was killed halfway. */
async function cgroupsOf(name: string): Promise<string[]> {
  const inside = ["(", "-name", name, "-o", "-path", `*/${name}/*`, ")"];
  // Other cgroups come and go while find walks, which it reports as an error.
  const { stdout } = await attempt("find", ["/sys/fs/cgroup", "-depth", "-type", "d", ...inside]);
  return stdout.split("\n").filter(Boolean);
}

function tryToRemove(cgroup: string): void {
  try {
    // The node's own runc freezes a container for a moment, and under cgroup v1 a frozen process can't die.
    const freezer = path.join(cgroup, "freezer.state");
    if (fs.existsSync(freezer)) fs.writeFileSync(freezer, "THAWED");
    const members = fs.readFileSync(path.join(cgroup, "cgroup.procs"), "utf8").split("\n").map(Number);
    for (const pid of members.filter((member) => member > 0)) process.kill(pid, "SIGKILL");
    fs.rmdirSync(cgroup);
  } catch {
    // Its processes are still ending. The caller looks again, and reports what stays.
  }
}

/** Ends the node's processes at once, and removes all that runc made for it. */
export async function deleteContainer(sandbox: Sandbox, node: string): Promise<void> {
  const name = containerName(sandbox, node);
  const state = path.join(sandbox.runtimeFolder, "runc", name);
  if (fs.existsSync(state)) await attempt("runc", runcArguments(sandbox, node, ["delete", "--force"]));
  const sweep = async (): Promise<string | undefined> => {
    const found = await cgroupsOf(name);
    found.forEach(tryToRemove);
    return found[0];
  };
  const left = await poll({ seconds: 60, pauseMs: 50 }, sweep, (cgroup) => !cgroup);
  if (left) throw new NestorError(`The processes of ${node} do not end, in ${left}. Run this again once they have.`);
  for (const file of [state, pidFile(sandbox, node)]) fs.rmSync(file, { recursive: true, force: true });
}
