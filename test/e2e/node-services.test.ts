// What Ubuntu's servers and a Mac's VMs do otherwise, played on one sandbox node with no cluster.
import fs from "node:fs";
import path from "node:path";
import { peerOf } from "../../adapters/backup/schedule";
import { scheduledScripts } from "../../adapters/backup/scripts";
import { runPlaybook } from "../../adapters/ansible/run";
import { removeAllMachines, startMachine } from "../../adapters/cluster/bench";
import { observeHosts } from "../../adapters/cluster/observe";
import { routeBridge } from "../../adapters/cluster/pod-network";
import { attemptChange, changeNode, runUserCommand } from "../../adapters/hosts/change";
import { registerHosts } from "../../adapters/hosts/register";
import { closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import { verifyIdentity } from "../../adapters/kube/guard";
import { isRunning } from "../../adapters/machines/sandbox/container";
import { containerName, pidFile, sandboxOf } from "../../adapters/machines/sandbox/places";
import { requireRecord } from "../../adapters/stack/identity-record";
import { packageRoot } from "../../adapters/system/project";
import { eventually } from "../../adapters/system/wait";
import { allowUserNamespacesOnNodes } from "../../components/phases/buildkit/user-namespaces";
import { quote } from "shell-quote";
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
  await registerHosts(stack);
}, 300_000);

afterAll(async () => {
  await removeAllMachines(stack);
  bench.remove();
});

test("a claim that was cut short is made again, on a host whose `install` takes no pipe", async () => {
  const marker = await on(`cat ${MARKER_PATH}; rm ${MARKER_PATH}; (umask 077; echo half >${MARKER_PATH}.draft)`);
  await replaceProgram("install", "exit 1");
  await registerHosts(stack).finally(() => on("rm /usr/local/bin/install"));
  expect(await on(`cat ${MARKER_PATH}; stat -c %a /etc/nestor/*`)).toBe(`${marker}\n644`);
});

describe("a change", () => {
  const lastEntry = () => on("tail -n1 /var/log/cluster-bootstrap.log");
  const tryLock = (mode: string) => ["flock", "--nonblock", mode, "/run/lock/nestor.lock", "true"];

  test("gets its input, and is logged by name alone", async () => {
    expect(await runUserCommand(stack, "one", ["/bin/grep", "a $ecret"], { sudo: true, input: "a $ecret" })).toBe(
      "a $ecret",
    );
    expect(await lastEntry()).toMatch(/^\S+Z command=grep operator=\S+@\S+ ssh_user=debian$/);
    expect(await on("stat -c '%a %G' /var/log/cluster-bootstrap.log")).toBe("640 adm");
  });

  test.each([
    [false, "--shared", 1],
    [true, "--shared", 0],
    [true, "--exclusive", 1],
  ])("with sharesLock %s, flock %s exits %i meanwhile", async (sharesLock, mode, exitCode) => {
    const change = { name: "probe", command: tryLock(mode), sharesLock };
    expect(await attemptChange(stack, "one", change)).toMatchObject({ exitCode });
  });

  test("leaves the lock free, though a daemon outlives it", async () => {
    await changeNode(stack, "one", { name: "daemon", command: ["sh", "-c", "sleep 60 </dev/null >/dev/null 2>&1 &"] });
    await runOnNode(stack, "one", tryLock("--exclusive"), { sudo: true });
  });

  test("by the backup's timer is logged too", async () => {
    await runOnNode(stack, "one", ["tee", "/root/part"], { sudo: true, input: scheduledScripts(stack).part });
    await on(`sh /root/part '{"do": "nothing"}'`);
    expect(await lastEntry()).toContain("command=backup operator=schedule");
  });

  test.each([
    [`echo other 0123456789abcdef >${MARKER_PATH}`, "belongs to the stack 'other"],
    [`rm ${MARKER_PATH}`, "no stack has claimed"],
  ])("is refused after `%s`", async (damage, cause) => {
    const before = await lastEntry();
    await on(`cp ${MARKER_PATH} /root/marker; ${damage}`);
    const touch = changeNode(stack, "one", { name: "touch", command: ["touch", "/root/changed"] });
    await expect(touch.finally(() => on(`cp /root/marker ${MARKER_PATH}`))).rejects.toThrow(cause);
    await on("test ! -e /root/changed");
    expect(await lastEntry()).toBe(before);
  });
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
  await runPlaybook(stack, "etcd-snapshots", { ...work });
  expect(await on("systemctl show -p TimersCalendar etcd-snapshot.timer")).toContain("OnCalendar=*-*-* *:02:00");
  await replaceProgram("etcdctl", 'echo "version ${ETCDCTL_API:-2}" >&2; exit 1');
  await expect(on("etcd-snapshot")).rejects.toThrow("etcdctl failed: version 3");
});

test.each([
  ["", []],
  ["s|^root = .*|root = '/data'|", ['root = "/data"']],
  ["s| config_path = .*| config_path = '/etc/containerd/certs.d'|", []],
  ["s| config_path = .*| config_path = '/srv/certs'|", ['config_path = "/srv/certs"']],
  ["s|^imports = .*|imports = ['/srv/*.toml']|", ['imports = ["/srv/*.toml"]']],
  ["s|SystemdCgroup = true|SystemdCgroup = false|", ["SystemdCgroup = false"]],
  ["s|max_concurrent_downloads = 3|max_concurrent_downloads=9|", ["max_concurrent_downloads = 9"]],
  ["$ a [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.gpu]", [expect.stringContaining(".runtimes.gpu")]],
])("a member that another tool made says what %j adds to containerd's defaults", async (edit, settings) => {
  const write = `containerd config default | sed -e 's/SystemdCgroup = false/SystemdCgroup = true/' -e ${quote([edit])}`;
  await on(`${write} >/etc/containerd/config.toml; mkdir -p /etc/kubernetes; touch /etc/kubernetes/kubelet.conf`);
  const { nodes } = await observeHosts({ ...work, stack }).finally(() => on("rm /etc/kubernetes/kubelet.conf"));
  expect(nodes.get("one")!.runtimeSettings).toEqual(settings);
});

test("each check of the hosts reads the marker anew, over one session that comes back if it is cut", async () => {
  const readers = () => on("pgrep -f 'read -r [m]arker' | xargs");
  await verifyIdentity(stack);
  const first = await readers();
  await on(`mv ${MARKER_PATH} /root/marker`);
  const refused = verifyIdentity(stack).finally(() => on(`mv /root/marker ${MARKER_PATH}`));
  await expect(refused).rejects.toThrow("found none");
  expect(await readers()).toBe(first);
  await on(`kill ${first}`);
  expect(await verifyIdentity(stack)).toMatchObject([{ id: "identity/one", status: "ok" }]);
});

test("a node that has no pid file is asked of runc once, and a runc that fails does not make it look stopped", async () => {
  const sandbox = sandboxOf(requireRecord(stack).id);
  const [pid, name] = [pidFile(sandbox, "one"), containerName(sandbox, "one")];
  const state = path.join(sandbox.runtimeFolder, "runc", name, "state.json");
  const [init, sound] = [fs.readFileSync(pid, "utf8"), fs.readFileSync(state)];
  fs.rmSync(pid);
  fs.writeFileSync(state, "{");
  const start = startMachine(stack, "one").finally(() => fs.writeFileSync(state, sound));
  await expect(start).rejects.toThrow("runc cannot tell whether the node one runs");
  await startMachine(stack, "one");
  expect(fs.readFileSync(pid, "utf8")).toBe(init);

  fs.writeFileSync(pid, String(process.pid));
  expect(await isRunning(sandbox, "one").finally(() => fs.writeFileSync(pid, init))).toBe(false);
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
    await routeBridge(work, await observeHosts(work), {
      one: "10.244.1.0/24 local 198.51.100.1\n10.244.2.0/24 198.51.100.2\n",
    });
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
    await expect(registerHosts(bench.declare({ layers: ["buildkit"] }))).rejects.toThrow(remedy);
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
