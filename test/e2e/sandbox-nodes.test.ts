import fs from "node:fs";
import path from "node:path";
import { registerHosts } from "../../adapters/hosts/register";
import { requireRecord } from "../../adapters/stack/identity-record";
import { removeAllMachines } from "../../adapters/cluster/bench";
import { attempt, run } from "../../adapters/system/process";
import { packageRoot } from "../../adapters/system/project";
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import { stopMirror } from "../../adapters/machines/sandbox/mirror";
import { nodeFolder, sandboxOf } from "../../adapters/machines/sandbox/places";
import { attemptOnNode, closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { loadImages } from "../../components/runner/lifecycle";
import { Unreachable } from "../../model/common/errors";
import { taggedImage } from "../../model/upstream/images";
import { createBench } from "../support/bench";
import { startHosts } from "../support/hosts";

const machines = sandboxDriver.provisioner!;
const node = (name: string, disks: unknown[] = []) => ({ name, roles: ["control", "worker"], disks });
const one = node("one", [{ name: "vdb", size: "1GiB" }]);
const two = node("two", [{ name: "/dev/disk/by-id/fast", size: "2GiB" }]);
const benchOf = (nodes: unknown[]) =>
  createBench({
    machines: { driver: "sandbox" },
    nodes: nodes.map((entry, index) => ({ ...(entry as object), roles: index ? ["worker"] : ["control"] })),
  });
const benches = [benchOf([one, two]), benchOf([node("one")])] as const;
const [{ stack }, { stack: neighbour }] = benches;

const shell = (name: string, script: string, on = stack) =>
  attemptOnNode(on, name, ["bash", "-c", script], { sudo: true });
const output = async (name: string, script: string, on = stack) =>
  (await runOnNode(on, name, ["bash", "-ec", script], { sudo: true })).trim();
const addressOf = (name: string, on = stack) => requireRecord(on).hosts[name]!.address;
const canDial = async (name: string, address: string, on = stack) =>
  (await shell(name, `timeout 5 bash -c '</dev/tcp/${address}/22'`, on)).exitCode === 0;

/** In a process of its own, as the engine does it. Its pipes close only if the node has kept none. */
function callDriver(on: Stack, call: string, prefix: string[] = []) {
  const script = `
    const stack = require("./adapters/stack").openStack("bench", process.argv[1]);
    const driver = require("./adapters/machines/sandbox/driver").sandboxDriver;
    ${call}`;
  const [program = "", ...args] = [
    ...prefix,
    process.execPath,
    "-r",
    "./tools/typescript-loader.cjs",
    "-r",
    "./components/catalogue.ts",
    "-e",
    script,
  ];
  return run(program, [...args, on.root], { cwd: packageRoot });
}

async function tracesOf(id: string, subnet: string) {
  const listings = await Promise.all([
    run("ip", ["netns", "list"]),
    run("ip", ["link"]),
    run("ip", ["route"]),
    run("losetup", ["--list"]),
    run("findmnt", ["--raw"]),
    attempt("find", [
      "/sys/fs/cgroup",
      "/run/nestor",
      path.dirname(sandboxOf(id).folder),
      "-name",
      `*${id}*`,
      "-prune",
    ]),
    // A dead process that init has yet to reap names a deleted cgroup.
    attempt("sh", ["-c", "cat /proc/[0-9]*/cgroup | grep -v deleted"]),
  ]);
  const lines = listings.flatMap((listing) => (typeof listing === "string" ? listing : listing.stdout).split("\n"));
  return lines.filter((line) => line.includes(id.slice(0, 12)) || line.startsWith(subnet));
}

beforeAll(async () => {
  const starts = [stack, neighbour].flatMap((on) =>
    on.topology.nodes.map((_, index) =>
      callDriver(on, `driver.provisioner.start(stack, stack.topology.nodes[${index}])`),
    ),
  );
  await Promise.allSettled(starts);
  await Promise.all(starts);
  await Promise.all([stack, neighbour].map(registerHosts));
}, 300_000);

afterAll(async () => {
  await Promise.all([stack, neighbour].map(removeAllMachines));
  benches.forEach((bench) => bench.remove());
});

test("nodes outlive their starter, and each is a machine of its own", async () => {
  const identify = "cat /etc/machine-id /proc/sys/kernel/random/boot_id /etc/ssh/ssh_host_ed25519_key.pub";
  const all = await Promise.all([output("one", identify), output("two", identify), output("one", identify, neighbour)]);
  expect(new Set(all.flatMap((text) => text.split("\n"))).size).toBe(9);
  expect(await output("two", "hostname; systemctl is-system-running --wait")).toBe("two\nrunning");
});

test("a node reaches its own bench and not the other", async () => {
  expect(await canDial("one", addressOf("two"))).toBe(true);
  expect(await canDial("one", addressOf("one", neighbour))).toBe(false);
});

test("a machine that forwards, and is on both benches, still carries nothing between them", async () => {
  const [ours, theirs] = [addressOf("one"), addressOf("one", neighbour)];
  const links = [stack, neighbour].map((on) => sandboxOf(requireRecord(on).id).link);
  for (const link of links) fs.writeFileSync(`/proc/sys/net/ipv4/conf/${link}/forwarding`, "1");
  const viaOperator = (from: string, to: string) =>
    `ip route add ${to} via ${from.replace(/\d+$/, "2")} dev eth0 onlink`;
  await Promise.all([output("one", viaOperator(ours, theirs)), output("one", viaOperator(theirs, ours), neighbour)]);
  expect(await canDial("one", theirs)).toBe(false);
});

test("a node opens its declared disks and no other device", async () => {
  expect(await output("one", "blockdev --getsize64 /dev/vdb")).toBe(String(2 ** 30));
  expect(await output("two", "blockdev --getsize64 /dev/disk/by-id/fast")).toBe(String(2 ** 31));
  const numbers = await output("two", "stat -c '%Hr %Lr' /dev/disk/by-id/fast");
  const theirs = await shell("one", `mknod /dev/theirs b ${numbers} && blockdev --getsize64 /dev/theirs`);
  expect(theirs.stderr).toMatch(/cannot open .* Operation not permitted/);

  // This machine's own disks are not ours to try, so we read the rules that the node runs under.
  const config = path.join(nodeFolder(sandboxOf(requireRecord(stack).id), "one"), "config.json");
  const rules: Record<string, unknown>[] = JSON.parse(fs.readFileSync(config, "utf8")).linux.resources.devices;
  const denied = rules
    .filter(({ allow, type }) => !allow && type === "b")
    .map((it) => `${it.major}:${it.minor ?? "*"}`);
  const open = fs
    .readdirSync("/sys/dev/block")
    .filter((it) => ![it, it.replace(/\d+$/, "*")].some((rule) => denied.includes(rule)));
  expect(open).toEqual([await output("one", "stat -c %Hr:%Lr /dev/vdb")]);
});

test("a node can write its own network settings and none of the kernel's global ones", async () => {
  const writable = await output("one", "find /proc/sys -type f -writable -printf '%P\\n'");
  expect(writable).toContain("net/ipv4/ip_forward");
  // Those that the kubelet sets are covered with plain files.
  const global = writable.split("\n").filter((name) => !name.startsWith("net/"));
  const kinds = await output("one", `cd /proc/sys; stat --file-system -c %T ${global.join(" ")} | sort -u`);
  expect(kinds).toBe("tmpfs");
  expect((await shell("one", "touch /run/node-init")).stderr).toMatch(/Read-only/);
  expect(await output("one", "setpriv --dump")).not.toMatch(/sys_boot|sys_time|sys_module|sys_rawio/);
});

test("load-images puts an image in the mirror, starts that if it has died, and a node pulls and runs it", async () => {
  const busybox = taggedImage("busybox");
  const mirrored = busybox.replace("docker.io", new URL(sandboxDriver.mirror!.url(stack)!).host);
  await output("one", "systemctl start containerd");
  const pull = `ctr images pull --local --plain-http ${mirrored}`;
  expect((await shell("one", pull)).stderr).toContain("not found");
  await stopMirror(sandboxOf(requireRecord(stack).id));
  expect((await shell("one", pull)).stderr).toContain("connection refused");
  await loadImages.run({ stack, phase: "test", input: { images: [busybox] }, log() {}, progress() {} });
  await output("one", pull);
  expect(await output("one", `ctr run --rm ${mirrored} trial echo hello`)).toBe("hello");
});

test("a stopped node comes back with its address, key, files and disk, in whatever order it is declared", async () => {
  await output("one", "echo kept >/srv/note; echo also | dd of=/dev/vdb conv=fsync");
  await closeConnections(stack, "one");
  await machines.stop(stack, "one");
  expect(await machines.list(stack)).toEqual([
    { node: "one", status: "stopped" },
    { node: "two", status: "running" },
  ]);
  await expect(sandboxDriver.sshRoute(stack, "one")).rejects.toThrow(Unreachable);

  const reordered = benches[0].declare({
    nodes: [node("new"), { ...two, roles: ["worker"] }, { ...one, roles: ["worker"] }],
  });
  await machines.start(reordered, reordered.topology.nodes[2]!);
  benches[0].declare();
  expect(await output("one", "cat /srv/note; head -c 5 /dev/vdb; hostname -I")).toBe(`kept\nalso\n${addressOf("one")}`);
});

test("a caller in another network namespace gets the link, and it comes back here", async () => {
  await closeConnections(neighbour);
  const elsewhere = `driver.provisioner.start(stack, stack.topology.nodes[0])
    .then(() => driver.sshRoute(stack, "one")).then(({ host }) => console.log(host))`;
  expect(await callDriver(neighbour, elsewhere, ["unshare", "--net"])).toBe(addressOf("one", neighbour));
  await expect(sandboxDriver.sshRoute(neighbour, "one")).rejects.toThrow(/no link/);
  expect(await machines.list(neighbour)).toEqual([{ node: "one", status: "unreachable" }]);
  await machines.prepare(neighbour);
  expect(await output("one", "hostname", neighbour)).toBe("one");
});

test("a test host behind a bastion answers only through it", async () => {
  const hosts = await startHosts(2, { behindBastion: { hosts: ["host2"], bastion: "host1" } });
  try {
    const greeting = ["bash", "-c", `head -c 4 </dev/tcp/${hosts.addresses.host2}/22`];
    expect(await hosts.exec("host1", greeting)).toBe("SSH-");
    expect((await attempt("timeout", ["5", ...greeting])).stdout).toBe("");
  } finally {
    await hosts.stop();
  }
});

test("removing a bench leaves nothing of it, twice over, and spares the other", async () => {
  const [id, subnet] = [requireRecord(stack).id, addressOf("one").replace(/\d+$/, "")];
  const before = (await tracesOf(id, subnet)).join("\n");
  for (const trace of ["/dev/loop", "/sys/fs/cgroup/", "/run/netns/", subnet]) expect(before).toContain(trace);
  await removeAllMachines(stack);
  await removeAllMachines(stack);
  expect(await tracesOf(id, subnet)).toEqual([]);
  expect(await output("one", "hostname", neighbour)).toBe("one");
});
