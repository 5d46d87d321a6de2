// Day two of a prod stack behind the site's own balancer. Each case starts from the cluster that the one before left.
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { verifiedCredentials } from "../../adapters/kube/credentials";
import { updateRecord } from "../../adapters/stack/identity-record";
import { etcdMembers, NEW_RELEASE, OLD_RELEASE, rewrite, soon, up, versionsOf } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { benchOf, upUntil, type Bench } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(1_200_000);

const SERVERS = ["cp1", "cp2", "cp3", "cp4", "cp5", "cp6"];

let hosts: Hosts;
let supply: object;
let prod: Bench;
let fingerprint: string | undefined;

function declare(kept: string[], { retired = [] as string[], version = NEW_RELEASE, balanced = true } = {}) {
  const node = (name: string) => ({ name, roles: ["control", "worker"], address: hosts.addresses[name] });
  const file = {
    ...supply,
    kubernetes: { version },
    ssh: { user: hosts.user, key: hosts.key },
    network: balanced ? { control_plane_lb: { mode: "external", vip: hosts.addresses.balancer } } : {},
    nodes: [...retired.map((name) => ({ ...node(name), retire: true })), ...kept.map(node)],
    layers: [],
  };
  rewrite(prod, stringify(file));
}

async function expectMembers(names: string[]) {
  expect(await prod.readyNodes()).toEqual(names);
  expect(Object.keys(await etcdMembers(prod, names[0]!)).sort()).toEqual(names);
  expect(Object.keys(prod.record()!.hosts).sort()).toEqual(names);
  expect(prod.record()!.fingerprint).toBe(fingerprint);
}

async function startBalancer() {
  const script = fs.readFileSync(path.join(__dirname, "../support/balancer.py"), "utf8");
  await hosts.exec("balancer", ["sh", "-c", 'printf %s "$0" >/root/balancer.py', script]);
  const backends = SERVERS.map((name) => hosts.addresses[name]!);
  await hosts.exec("balancer", ["systemd-run", "python3", "/root/balancer.py", ...backends]);
}

/** As if another tool had made the cluster, for the length of `work`. */
async function whileAdopted(work: () => Promise<unknown>) {
  const origin = "/etc/kubernetes/nestor-origin";
  const stack = prod.project.stack("prod");
  await hosts.exec("cp1", ["mv", origin, `${origin}.aside`]);
  await updateRecord(stack, (record) => ({ ...record, adopted: true }));
  await work();
  await hosts.exec("cp1", ["mv", `${origin}.aside`, origin]);
  await updateRecord(stack, (record) => ({ ...record, adopted: undefined }));
}

const apiAddressOn = async (node: string) => (await hosts.exec(node, ["getent", "hosts", "cluster-api"])).split(" ")[0];

beforeAll(async () => {
  prod = benchOf(createProject(), "prod", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
  hosts = await startHosts([...SERVERS, "balancer"]);
  supply = await hosts.supply([], [OLD_RELEASE, NEW_RELEASE]);
});

afterAll(async () => {
  await hosts?.stop();
  prod.project.remove();
});

test("no node is moved to a balancer that does not answer, and taking the edit back needs an up", async () => {
  declare(["cp1"], { version: OLD_RELEASE, balanced: false });
  await up(prod);
  fingerprint = prod.record()!.fingerprint;
  declare(["cp1"], { version: OLD_RELEASE });
  expect((await exits(1, prod.nestor("up", "--yes"))).stderr).toContain("does not answer at its new address");
  expect(await apiAddressOn("cp1")).toBe(hosts.addresses.cp1);
  declare(["cp1"], { version: OLD_RELEASE, balanced: false });
  expect((await exits(3, prod.nestor("preview", "--detailed-exitcode"))).stdout).toContain("did not finish");
});

test("an adopted member, and the stack's credentials, move to the balancer", async () => {
  await startBalancer();
  declare(["cp1"], { version: OLD_RELEASE });
  await whileAdopted(() => up(prod));
  expect(await apiAddressOn("cp1")).toBe(hosts.addresses.balancer);
  expect(verifiedCredentials(prod.project.stack("prod")).cluster.server).toContain(hosts.addresses.balancer);
});

test("one control node grows to three, and the order of the list decides nothing", async () => {
  declare(["cp1", "cp2", "cp3"], { version: OLD_RELEASE });
  await up(prod);
  await expectMembers(["cp1", "cp2", "cp3"]);
  declare(["cp3", "cp1", "cp2"], { version: OLD_RELEASE });
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
});

test("an upgrade that is killed inside kubeadm, on the first node and on the second, resumes", async () => {
  declare(["cp3", "cp1", "cp2"]);
  for (const node of ["cp1", "cp2"]) {
    const { up: running } = await upUntil(prod, "bootstrap", `upgrading ${node} `);
    await soon(() => hosts.exec(node, ["pgrep", "-f", "^kubeadm upgrade"]));
    process.kill(-running.pid!, "SIGKILL");
    await running;
  }
  await up(prod);
  expect(await versionsOf(prod)).toEqual([NEW_RELEASE]);
  const images = "jsonpath={.items[*].spec.containers[0].image}";
  const servers = await prod.kubectl(
    "get",
    "pods",
    "-n",
    "kube-system",
    "-l",
    "component=kube-apiserver",
    "-o",
    images,
  );
  expect(servers.split(" ").map((image) => image.split(":v")[1])).toEqual(Array(3).fill(NEW_RELEASE));
  expect(await prod.kubectl("get", "nodes")).not.toContain("SchedulingDisabled");
});

test("a node that merely vanishes from the list is refused", async () => {
  declare(["cp2", "cp3"]);
  expect((await exits(2, prod.nestor("up", "--yes"))).stderr).toContain("`retire: true`");
  declare(["cp1", "cp2", "cp3"]);
  await expectMembers(["cp1", "cp2", "cp3"]);
});

test("with the first node dead, a second can't leave; the dead one is retired and replaced", async () => {
  await hosts.powerOff("cp1");
  await soon(async () => expect(await prod.readyNodes()).toEqual(["cp2", "cp3"]), 180);
  declare(["cp1", "cp3"], { retired: ["cp2"] });
  expect((await prod.nestor("up", "--yes")).stderr).toContain("would lose its quorum");
  expect(await prod.kubectl("get", "node", "cp2", "--no-headers")).toMatch(/^cp2 +Ready /);

  declare(["cp2", "cp3", "cp4"], { retired: ["cp1"] });
  await up(prod);
  await expectMembers(["cp2", "cp3", "cp4"]);
});

test("a retirement that is killed once the node is out of etcd can be taken back", async () => {
  declare(["cp3", "cp4"], { retired: ["cp2"] });
  const { up: running } = await upUntil(prod, "bootstrap", "resetting cp2");
  process.kill(-running.pid!, "SIGKILL");
  await running;
  expect(Object.keys(await etcdMembers(prod, "cp3")).sort()).toEqual(["cp3", "cp4"]);
  declare(["cp2", "cp3", "cp4"]);
  await up(prod);
  await expectMembers(["cp2", "cp3", "cp4"]);
  expect(await prod.kubectl("get", "nodes")).not.toContain("SchedulingDisabled");
});

test("three grow to five, a stopped timer is fixed, and two live ones retire to bare Debian", async () => {
  await hosts.exec("cp4", ["systemctl", "stop", "etcd-snapshot.timer"]);
  expect((await exits(3, prod.nestor("preview", "--detailed-exitcode"))).stdout).toContain("timer is stopped on cp4");
  declare(["cp2", "cp3", "cp4", "cp5", "cp6"]);
  await up(prod);
  await expectMembers(["cp2", "cp3", "cp4", "cp5", "cp6"]);

  declare(["cp4", "cp5", "cp6"], { retired: ["cp2", "cp3"] });
  await up(prod);
  await expectMembers(["cp4", "cp5", "cp6"]);
  const left = "ls -d /etc/nestor/stack /etc/kubernetes/pki /var/lib/etcd/member 2>/dev/null; pgrep kube; true";
  expect(await hosts.exec("cp2", ["sh", "-c", left])).toBe("");

  declare(["cp4", "cp5", "cp6"]);
  await up(prod);
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
});
