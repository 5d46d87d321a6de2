// Hardening on two servers with no Kubernetes, the first being the bastion of both. Each case starts from the one before.
import { stringify } from "yaml";
import { judge } from "../../adapters/verdicts/checks";
import { hardenHosts, unhardenHosts } from "../../adapters/cluster/hardening";
import { registerHosts } from "../../adapters/hosts/register";
import { attemptOnBastion, closeConnections } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { phase } from "../../components/phases/hardening";
import { startHosts, type Hosts } from "../support/hosts";
import { createProject, type Project } from "../support/project";

jest.setTimeout(600_000);

const NODES = ["cp1", "cp2"];
let hosts: Hosts;
let supply: object;
let project: Project;
let stack: Stack;
let operator: string;

function declare(hardening: object) {
  const file = {
    ...supply,
    ssh: { user: hosts.user, key: hosts.key, bastion: hosts.bastion },
    network: { control_plane_lb: { mode: "external", vip: hosts.spareAddress } },
    nodes: NODES.map((name) => ({ name, roles: ["control", "worker"], address: hosts.addresses[name] })),
    layers: [],
    hardening: { enabled: true, tags: ["ufw"], ...hardening },
  };
  project.write("topologies/prod.yaml", stringify(file));
  stack = project.stack("prod");
}

const work = () => ({ stack, log: () => undefined, progress: () => undefined });
const harden = () => hardenHosts(work());
const ufw = (node: string, words: string) => hosts.exec(node, ["ufw", ...words.split(" ")]);
const timers = (node: string) => hosts.exec(node, ["systemctl", "list-timers"]);

async function faults() {
  const verdicts = await judge(stack, phase.plan(stack.topology).gate.checks);
  return verdicts.flatMap(({ status, detail }) => (status === "ok" ? [] : detail));
}

beforeAll(async () => {
  project = createProject();
  hosts = await startHosts(NODES, { behindBastion: { hosts: ["cp2"], bastion: "cp1" } });
  supply = await hosts.supply();
  declare({});
  await registerHosts(stack);
  // That leaves ufw installed and off, as on a host whose owner uses it.
  await harden();
  await unhardenHosts(work());
  operator = (await attemptOnBastion(stack, "cp2", ["printenv", "SSH_CLIENT"])).stdout.split(" ")[0]!;
});

afterAll(async () => {
  if (stack) await closeConnections(stack);
  await hosts?.stop();
  project.remove();
});

test("an admin range that leaves out the hop to the bastion is refused", async () => {
  declare({ admin_cidr: "203.0.113.0/24" });
  await expect(harden()).rejects.toThrow(`cp1 sees you come from ${operator},`);
});

test("a node that fails is named as left open, and the other keeps its firewall", async () => {
  declare({});
  await ufw("cp2", `deny from ${hosts.addresses.cp1}`);
  await expect(harden()).rejects.toThrow(
    /shuts out a part of the cluster[^]*\ncp2 may be left open: its firewall is off\.$/,
  );
  expect(await ufw("cp1", "status")).toContain("Status: active");
  expect(await timers("cp1")).not.toContain("nestor-firewall-undo");
  await ufw("cp2", `delete deny from ${hosts.addresses.cp1}`);
});

test("the gates hold, the user's own rules stay, and the operator is spared the rate limit", async () => {
  declare({ tags: ["os", "alert", "audit", "detection", "smart", "ufw"], relay_host: "127.0.0.1:2525" });
  await ufw("cp2", "allow 22/tcp");
  await ufw("cp2", "allow 6443/tcp comment mine");
  await harden();
  expect(await faults()).toEqual([]);
  expect((await ufw("cp2", "show added")).split("\n")).toEqual(
    expect.arrayContaining(["ufw allow 22/tcp", "ufw allow 6443/tcp comment 'mine'"]),
  );
  expect(await hosts.exec("cp1", ["fail2ban-client", "get", "sshd", "ignoreip"])).toContain(operator);
  for (let hop = 0; hop < 8; hop++) expect((await attemptOnBastion(stack, "cp2", ["true"])).exitCode).toBe(0);
});

test("a stopped service or a deleted rule fails the gate, and is fixed", async () => {
  await hosts.exec("cp2", ["systemctl", "stop", "postfix"]);
  await ufw("cp1", `delete allow from ${hosts.addresses.cp2}`);
  expect(await faults()).toEqual([
    expect.stringContaining("postfix is not active"),
    expect.stringContaining(`ufw lacks: allow from ${hosts.addresses.cp2}`),
  ]);
  await harden();
  expect(await faults()).toEqual([]);
});

test("a rollback puts back the rules from before, and leaves nothing of ours", async () => {
  await unhardenHosts(work());
  expect(await ufw("cp2", "show added")).toContain(`ufw deny from ${hosts.addresses.cp1}`);
  expect(await ufw("cp1", "show added")).not.toContain("nestor");
  expect(await hosts.exec("cp1", ["ls", "/etc/nestor", "/usr/local/sbin"])).not.toMatch(
    /firewall-rules|hardening-check/,
  );
});
