// What Ubuntu's servers and a Mac's VMs do otherwise, played on one sandbox node with no cluster.
import fs from "node:fs";
import path from "node:path";
import { peerOf } from "../../adapters/backup/schedule";
import { runPlaybook } from "../../adapters/ansible/run";
import { removeAllMachines, startMachine } from "../../adapters/cluster/bench";
import { claimHosts } from "../../adapters/hosts/claim";
import { closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import { packageRoot } from "../../adapters/system/project";
import { eventually } from "../../adapters/system/wait";
import { allowUserNamespacesOnNodes } from "../../components/phases/buildkit/user-namespaces";
import { MARKER_PATH } from "../../model/hosts/identity";
import { createBench } from "../support/bench";

jest.setTimeout(180_000);

const bench = createBench({ machines: { driver: "sandbox" }, nodes: [{ name: "one", roles: ["control"] }] });
const { stack } = bench;
const work = { stack, log() {}, progress() {} };
const on = (script: string) => runOnNode(stack, "one", ["bash", "-ec", script], { sudo: true });
/** It comes before the node's own program on PATH. */
const replaceProgram = (name: string, script: string) =>
  on(`printf '#!/bin/sh\\n%s\\n' '${script}' >/usr/local/bin/${name}; chmod +x /usr/local/bin/${name}`);

beforeAll(async () => {
  fs.symlinkSync(path.join(packageRoot, ".tools"), path.join(bench.root, ".tools"));
  await startMachine(stack, "one");
  await claimHosts(stack);
}, 300_000);

afterAll(async () => {
  await removeAllMachines(stack);
  bench.remove();
});

test("a claim that was cut short is made again, on a host whose `install` takes no pipe", async () => {
  const marker = await on(`cat ${MARKER_PATH}; rm ${MARKER_PATH}; (umask 077; echo half >${MARKER_PATH}.draft)`);
  await replaceProgram("install", "exit 1");
  await claimHosts(stack).finally(() => on("rm /usr/local/bin/install"));
  expect(await on(`cat ${MARKER_PATH}; stat -c %a /etc/nestor/*`)).toBe(`${marker}\n644`);
});

test.each([
  ["UNKNOWN 65535 UNKNOWN 65535", 22],
  ["192.0.2.1 50000 192.0.2.2 2222", 2222],
])("where sshd reports %s, scheduled backups dial port %i", async (connection, port) => {
  await on(`cp ~debian/.bashrc /root/bashrc; echo 'export SSH_CONNECTION="${connection}"' >~debian/.bashrc`);
  const peer = await peerOf(stack, "one").finally(() => on("cp /root/bashrc ~debian/.bashrc"));
  expect(peer).toMatchObject({ user: "debian", port });
});

test("etcd's snapshots speak version 3 to an etcdctl that defaults to 2, at the node's own time", async () => {
  await on("mkdir -p /var/lib/etcd-backups; touch /var/lib/etcd-backups/etcd-1.db");
  await runPlaybook(stack, "etcd-snapshots", { ...work, vars: { supply_names: [], supply: {} } });
  expect(await on("systemctl show -p TimersCalendar etcd-snapshot.timer")).toContain("OnCalendar=*-*-* *:02:00");
  await replaceProgram("etcdctl", 'echo "version ${ETCDCTL_API:-2}" >&2; exit 1');
  await expect(on("etcd-snapshot")).rejects.toThrow("etcdctl failed: version 3");
});

describe("the routes to other nodes' pods, under systemd-networkd", () => {
  const ROUTE = "10.244.2.0/24 via 198.51.100.2 dev lan";
  const routes = async () => (await on("ip route show proto 177")).trim();
  const settled = "/usr/lib/systemd/systemd-networkd-wait-online --interface=lan --ipv4 --timeout=30";
  const comeBack = () => eventually("the route", 20, async () => on(`ip route show proto 177 | grep '${ROUTE}'`));

  beforeAll(async () => {
    await on(`ip link add lan type veth peer name switch; ip link set switch up; mkdir -p /etc/systemd/network
      printf '[Match]\\nName=lan\\n[Network]\\nAddress=198.51.100.1/24\\nLinkLocalAddressing=no\\n' >/etc/systemd/network/lan.network
      systemctl restart systemd-networkd; ${settled}`);
    const vars = { bridge_tables: { one: "10.244.1.0/24 local\n10.244.2.0/24 198.51.100.2\n" } };
    await runPlaybook(stack, "network", { ...work, vars });
  });

  test("are not touched by its restart", async () => {
    await on(`systemctl stop nestor-routes; systemctl restart systemd-networkd; ${settled}`);
    expect(await routes().finally(() => on("systemctl start nestor-routes"))).toBe(ROUTE);
  });

  test("come back after the cable was out", async () => {
    await on("ip link set switch down");
    await eventually("the address to go", 20, () => on('test -z "$(ip -4 address show lan)"'));
    expect(await routes()).toBe("");
    await on("ip link set switch up");
    await comeBack();
  });

  test("come back where networkd is told to remove them", async () => {
    await on(`rm /etc/systemd/networkd.conf.d/90-nestor.conf; systemctl restart systemd-networkd; ${settled}`);
    await comeBack();
  });
});

describe("where AppArmor restricts user namespaces", () => {
  const KEY = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns";

  // A file of the node's own stands for the kernel's setting.
  beforeAll(() => on(`mount -t tmpfs tmpfs /proc/sys/kernel; echo 1 >${KEY}`));
  afterAll(() => on("umount /proc/sys/kernel").finally(() => closeConnections(stack)));

  test("a sandbox that builds images is refused, with the command for its host, which stays as it is", async () => {
    const remedy = "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0";
    await expect(claimHosts(bench.declare({ layers: ["buildkit"] }))).rejects.toThrow(remedy);
    await expect(allowUserNamespacesOnNodes(work)).rejects.toThrow(remedy);
    expect(await on(`cat ${KEY}`)).toBe("1");
  });

  test("a server has the restriction lifted, also for its next boot", async () => {
    await replaceProgram("systemd-detect-virt", "exit 1");
    await allowUserNamespacesOnNodes(work);
    expect(await on(`cat ${KEY}`)).toBe("0");
    expect(await on("/usr/lib/systemd/systemd-sysctl --cat-config")).toMatch(/restrict_unprivileged_userns = 0/);
  });
});
