// What tests of a mounted sandbox share.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readIfPresent } from "../../adapters/system/files";
import { readRecord } from "../../adapters/stack/identity-record";
import { logPath } from "../../adapters/stack/logs";
import { provisionerOf } from "../../adapters/cluster/bench";
import { runOnNode } from "../../adapters/hosts/ssh";
import { succeeds, type Project } from "./project";

export function benchOf(project: Project, name: string, env: NodeJS.ProcessEnv = {}) {
  // The driver, when a test calls it directly, must look where the project's commands do.
  process.env.XDG_STATE_HOME = project.env.XDG_STATE_HOME;
  const nestor = (...args: string[]) => project.nestor(["-s", name, ...args], { env });
  const kubectl = async (...args: string[]) => (await succeeds(nestor("kubectl", ...args))).stdout;
  return {
    project,
    name,
    env,
    nestor,
    kubectl,
    pulumi: (...args: string[]) => project.pulumi([...args, "--stack", name], { env }),
    record: () => readRecord(project.stack(name)),
    onNode: (node: string, ...command: string[]) => runOnNode(project.stack(name), node, command, { sudo: true }),
    stopMachine: async (node: string) => (await provisionerOf(project.stack(name))).stop(project.stack(name), node),
    deleteMachine: async (node: string) => (await provisionerOf(project.stack(name))).remove(project.stack(name), node),
    async readyNodes() {
      const rows = (await kubectl("get", "nodes", "--no-headers")).split("\n").map((row) => row.split(/\s+/));
      return rows.filter(([, status]) => status?.startsWith("Ready")).map(([node]) => node);
    },
    /** Whatever state the test ended in. */
    async tearDown() {
      if (readRecord(project.stack(name)))
        await (await provisionerOf(project.stack(name))).removeAll(project.stack(name));
    },
  };
}

export type Bench = ReturnType<typeof benchOf>;

/** Starts `up` in a process group of its own, and returns it once one of its logs shows `sign`. */
export async function upUntil({ project, name, env }: Bench, log: string, sign: string) {
  const file = logPath(project.stack(name), log);
  fs.rmSync(path.dirname(file), { recursive: true, force: true });
  const up = project.nestor(["up", "-s", name, "--yes"], { detached: true, env });
  while (!readIfPresent(file)?.includes(sign)) {
    if (up.exitCode !== null) throw new Error(`up ended before "${sign}":\n${(await up).all}`);
    await sleep(20);
  }
  return { up };
}

// What Kubernetes makes and renames by itself.
const CHURN =
  /^(event|lease|endpointslice|pod|nodemetrics|podmetrics|ipaddress|certificatesigningrequest|componentstatus)[./]/;

export async function clusterObjects(bench: Bench) {
  const kinds = (await bench.kubectl("api-resources", "--verbs=list", "-o", "name")).split("\n").join(",");
  const names = (await bench.kubectl("get", kinds, "-A", "-o", "name")).split("\n");
  return names.filter((name) => !CHURN.test(name) && !name.includes("bootstrap-token")).sort();
}

/** Every line of this machine's processes, mounts, namespaces, links and cgroups that carries a stack's id. */
export async function tracesOnHost(id: string) {
  const read = (file: string) => {
    try {
      return fs.readFileSync(file, "utf8").replaceAll("\0", " ");
    } catch {
      return "";
    }
  };
  const processes = fs
    .readdirSync("/proc")
    .filter((entry) => /^\d+$/.test(entry))
    // A process that has ended stays listed until this machine's init reaps it.
    .filter((pid) => !/^State:\s+Z/m.test(read(`/proc/${pid}/status`)))
    .flatMap((pid) => [read(`/proc/${pid}/cmdline`), read(`/proc/${pid}/cgroup`)]);
  const lists = await Promise.all([
    ...["netns", "link", "route"].map((list) => execa("ip", [list])),
    execa("find", ["/sys/fs/cgroup", "-name", `*${id}*`, "-prune"], { reject: false }),
  ]);
  return [...processes, read("/proc/mounts"), ...lists.map(({ stdout }) => stdout)]
    .flatMap((text) => text.split("\n"))
    .filter((line) => line.includes(id.slice(0, 8)));
}

/** Runs a shell script each time that a tool of the project has succeeded. It sees `$real` and the arguments. Returns the undo. */
export function afterTool(project: Project, name: string, script: string) {
  const tool = path.join(project.root, ".tools/bin", name);
  const link = fs.readlinkSync(tool);
  const real = fs.realpathSync(tool);
  fs.rmSync(tool);
  fs.writeFileSync(tool, `#!/bin/sh\nreal='${real}'\n"$real" "$@" || exit\n${script}\n`, { mode: 0o755 });
  return () => {
    fs.rmSync(tool);
    fs.symlinkSync(link, tool);
  };
}

/** From now on each playbook is run twice with the same inventory and variables. Returns the replays' recaps. */
export function replayPlaybooks(project: Project) {
  const recaps = path.join(project.root, "replays.log");
  const replay = `"$real" "$@" 2>&1 | grep ' ok=' | sed "s/^/$NESTOR_PLAYBOOK /" >> '${recaps}'`;
  const restore = afterTool(project, "ansible-playbook", replay);
  return () => {
    restore();
    return fs.readFileSync(recaps, "utf8").trim().split("\n");
  };
}
