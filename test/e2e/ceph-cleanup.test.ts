import fs from "node:fs";
import path from "node:path";
import type { LiveCeph } from "../../components/phases/ceph/disk-report";
import { requireDisks } from "../../components/phases/ceph/tasks";
import { wipeCephDisks } from "../../components/phases/ceph/wipe";
import { registerHosts } from "../../adapters/hosts/register";
import { removeAllMachines, startMachine } from "../../adapters/cluster/bench";
import { packageRoot } from "../../adapters/system/project";
import { attemptOnNode, runOnNode } from "../../adapters/hosts/ssh";
import { createBench } from "../support/bench";

const LABEL = "bluestore block device";
const OFFSETS = [0, 1, 10, 100, 1000].map((gib) => gib * 2 ** 30);
const one = { name: "one", roles: ["control"], disks: [{ name: "vdb", size: "1001GiB" }, "vdc", "vdd"] };
const two = { name: "two", roles: ["worker"], disks: ["vdb"] };
const bench = createBench({ machines: { driver: "sandbox" }, disposable: true, nodes: [one, two] });
/** vdd is attached to the node, and no longer Ceph's. */
const declared = { nodes: [{ ...one, disks: one.disks.slice(0, 2) }, two] };
const stack = bench.declare(declared);

const on = (node: string, script: string) => runOnNode(stack, node, ["bash", "-ec", script], { sudo: true });
const label = (disk: string, offsets = [0]) =>
  offsets.map((at) => `echo '${LABEL}' | dd of=${disk} oflag=seek_bytes seek=${at} conv=fsync status=none;`).join(" ");
const labelsOn = async (node: string, disk: string, offsets = [0]) => {
  const reads = offsets.map((at) => `dd if=${disk} iflag=skip_bytes skip=${at} count=1 status=none | tr -d '\\0'`);
  return (await on(node, reads.join("; "))).split(LABEL).length - 1;
};
const script = fs.readFileSync(path.join(packageRoot, "artifacts/cleanup.sh"), "utf8");
const cleanup = (...args: string[]) =>
  attemptOnNode(stack, "two", ["bash", "-c", script, "cleanup.sh", ...args], { sudo: true });

beforeAll(async () => {
  await Promise.all(["one", "two"].map((name) => startMachine(bench.stack, name)));
  await registerHosts(stack);
  await on(
    "one",
    `${label("/dev/vdb", OFFSETS)} ${label("/dev/vdd")} sgdisk --new=1:0:0 /dev/vdc; mkdir -p /var/lib/rook/mon`,
  );
  await on("two", "mkfs.ext4 -q -L data /dev/vdb; mkdir -p /boot/efi");
}, 300_000);

afterAll(async () => {
  await removeAllMachines(stack);
  bench.remove();
});

test("a bench that is not disposable is refused", async () => {
  await expect(wipeCephDisks(bench.declare({ ...declared, disposable: false }))).rejects.toThrow(/disposable/);
});

test.each([
  ["is mounted on /mnt", "mount /dev/vdb /mnt", "umount /mnt"],
  ["holds the system", "mount /dev/vdb /boot/efi", "umount /boot/efi"],
  ["is named in /etc/fstab", "echo '/dev/vdb /srv ext4 defaults' >/etc/fstab", ": >/etc/fstab"],
  [
    "is in use",
    "systemd-run -q -u holder -p Type=notify -p NotifyAccess=all unshare -m sh -c 'mount /dev/vdb /mnt; systemd-notify --ready; exec sleep infinity'",
    "systemctl stop holder",
  ],
])("a disk that %s spares every disk of every node", async (reason, arrange, undo) => {
  await on("two", arrange);
  try {
    await expect(wipeCephDisks(stack)).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringContaining(`two: /dev/vdb ${reason}`),
    });
  } finally {
    await on("two", undo);
  }
  expect(await on("two", "blkid -p -o value -s LABEL /dev/vdb")).toBe("data");
  expect(await labelsOn("one", "/dev/vdb", OFFSETS)).toBe(OFFSETS.length);
});

test("what is not a disk is refused, what is absent is skipped, and a pattern stays text", async () => {
  expect(await cleanup("/dev/null")).toMatchObject({ exitCode: 2, stderr: "/dev/null is not a block device" });
  expect(await cleanup("vdb")).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("usage") });
  expect(await cleanup("/dev/vdz")).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("skipped /dev/vdz") });
  expect(await cleanup("--matching", "/dev/$(touch /tmp/ran)*")).toMatchObject({ exitCode: 0, stdout: "" });
  expect(await on("two", "ls /tmp")).not.toMatch(/^ran$/m);
});

test("a disk in /etc/fstab is spared on Ubuntu 22.04, whose stat prints no device numbers", async () => {
  await on("two", "echo '/dev/vdb /srv ext4 defaults' >/etc/fstab");
  const command = ["bash", "-c", `stat() { echo '?r:?r'; }\n${script}`, "cleanup.sh", "--check", "/dev/vdb"];
  const outcome = await attemptOnNode(stack, "two", command, { sudo: true }).finally(() => on("two", ": >/etc/fstab"));
  expect(outcome).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("is named in /etc/fstab") });
});

test("one disk is wiped beside a live monitor, whose store is deleted neither unasked nor while it runs", async () => {
  await on(
    "two",
    "mkdir -p /var/lib/rook/mon-a; cp /bin/sleep /root/ceph-mon; systemd-run -q -u mon -p Type=exec /root/ceph-mon infinity",
  );
  try {
    await expect(wipeCephDisks(stack)).rejects.toThrow("two: /var/lib/rook is in use by ceph-mon");
    expect(await labelsOn("one", "/dev/vdb", OFFSETS)).toBe(OFFSETS.length);
    expect(await cleanup("/dev/vdb")).toMatchObject({ exitCode: 0, stdout: "wiped /dev/vdb" });
  } finally {
    await on("two", "systemctl stop mon");
  }
  // A monitor that is between two starts needs its store too.
  await cleanup("/dev/vdb");
  await on("two", "rmdir /var/lib/rook/mon-a /var/lib/rook; mkfs.ext4 -q /dev/vdb");
});

test("the declared disks lose every label and partition table, and the others keep theirs", async () => {
  expect(await wipeCephDisks(stack)).toEqual([
    "one: wiped /dev/vdb",
    "one: wiped /dev/vdc",
    "one: deleted /var/lib/rook",
    "two: wiped /dev/vdb",
  ]);
  expect(await labelsOn("one", "/dev/vdb", OFFSETS)).toBe(0);
  expect(await on("one", "wipefs /dev/vdb /dev/vdc; test ! -e /var/lib/rook")).toBe("");
  expect(await on("two", "wipefs /dev/vdb")).toBe("");
  expect(await labelsOn("one", "/dev/vdd")).toBe(1);
});

test("a node that declares no disk has those of ceph.data_device_glob wiped", async () => {
  const nodes = [
    { ...one, disks: [] },
    { ...two, disks: [] },
    { name: "three", roles: ["worker"] },
  ];
  const byPattern = bench.declare({ nodes, storage: { backend: "ceph" }, ceph: { data_device_glob: "/dev/vd[d-f]" } });
  expect(await wipeCephDisks(byPattern, byPattern.topology.nodes.slice(0, 2))).toEqual(["one: wiped /dev/vdd"]);
  expect(await labelsOn("one", "/dev/vdd")).toBe(0);
});

function check(glob: string, osd_expected: number, live?: LiveCeph, metadataDevice?: string) {
  const nodes = [
    { ...one, disks: [] },
    { ...two, disks: [] },
    { name: "three", roles: ["worker"] },
  ];
  const { topology, ...rest } = bench.declare({
    nodes,
    storage: { backend: "ceph", osd_expected },
    ceph: { data_device_glob: glob },
  });
  const said: string[] = [];
  const onTwoNodes = {
    ...rest,
    topology: { ...topology, nodes: topology.nodes.slice(0, 2), storage: { ...topology.storage, metadataDevice } },
  };
  return requireDisks(onTwoNodes, [], (line) => said.push(line), live).then(() => said);
}

test("before a mount, each node says which disks the glob takes, and another count is refused", async () => {
  await on("one", "mkfs.ext4 -q /dev/vdc");
  expect(await check("/dev/vd[b-c]", 2)).toEqual([
    expect.stringMatching(/^one: Ceph takes \/dev\/vdb; \/dev\/vdc holds ext4/),
    expect.stringMatching(/^two: Ceph takes \/dev\/vdb(;|$)/),
  ]);
  await expect(check("/dev/vd[b-d]", 4)).rejects.toThrow(
    /would get 3 disks, and the topology expects 4:\n {2}one: Ceph takes \/dev\/vdb, \/dev\/vdd;/,
  );
  await expect(check("/dev/vdd", 2, { osds: [], serving: ["one"] })).rejects.toThrow(/^two: Ceph takes no disk/);
  expect(await check("/dev/vdd", 2, { osds: [], serving: ["two"] })).toHaveLength(1);
  await expect(check("/dev/vd.*", 4)).rejects.toThrow(/one: Ceph takes no disk.*not a regular expression/s);
});

test("what a former Ceph left is named with a wipe that works, and an OSD of the live one is not", async () => {
  const osd = "0b7d2b2e-5f0c-4c57-9d3a-7c1f6f3c2a11";
  await on("one", `printf '${LABEL}\\n${osd}\\n' | dd of=/dev/vdb conv=fsync status=none`);
  await on("two", "mkdir -p /var/lib/rook/mon-a");
  expect(await check("/dev/vdb", 2, { osds: [osd] })).toHaveLength(2);
  await expect(check("/dev/vdb", 2, { osds: [], serving: ["two"] })).rejects.toThrow(/purged OSD[^]*one: \/dev\/vdb\n/);
  await expect(check("/dev/vdb", 2, { osds: [], isSilent: true })).rejects.toThrow(
    /Wipe nothing.*\n {2}one: \/dev\/vdb$/,
  );

  const { message } = await check("/dev/vdb", 2).catch((error) => error);
  const wipes = [...message.matchAll(/nestor ssh -s \S+ (\w+) sudo bash -s -- (.*) <'?(.*?)'?$/gm)];
  expect(wipes.map(([, node, args]) => `${node} ${args}`)).toEqual(["one /dev/vdb", "two --rook-data"]);
  for (const [, node, args, file] of wipes)
    await runOnNode(stack, node, ["bash", "-s", "--", args], { sudo: true, input: fs.readFileSync(file, "utf8") });
  expect(await check("/dev/vdb", 2)).toHaveLength(2);
});

test("the metadata disk is examined too, by the tags of a volume that is not active", async () => {
  const serving = { osds: [], serving: ["two"] };
  await expect(check("/dev/vdb", 2, serving, "/dev/vdc")).rejects.toThrow("the metadata disk /dev/vdc holds ext4");
  const osd = "6a1c9f04-2d1e-4b8a-a3f5-90d4c1e7b622";
  const lvm = "--driverloaded n --config 'devices/obtain_device_list_from_udev=0 backup/backup=0 backup/archive=0'";
  await on(
    "one",
    `vgcreate ${lvm} ceph-former /dev/vdd
    lvcreate ${lvm} -an -Zn -l 1 -n osd-db-1 --addtag ceph.osd_fsid=${osd} --addtag ceph.type=db ceph-former`,
  );
  await expect(check("/dev/vdb", 2, serving, "/dev/vdd")).rejects.toThrow(/purged OSD[^]*one: \/dev\/vdd\n/);
  expect(await check("/dev/vdb", 2, { ...serving, osds: [osd] }, "/dev/vdd")).toHaveLength(1);
});
