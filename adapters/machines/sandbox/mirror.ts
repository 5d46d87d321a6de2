// The mirror that supplies a sandbox's nodes. It listens in the router's namespace, which only they and we can reach.
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { reservedAddress } from "../../../model/hosts/sandbox-subnet";
import { SANDBOX_MIRROR_PORT } from "../../../model/topology/addresses";
import { readIfPresent } from "../../system/files";
import { attempt, lastLines } from "../../system/process";
import { packageRoot } from "../../system/project";
import type { Sandbox } from "./places";

const DAEMON = require.resolve("./mirror-daemon");

export function mirrorFolder(sandbox: Sandbox): string {
  return path.join(sandbox.folder, "mirror");
}

export function mirrorUrl(subnet: string): string {
  return `http://${reservedAddress(subnet, "gateway")}:${SANDBOX_MIRROR_PORT}`;
}

async function daemonsOf({ namespace }: Sandbox): Promise<number[]> {
  const { stdout } = await attempt("ip", ["netns", "pids", namespace]);
  const commandOf = (pid: string): Promise<string> =>
    fs.promises.readFile(`/proc/${pid}/cmdline`, "utf8").catch(() => "");
  const pids = stdout.split("\n").filter(Boolean);
  const commands = await Promise.all(pids.map(commandOf));
  return pids.filter((_, index) => commands[index]?.includes(path.parse(DAEMON).name)).map(Number);
}

/** It outlives this run, since a node pulls an image whenever a pod moves to it. */
export async function ensureMirrorRuns(sandbox: Sandbox, subnet: string): Promise<void> {
  if ((await daemonsOf(sandbox)).length > 0) return;
  const logFile = path.join(sandbox.folder, "mirror.log");
  const log = fs.openSync(logFile, "w");
  const node = [process.execPath, "-r", path.join(packageRoot, "tools/typescript-loader.cjs")];
  const args = ["netns", "exec", sandbox.namespace, ...node, DAEMON, mirrorFolder(sandbox), mirrorUrl(subnet)];
  const daemon = spawn("ip", args, { cwd: "/", detached: true, stdio: ["ignore", "pipe", log] });
  fs.closeSync(log);
  const listens = await new Promise((resolve) => {
    daemon.stdout?.once("data", () => resolve(true));
    for (const failure of ["exit", "error"]) daemon.once(failure, () => resolve(false));
  });
  daemon.stdout?.destroy();
  daemon.unref();
  if (!listens)
    throw new NestorError(`The sandbox's mirror does not start: ${lastLines(readIfPresent(logFile) ?? "", 5)}`);
}

export async function stopMirror(sandbox: Sandbox): Promise<void> {
  for (const pid of await daemonsOf(sandbox)) process.kill(pid, "SIGKILL");
}
