// What doctor says of servers that are not ready, on real sshd.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { checkMirror } from "../../adapters/cluster/mirror-check";
import { serveMirror } from "../../adapters/upstream/mirror/server";
import type { Verdict } from "../../model/phase/checks";
import { createProject, exits, succeeds } from "../support/project";
import { SSH_USER, SshHosts } from "../support/ssh-hosts";

jest.setTimeout(120_000);

const [GATE, CP1, NODE1] = ["192.0.2.2", "192.0.2.11", "192.0.2.12"];
const project = createProject();
const hosts = new SshHosts();
const inHome = (name: string) => path.join(project.home, name);

async function faults({ ssh, cp1, ...rest }: Record<string, object> = {}, env: NodeJS.ProcessEnv = {}) {
  const nodes = [
    { name: "cp1", roles: ["control"], address: CP1, ...cp1 },
    { name: "node1", roles: ["worker"], address: NODE1 },
  ];
  project.write("topologies/site.yaml", stringify({ ssh: { user: SSH_USER, key: hosts.key, ...ssh }, nodes, ...rest }));
  const { stdout, all } = await project.nestor(["doctor", "-s", "site", "--json"], { env });
  if (!stdout) throw new Error(all);
  const failed = (JSON.parse(stdout).checks as Verdict[]).filter(({ status }) => status === "fail");
  return Object.fromEntries(failed.map(({ id, detail }) => [id, detail]));
}

beforeAll(async () => {
  await hosts.join({ device: "lan", address: "192.0.2.1" });
  for (const [name, address] of Object.entries({ gate: GATE, cp1: CP1, node1: NODE1 }))
    await hosts.start(name, [{ device: "lan", address }]);
  for (const name of ["locked", "open"]) fs.copyFileSync(hosts.key, inHome(name));
  await execa("ssh-keygen", ["-p", "-P", "", "-N", "a passphrase", "-f", inHome("locked")]);
  fs.chmodSync(inHome("open"), 0o644);
  fs.writeFileSync(inHome("junk"), "no key\n", { mode: 0o600 });
  await execa("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", inHome("stranger")]);
});

afterAll(() => hosts.stop().finally(project.remove));

test("sound hosts have no fault, with or without a bastion", async () => {
  expect(await faults()).toEqual({});
  expect(await faults({ ssh: { bastion: `${SSH_USER}@${GATE}` } })).toEqual({});
});

test.each([
  ["locked", /has a passphrase, and no agent holds it. Run `ssh-add /],
  ["open", /can be read by others.*chmod 600/],
  ["junk", /can't be read.*Name a private key/],
  ["stranger.pub", /is the public half/],
  ["stranger", /Permission denied.*nestor node first-access cp1 -s site/],
])("the key %s is named for what it is", async (key, cause) => {
  expect((await faults({ ssh: { key: inHome(key) } }))["cp1/reach"]).toMatch(cause);
});

test.each([
  [
    "rejects the key",
    { bastion: `nobody@${GATE}` },
    {},
    /^the bastion nobody@\S+ does not let us in.*denied.*ssh.bastion/,
  ],
  ["has no sshd", { bastion: `${SSH_USER}@${GATE}:2222` }, {}, /^the bastion .*refused.*fix the port/],
  [
    "can't reach the node",
    { bastion: `${SSH_USER}@${GATE}` },
    { ssh: { port: 2222 } },
    /^cp1 .*The bastion lets us in/,
  ],
  [
    "is fine, and the node rejects the key",
    { bastion: `${SSH_USER}@${GATE}`, user: "nobody" },
    {},
    /^cp1 .*denied.*ssh.user/,
  ],
])("the hop is named when the bastion %s", async (_, ssh, cp1, cause) => {
  expect((await faults({ ssh, cp1 }))["cp1/reach"]).toMatch(cause);
});

test.each([
  [{ vip: "198.51.100.10" }, /on none of its networks. Pick a free address beside 192.0.2.11/],
  [{ vip: "192.0.2.10", interface: "eth9" }, /would be put on eth9. Set .*interface to lan/],
  [{ vip: GATE }, /the machine [\da-f:]+ already has the VIP/],
])("the VIP %j is refused", async (balancer, cause) => {
  expect(await faults({ network: { control_plane_lb: balancer } })).toEqual({
    "cp1/vip": expect.stringMatching(cause),
  });
});

test("a free VIP passes, and so does an external balancer anywhere", async () => {
  for (const balancer of [{ vip: "192.0.2.10" }, { mode: "external", vip: "198.51.100.10" }])
    expect(await faults({ network: { control_plane_lb: balancer } })).toEqual({});
});

test("a disk that is not there is named", async () => {
  const nodes = [CP1, NODE1, GATE].map((address, at) => ({
    name: `n${at}`,
    roles: [at ? "worker" : "control"],
    address,
    disks: ["vdz"],
  }));
  expect((await faults({ nodes, storage: { backend: "ceph" } }))["n0/disks"]).toContain("has no disk /dev/vdz");
});

test("a port, a clock, a clone and a route are named together, and up changes nothing", async () => {
  for (const node of ["cp1", "node1"]) await hosts.serve(node, 6443, ["python3", "-m", "http.server", "6443"]);
  const slowClock = `printf '#!/bin/sh\\necho $(($(/usr/bin/date +%%s) - 600))\\n' >/usr/local/bin/date; chmod +x /usr/local/bin/date`;
  await hosts.sh("node1", `${slowClock}; ip route add 10.100.0.0/24 via ${GATE}`);
  await hosts.sh("node1", 'echo "$1" >/etc/machine-id', await hosts.sh("cp1", "cat /etc/machine-id"));
  expect(await faults()).toEqual({
    "cp1/ports": expect.stringContaining("port 6443 is taken by python3"),
    "cp1/unique": expect.stringContaining("the same machine id as node1"),
    "node1/unique": expect.stringContaining("the same machine id as cp1"),
    "node1/clock": expect.stringMatching(/is (59\d|600) s from.*time synchronisation/),
    "node1/ranges": expect.stringContaining("route to 10.100.0.0/24"),
  });
  const up = project.nestor(["up", "-s", "site", "--yes"], { env: { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" } });
  expect((await exits(1, up)).stderr).toMatch(/nothing was changed[^]*port 6443 is taken/);
  expect(await hosts.sh("cp1", "ls /etc/nestor 2>/dev/null || true")).toBe("");
});

test("a sandbox that builds images has its host's kernel checked before it has any machine", async () => {
  const bench = { target_kind: "bench", machines: { driver: "sandbox" }, layers: ["buildkit"] };
  project.write("topologies/lab.yaml", stringify({ ...bench, nodes: [{ name: "cp1", roles: ["control"] }] }));
  // A file in a mount namespace of its own stands for the kernel's setting.
  const script = `mount -t tmpfs tmpfs /proc/sys/kernel; echo "$1" >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
    exec ./nestor doctor -s lab`;
  const doctor = (value: string) =>
    execa("unshare", ["--mount", "sh", "-ec", script, "sh", value], {
      cwd: project.root,
      env: project.env,
      reject: false,
    });
  expect((await exits(1, doctor("1"))).stdout).toContain("sysctl -w kernel.apparmor_restrict_unprivileged_userns=0");
  await exits(0, doctor("0"));
});

describe("the bundle behind a production mirror, as a bare host reads it", () => {
  const mirror = "http://192.0.2.1:8080";
  const whole = {
    format: 2,
    sources: [],
    images: [],
    holdsImages: true,
    architecture: "amd64",
    kubernetes: "1.34.3",
    files: {},
  };
  let server: Awaited<ReturnType<typeof serveMirror>>;

  function check(index: object, site: object = {}) {
    const nodes = [{ name: "cp1", roles: ["control", "worker"], address: CP1 }];
    const ssh = { user: SSH_USER, key: hosts.key };
    project.write("usb/bundle.json", JSON.stringify({ ...whole, ...index }));
    project.write("topologies/prod.yaml", stringify({ target_kind: "prod", ssh, nodes, site: { mirror, ...site } }));
    return checkMirror(project.stack("prod"));
  }

  beforeAll(async () => {
    server = await serveMirror(path.join(project.root, "usb"), { host: "192.0.2.1", port: 8080 }, () => undefined);
  });
  afterAll(() => void server.close());

  test("passes when it is upstream's own, by digest", async () => {
    expect(await check({ assembled: [], keepsDigests: true })).toBeUndefined();
  });

  test("is refused for its stand-ins, unless the file asks for them", async () => {
    await expect(check({ assembled: ["containerd.io"] })).rejects.toThrow(
      /stand-ins.*\n {2}containerd.io\n.*stand_ins/,
    );
    expect(await check({ assembled: ["containerd.io"] }, { stand_ins: true })).toBeUndefined();
  });

  test("is refused when it holds its images by tag, as earlier ones do", async () => {
    await expect(check({ assembled: [] })).rejects.toThrow("by tag alone");
  });

  test("is unconfirmed when the mirror is down", async () => {
    expect(await check({}, { mirror: "http://192.0.2.1:8081" })).toContain("was not checked");
  });

  test("stops bare pulumi before its first change", async () => {
    await check({ assembled: ["containerd.io"] }).catch(() => undefined);
    const env = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" };
    await succeeds(project.pulumi(["stack", "init", "prod"], { env }));
    const { failed, all } = await project.pulumi(["up", "--stack", "prod", "--yes", "--skip-preview"], { env });
    expect([failed, all]).toEqual([true, expect.stringContaining("holds nestor's stand-ins")]);
    expect(project.read(".nestor/state/.pulumi/stacks/nestor/prod.json")).not.toContain("nestor:phase:");
  }, 300_000);
});
