import fs from "node:fs";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { runPlaybook } from "../../adapters/ansible/run";
import { wipeCephDisks } from "../../components/phases/ceph/wipe";
import { registerHosts } from "../../adapters/hosts/register";
import { requireRecord, updateRecord } from "../../adapters/stack/identity-record";
import { limaDriver } from "../../adapters/machines/lima/driver";
import { isPortFree } from "../../adapters/machines/lima/leases";
import { removeAllMachines, startMachine } from "../../adapters/cluster/bench";
import { attempt } from "../../adapters/system/process";
import { closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { createLima } from "../support/lima";
import { DISK_AND_FIREWALL_TOOLS, ensureLimaGuest } from "../support/debian-guest";
import { GATEWAY, MIRROR_PORT } from "../support/lima-mirror";

jest.setTimeout(900_000);

const NODE_PORT = 30080;
const ANSWER_SSH = { api: 6443, nodePort: NODE_PORT };
let lima: Awaited<ReturnType<typeof createLima>>;
let stack: Stack;
let forwarded: number[] = [];

const on = (script: string) => runOnNode(stack, "node1", ["bash", "-ec", script], { sudo: true });
const address = () => requireRecord(stack).hosts.node1!.address;
/** As with a NodePort, no socket listens on these: a rule leads them to sshd, whose greeting is easy to know. */
const redirect = () =>
  on(
    `iptables -t nat -A OUTPUT -p tcp -m multiport --dports ${Object.values(ANSWER_SSH).join()} -j REDIRECT --to-ports 22`,
  );
const greetingAt = async (port: number) =>
  (await attempt("timeout", ["60", "bash", "-c", `head -c 4 </dev/tcp/127.0.0.1/${port}`])).stdout;

beforeAll(async () => {
  lima = await createLima(await ensureLimaGuest(DISK_AND_FIREWALL_TOOLS));
  const disks = [
    { name: "vdc", size: "1GiB" },
    { name: "vdb", size: "3GiB" },
  ];
  stack = lima.bench({
    disposable: true,
    resources: { cpus: 2, memory: "4GiB", disk: "8GiB" },
    nodes: [{ name: "node1", roles: ["control", "worker"], disks }],
  }).stack;
  await startMachine(stack, "node1");
  await registerHosts(stack);
});

afterAll(async () => {
  await removeAllMachines(stack);
  lima.remove();
});

test("the VM is on the shared network, with each disk under its declared name", async () => {
  expect(await limaDriver.provisioner!.list(stack)).toEqual([{ node: "node1", status: "running" }]);
  expect(address()).toMatch(/^192\.168\.104\./);
  expect(await on("blockdev --getsize64 /dev/vdb /dev/vdc")).toBe(`${3 * 2 ** 30}\n${2 ** 30}`);
});

test("a playbook runs on it", async () => {
  const playbook = path.join(stack.root, "note.yaml");
  const tasks = [{ "ansible.builtin.copy": { dest: "/etc/note", content: "{{ inventory_hostname }}" } }];
  fs.writeFileSync(playbook, JSON.stringify([{ hosts: "cloud", become: true, gather_facts: false, tasks }]));
  await runPlaybook(stack, playbook, { log: () => undefined });
  expect(await on("cat /etc/note")).toBe("node1");
});

test("the API port and a NodePort are reached from this machine", async () => {
  await redirect();
  const reach = async (port: number) => (await limaDriver.reach(stack, { host: address(), port })).port;
  forwarded = [await reach(ANSWER_SSH.api), await reach(NODE_PORT)];
  expect(await reach(NODE_PORT)).toBe(NODE_PORT);
  for (const port of forwarded) expect(await greetingAt(port)).toBe("SSH-");
});

test("the guest reaches a server on this machine's loopback", async () => {
  const server = http.createServer((_request, response) => response.end("from the host"));
  await once(server.listen(MIRROR_PORT, "127.0.0.1"), "listening");
  expect(await on(`curl -sS http://${GATEWAY}:${MIRROR_PORT}`).finally(() => server.close())).toBe("from the host");
});

test("once Lima's connection has ended, the API's forward comes back, and a UI's only when asked for", async () => {
  await lima.dropConnections();
  for (const port of forwarded) expect(await isPortFree(port)).toBe(true);
  await limaDriver.reconnect!(stack);
  expect(await isPortFree(NODE_PORT)).toBe(true);
  await limaDriver.reach(stack, { host: address(), port: NODE_PORT });
  for (const port of forwarded) expect(await greetingAt(port)).toBe("SSH-");
});

test("cleanup.sh releases Ceph's logical volumes, and refuses another's and the system disk", async () => {
  await on(`vgcreate -q ceph-1 /dev/vdb; lvcreate -qy -n osd-block -l 100%FREE ceph-1
    echo 'bluestore block device' | dd of=/dev/ceph-1/osd-block bs=1G seek=1 conv=fsync
    vgcreate -q mine /dev/vdc; lvcreate -qy -n data -L 8M mine`);
  const labelCopy = "dd if=/dev/vdb bs=1M skip=1025 count=1 iflag=direct status=none | tr -d '\\0'";
  await expect(wipeCephDisks(stack)).rejects.toThrow("/dev/vdc carries /dev/mapper/mine-data");
  expect(await on(labelCopy)).toContain("bluestore");

  const script = fs.readFileSync(path.join(__dirname, "../../artifacts/cleanup.sh"), "utf8");
  const check = runOnNode(stack, "node1", ["bash", "-c", script, "-", "--check", "/dev/vda"], { sudo: true });
  await expect(check).rejects.toThrow("/dev/vda holds the system");

  await on("vgremove -qf mine; pvremove -q /dev/vdc; sgdisk --new=1:0:0 /dev/vdc; udevadm settle");
  await wipeCephDisks(stack);
  expect(await on(`${labelCopy}; wipefs /dev/vdb /dev/vdc; lsblk -nro NAME /dev/vdb /dev/vdc`)).toBe("vdb\nvdc");
});

test("stopped and started again, it keeps its host key, its address and its forwards", async () => {
  await closeConnections(stack);
  await limaDriver.provisioner!.stop(stack, "node1");
  await expect(on("true")).rejects.toThrow("is stopped");
  await startMachine(stack, "node1");
  expect(await on("hostname -I")).toContain(`${address()} `);
  await redirect();
  await limaDriver.reach(stack, { host: address(), port: NODE_PORT });
  for (const port of forwarded) expect(await greetingAt(port)).toBe("SSH-");
});

test("after a power cut it starts with its disks unlocked first, on its recorded address", async () => {
  const leases = path.join(lima.home, "_networks/user-v2/leases.json");
  expect(Object.keys(JSON.parse(fs.readFileSync(leases, "utf8")))).toContain(address());
  // Alone, the VM would get the first address anyway. So it is recorded as a VM that had booted late.
  const late = "192.168.104.9";
  await updateRecord(stack, (record) => ({ ...record, hosts: { node1: { ...record.hosts.node1!, address: late } } }));
  await lima.cutPower();
  fs.writeFileSync(leases, "");
  // qemu, unlike vz, would take its own lock over, so the locks are looked at just as limactl starts.
  const seen = path.join(lima.folder, "locks");
  const look = `[ "$2" = start ] && find ${lima.home}/_disks -name in_use_by >${seen}\nexec `;
  fs.writeFileSync(lima.program, fs.readFileSync(lima.program, "utf8").replace(/^exec /m, look));
  expect((await attempt("find", [lima.home, "-name", "in_use_by"])).stdout).not.toBe("");

  await startMachine(stack, "node1");
  expect(fs.readFileSync(seen, "utf8")).toBe("");
  expect(await on("hostname -I")).toContain(`${late} `);
  await redirect();
  expect(await greetingAt(forwarded[0]!)).toBe("SSH-");
});

test("a VM on another address than its cluster knows is reported, with the remedy", async () => {
  await updateRecord(stack, (record) => ({
    ...record,
    fingerprint: "f".repeat(64),
    hosts: { node1: { ...record.hosts.node1!, address: "192.168.104.20" } },
  }));
  await expect(startMachine(stack, "node1")).rejects.toThrow(/104\.9, .*104\.20\. Stop every Lima VM/);
});

test("destroying it leaves no VM, disk, process or port", async () => {
  await removeAllMachines(stack);
  expect(fs.readdirSync(lima.home, { recursive: true }).filter((name) => name.includes("nestor-"))).toEqual([]);
  expect((await attempt("pgrep", ["-af", lima.folder])).stdout).toBe("");
  for (const port of forwarded) expect(await isPortFree(port)).toBe(true);
});
