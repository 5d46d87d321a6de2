import fs from "node:fs";
import { createServer } from "node:net";
import path from "node:path";
import { stringify } from "yaml";
import { updateRecord } from "../../adapters/stack/identity-record";
import { limaDriver } from "../../adapters/machines/lima/driver";
import { leasePort } from "../../adapters/machines/lima/leases";
import { findInstance, listDisks } from "../../adapters/machines/lima/limactl";
import { shapeVm } from "../../adapters/machines/lima/vm";
import { attempt, run } from "../../adapters/system/process";
import type { Stack } from "../../adapters/stack";
import { vmName } from "../../model/hosts/lima/names";
import { vmTemplate } from "../../model/hosts/lima/template";
import { createLima } from "../support/lima";

// The real limactl creates, edits, lists and deletes VMs here. None is booted.

const machines = limaDriver.provisioner!;
const nodes = [{ name: "a--b", roles: ["control"], disks: [{ name: "vdb", size: "1GiB" }] }];
let lima: Awaited<ReturnType<typeof createLima>>;

const idOf = async (stack: Stack) => (await updateRecord(stack)).id;
const shape = async (stack: Stack) => shapeVm(stack, await idOf(stack), stack.topology.nodes[0]!);
const filesOf = (id: string) =>
  fs.readdirSync(lima.home, { recursive: true }).filter((name) => name.includes(id.slice(0, 12)));

beforeAll(async () => {
  lima = await createLima();
});
afterAll(() => lima.remove());

test("limactl validates our template on its own Debian image, and knows every key", async () => {
  const { resources } = lima.bench({}).stack.topology.nodes[0]!;
  const disks = [{ name: "one_vdb", device: "vdb", bytes: 2 ** 30 }];
  const template = vmTemplate({ resources, disks, api: { guestPort: 6443, hostPort: 16443 } });
  const validate = (content: object) => {
    const file = path.join(lima.folder, "template.yaml");
    fs.writeFileSync(file, stringify(content), { mode: 0o644 });
    return attempt(lima.program, ["validate", file], { cwd: "/", env: { LIMA_TEMPLATES_PATH: undefined } });
  };
  const ours = await validate(template);
  expect(ours).toMatchObject({ exitCode: 0, stderr: expect.stringContaining("OK") });
  expect(ours.stderr).not.toMatch(/unknown field/);
  expect((await validate({ ...template, misspelt: 1 })).stderr).toMatch(/unknown field/);
});

test("two benches of one name share no VM, disk, port or VIP, and one is removed alone", async () => {
  const controls = ["a--b", "c", "d"].map((name) => ({ ...nodes[0], name }));
  const file = { nodes: controls, network: { control_plane_lb: { mode: "keepalived" } } };
  const [first, second] = [lima.bench(file).stack, lima.bench(file).stack];
  expect(await machines.list(first)).toEqual([]);
  await Promise.all([first, second].map((stack) => machines.prepare(stack)));
  const [ours, theirs] = await Promise.all([shape(first), shape(second)]);
  expect(ours.api.hostPort).not.toBe(theirs.api.hostPort);
  expect(await limaDriver.virtualAddress(first)).not.toBe(await limaDriver.virtualAddress(second));
  expect(await leasePort(await idOf(first), "192.168.104.1:30080", 30080)).toBe(30080);
  expect(await leasePort(await idOf(second), "192.168.104.3:30080", 30080)).not.toBe(30080);

  await machines.removeAll(first);
  await machines.removeAll(first);
  expect(filesOf(await idOf(first))).toEqual([]);
  expect(await machines.list(second)).toEqual([{ node: "a--b", status: "stopped" }]);
  await expect(limaDriver.sshRoute(second, "a--b")).rejects.toThrow("is stopped");
});

test("a VM follows its node's size and disks", async () => {
  const bench = lima.bench({ nodes });
  await shape(bench.stack);
  const disks = ["vdc", { name: "vdb", size: "2GiB" }];
  const grown = bench.declare({
    nodes: [{ ...nodes[0], disks }],
    resources: { cpus: 3, memory: "5GiB", disk: "9GiB" },
  });
  await shape(grown);
  const vm = vmName(await idOf(grown), "a--b");
  expect(await findInstance(grown, vm)).toMatchObject({
    cpus: 3,
    memory: 5 * 2 ** 30,
    disk: 40 * 2 ** 30,
    additionalDisks: [{ name: `${vm}_vdb` }, { name: `${vm}_vdc` }],
  });
  expect(await listDisks(grown, `${vm}_vdb`)).toMatchObject([{ size: 2 * 2 ** 30 }]);
  const edited = () => fs.statSync(path.join(lima.home, vm, "lima.yaml")).mtimeMs;
  const before = edited();
  await shape(grown);
  expect(edited()).toBe(before);
});

test("a VM deleted by hand is noticed, and comes back with blank disks", async () => {
  const { stack } = lima.bench({ nodes });
  await shape(stack);
  const vm = vmName(await idOf(stack), "a--b");
  const disk = path.join(lima.home, "_disks", `${vm}_vdb`, "datadisk");
  fs.appendFileSync(disk, "old data");
  await run(lima.program, ["delete", vm], { cwd: "/" });
  expect(await machines.list(stack)).toEqual([]);
  await shape(stack);
  expect(await run("tail", ["-c", "8", disk])).not.toBe("old data");
});

test("a folder without lima.yaml hides no VM, and is removed when it is ours", async () => {
  const { stack } = lima.bench({ nodes });
  await shape(stack);
  fs.mkdirSync(path.join(lima.home, vmName(await idOf(stack), "half")));
  expect(await machines.list(stack)).toEqual([
    { node: "a--b", status: "stopped" },
    { node: "half", status: "broken" },
  ]);
  await machines.removeAll(stack);
  expect(filesOf(await idOf(stack))).toEqual([]);
});

test("a disk that an unclean stop left locked goes with its VM", async () => {
  const { stack } = lima.bench({ nodes });
  await shape(stack);
  const vm = path.join(lima.home, vmName(await idOf(stack), "a--b"));
  fs.symlinkSync(vm, path.join(lima.home, "_disks", `${path.basename(vm)}_vdb`, "in_use_by"));
  fs.rmSync(vm, { recursive: true });
  await machines.removeAll(stack);
  expect(filesOf(await idOf(stack))).toEqual([]);
});

test("creations and deletions of several benches take turns", async () => {
  const [log, wrapper] = [path.join(lima.folder, "turns"), fs.readFileSync(lima.program, "utf8")];
  const logged = `case $2 in create|delete) echo in >>${log}; trap 'echo out >>${log}' EXIT;; esac\n`;
  fs.writeFileSync(lima.program, wrapper.replace(/^exec /m, logged));
  try {
    const stacks = [1, 2, 3].map(() => lima.bench({ nodes }).stack);
    await Promise.all(stacks.map(shape));
    await Promise.all(stacks.map((stack) => machines.remove(stack, "a--b")));
  } finally {
    fs.writeFileSync(lima.program, wrapper);
  }
  expect(fs.readFileSync(log, "utf8")).toBe("in\nout\n".repeat(6));
});

test("a VM whose API port is taken is not started", async () => {
  const { stack } = lima.bench({ nodes });
  const { api } = await shape(stack);
  const squatter = createServer();
  await new Promise<void>((resolve) => squatter.listen(api.hostPort, "127.0.0.1", resolve));
  try {
    await expect(machines.start(stack, stack.topology.nodes[0]!)).rejects.toThrow(`127.0.0.1:${api.hostPort}`);
  } finally {
    squatter.close();
  }
});

test("only an address on the shared network is a node's", async () => {
  const { stack } = lima.bench({ nodes });
  await idOf(stack);
  expect(await limaDriver.clusterAddress(stack, "a--b", ["192.168.5.15", "192.168.104.3"])).toBe("192.168.104.3");
  await expect(limaDriver.clusterAddress(stack, "a--b", ["192.168.5.15"])).rejects.toThrow("192.168.104.0/24");
});

test("a failed create leaves nothing that looks like a VM", async () => {
  const { stack } = lima.bench({ nodes });
  fs.rmSync(path.join(lima.folder, "image/root.qcow2"));
  await expect(shape(stack)).rejects.toThrow(/limactl create failed: .*root\.qcow2/s);
  expect(filesOf(await idOf(stack))).toEqual([]);
});
