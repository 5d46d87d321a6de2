import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { registerHosts } from "../../adapters/hosts/register";
import { requireRecord } from "../../adapters/stack/identity-record";
import { removeAllMachines } from "../../adapters/cluster/bench";
import { attempt, run } from "../../adapters/system/process";
import { packageRoot } from "../../adapters/system/project";
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import { sandboxOf } from "../../adapters/machines/sandbox/places";
import { runOnNode } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { loadImages } from "../../components/runner/lifecycle";
import { taggedImage, type ImageId } from "../../model/upstream/images";
import { BRICK_RECIPES } from "../../offline/assembled/bricks";
import { siteOf } from "../../adapters/ansible/package-sources";
import { createBench } from "../support/bench";

jest.setTimeout(600_000);

let bench: ReturnType<typeof createBench>;
let stack: Stack;

function declare(count: number) {
  const nodes = Array.from({ length: count }, (_, index) => ({
    name: `n${index}`,
    roles: [index ? "worker" : "control"],
    disks: ["vdb"],
  }));
  bench = createBench({ machines: { driver: "sandbox" }, nodes });
  stack = bench.stack;
}

function start(index: number, options: execa.Options = {}) {
  const script = `const stack = require("./adapters/stack").openStack("bench", process.argv[1]);
    require("./adapters/cluster/bench").startMachine(stack, "n${index}")`;
  const args = ["-r", "./tools/typescript-loader.cjs", "-r", "./components/catalogue.ts", "-e", script, stack.root];
  return execa(process.execPath, args, { cwd: packageRoot, ...options });
}

afterEach(async () => {
  const { id } = requireRecord(stack);
  await removeAllMachines(stack);
  bench.remove();
  expect((await attempt("find", ["/sys/fs/cgroup", "/run/netns", "-name", `*${id}*`])).stdout).toBe("");
  expect(await run("losetup", ["--list"])).not.toContain(id);
});

test("14 nodes start at once from separate processes", async () => {
  declare(14);
  await Promise.all(stack.topology.nodes.map((_, index) => start(index)));
  await registerHosts(stack);
  expect(new Set(Object.values(requireRecord(stack).hosts).map(({ address }) => address)).size).toBe(14);
});

test.each(["lower", "whole", "disks", "boot.log", "shape.json"])(
  "a start that is killed once the node has its %s is finished by the next",
  async (file) => {
    declare(1);
    await sandboxDriver.provisioner!.prepare(stack);
    const sign = path.join(sandboxOf(requireRecord(stack).id).folder, "nodes/n0", file);
    const victim = start(0, { detached: true, reject: false });
    while (!fs.existsSync(sign) && victim.exitCode === null) await new Promise((resolve) => setTimeout(resolve, 2));
    process.kill(-victim.pid!, "SIGKILL");
    expect((await victim).signal).toBe("SIGKILL");
    await start(0);
    await registerHosts(stack);
    expect(await runOnNode(stack, "n0", ["blockdev", "--getsize64", "/dev/vdb"], { sudo: true })).toMatch(/^\d+$/);
  },
);

test("the program of every image starts", async () => {
  const trials: Partial<Record<ImageId, [command: string, says: RegExp]>> = {
    busybox: ["which httpd wget nslookup", /httpd\n.*wget\n.*nslookup/],
    "local-path-provisioner": ["local-path-provisioner --help", /start/],
    "metrics-server": ["/metrics-server --help", /kubelet-insecure-tls/],
    mailpit: ["/mailpit --help", /smtp/],
    registry: ["registry --version", /distribution/],
    seaweedfs: ["weed version", /4\.18/],
    gitea: ["gitea --version; bash -c 'git init -q /tmp/r && git ls-remote /tmp/r && echo git'", /1\.25\.5.*\ngit/],
    node: ["node -p '6 * 7'", /42/],
  };
  expect(Object.keys(trials).sort()).toEqual(Object.keys(BRICK_RECIPES).sort());
  declare(1);
  await start(0);
  await registerHosts(stack);
  await runOnNode(stack, "n0", ["systemctl", "start", "containerd"], { sudo: true });
  for (const [id, [command, says]] of Object.entries(trials)) {
    const image = taggedImage(id as ImageId);
    await loadImages.run({ stack, phase: "test", input: { images: [image] }, log() {}, progress() {} });
    // With no name of a registry, as any client but containerd's CRI asks.
    const mirrored = image.replace(/^[^/]+/, new URL((await siteOf(stack)).mirror!).host);
    await runOnNode(stack, "n0", ["ctr", "images", "pull", "--local", "--plain-http", mirrored], { sudo: true });
    const container = ["ctr", "run", "--rm", mirrored, id, "sh", "-ec", command];
    expect(await runOnNode(stack, "n0", container, { sudo: true })).toMatch(says);
  }
});
