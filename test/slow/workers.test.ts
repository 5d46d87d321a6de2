// A hardened cluster of one control node gains a worker and loses it again. Each case starts from the one before.
import { createHash } from "node:crypto";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { HARDENING_TAGS } from "../../model/topology/types";
import { deployWeb, verifyRestore, rewrite, sandboxText, soon, up, webAnswers } from "../support/day-two";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(600_000);

const RELAY_PASSWORD = "{{ not a template }}";
const KUBELET_PORT = 10250;
const hardening = {
  enabled: true,
  tags: [...HARDENING_TAGS],
  root_mail: "ops@example.org",
  relay_host: "127.0.0.1:2525",
  relay_user: "nodes",
  relay_password_file: "relay-password",
  password_max_days: 90,
};

let bench: Bench;

function isOpen(node: string, port: number) {
  return new Promise((resolve) => {
    const socket = net.connect({ host: bench.record()?.hosts[node]?.address, port, timeout: 2000 });
    for (const event of ["connect", "error", "timeout"]) {
      socket.once(event, () => {
        socket.destroy();
        resolve(event === "connect");
      });
    }
  });
}

const kubeletStart = (node: string) => bench.onNode(node, "systemctl", "show", "--property=InvocationID", "kubelet");

beforeAll(() => {
  bench = benchOf(createProject({ topologies: { lab: sandboxText(["cp1"], { hardening }) } }), "lab");
  bench.project.write("relay-password", `${RELAY_PASSWORD}\n`);
});

afterAll(async () => {
  await bench.tearDown();
  bench.project.remove();
});

test("every tag of hardening mounts, and the audit says which can't run in a container", async () => {
  await up(bench);
  const { checks } = JSON.parse((await bench.nestor("audit", "security", "--json")).stdout);
  expect(Object.fromEntries(checks.map(({ id, status }: Record<string, string>) => [id, status]))).toMatchObject({
    "host/cp1/unattended-upgrades": "ok",
    "host/cp1/postfix": "ok",
    "host/cp1/fail2ban": "ok",
    "host/cp1/ufw": "ok",
    "host/cp1/auditd": "skip",
    "host/cp1/smartmontools": "skip",
  });
  expect([await isOpen("cp1", 22), await isOpen("cp1", 6443), await isOpen("cp1", KUBELET_PORT)]).toEqual([
    true,
    true,
    false,
  ]);
  expect(await bench.onNode("cp1", "systemctl", "list-timers")).not.toContain("nestor-firewall-undo");
  expect(await bench.onNode("cp1", "apt-config", "dump")).toMatch(/Automatic-Reboot-Time "03:16"/);
  expect(await bench.onNode("cp1", "grep", "^PASS_MAX_DAYS", "/etc/login.defs")).toBe("PASS_MAX_DAYS 90");
  expect(await bench.onNode("cp1", "postmap", "-q", "[127.0.0.1]:2525", "texthash:/etc/postfix/relay_login")).toBe(
    `nodes:${RELAY_PASSWORD}`,
  );
  expect(bench.project.read(".nestor/stacks/lab/logs/hardening.log")).not.toContain(RELAY_PASSWORD);
  await bench.onNode("cp1", "sh", "-c", "echo test | sendmail root");
  await soon(
    async () => expect(await bench.onNode("cp1", "mailq")).toMatch(/127\.0\.0\.1\]:2525[^]*ops@example\.org/),
    20,
  );
});

test("a worker joins through the firewall, and is hardened too", async () => {
  const started = await kubeletStart("cp1");
  rewrite(bench, sandboxText(["cp1", "node1"], { hardening }));
  await up(bench);
  expect(await bench.readyNodes()).toEqual(["cp1", "node1"]);
  expect(await kubeletStart("cp1")).toBe(started);
  expect(await isOpen("node1", KUBELET_PORT)).toBe(false);
  await deployWeb(bench, 1, { nodeSelector: { "kubernetes.io/hostname": "node1" } });
  // kube-proxy learns of a Service a moment after its pod is ready.
  expect(await soon(() => bench.kubectl("exec", "deployment/web", "--", "wget", "-qO-", "http://web:8080"), 20)).toBe(
    "ok",
  );
  await soon(async () => expect(await webAnswers(bench, "cp1")).toBe(true), 20);
});

test("a disruption budget stops its removal, with the node intact", async () => {
  rewrite(bench, sandboxText(["cp1"], { hardening }));
  expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toContain("disruption budget default/web");
  expect(await bench.kubectl("get", "node", "node1", "--no-headers")).toMatch(/^node1 +Ready /);
  expect(await webAnswers(bench, "node1")).toBe(true);
});

test("without the budget it leaves, and its machine and firewall rule go", async () => {
  const address = bench.record()?.hosts.node1?.address;
  await bench.kubectl("delete", "pdb", "web");
  await up(bench);
  expect(await bench.kubectl("get", "nodes", "-o", "name")).toBe("node/cp1");
  expect(Object.keys(bench.record()!.hosts)).toEqual(["cp1"]);
  await expect(bench.onNode("node1", "true")).rejects.toThrow();
  expect((await bench.onNode("cp1", "ufw", "status")).split(/\s+/)).not.toContain(address);
});

test("a deleted object comes back from a snapshot, on one member", () => verifyRestore(bench));

test("a damaged snapshot, or another cluster's, is refused before anything stops", async () => {
  const started = await kubeletStart("cp1");
  const inProject = (name: string) => path.join(bench.project.root, name);
  const snapshot = fs.readFileSync(inProject("backup.db"));
  // The same data under another CA, with a checksum that holds.
  const ourLine = (await bench.onNode("cp1", "sed", "-n", "3p", "/etc/kubernetes/pki/ca.crt")).trim();
  const data = snapshot.subarray(0, -32).toString("latin1").replaceAll(ourLine, "A".repeat(ourLine.length));
  const foreign = Buffer.from(data, "latin1");
  fs.writeFileSync(inProject("foreign.db"), Buffer.concat([foreign, createHash("sha256").update(foreign).digest()]));
  fs.writeFileSync(inProject("damaged.db"), snapshot.subarray(0, -4096));
  for (const [file, cause] of Object.entries({
    "damaged.db": "is damaged",
    "foreign.db": "not a snapshot of the stack",
  })) {
    expect((await exits(2, bench.nestor("etcd", "restore", file, "--yes"))).stderr).toContain(cause);
  }
  expect(await kubeletStart("cp1")).toBe(started);
});

test("a stopped service is fixed, and a rollback takes every tag off", async () => {
  await bench.onNode("cp1", "systemctl", "stop", "fail2ban");
  await up(bench);
  expect(await bench.onNode("cp1", "systemctl", "is-active", "fail2ban")).toBe("active");
  await succeeds(bench.nestor("rollback", "hardening", "--yes"));
  expect(await isOpen("cp1", KUBELET_PORT)).toBe(true);
  const left =
    "find /etc/nestor/hardening /etc/postfix/relay_login -type f; systemctl is-active postfix fail2ban; true";
  expect(await bench.onNode("cp1", "sh", "-c", left)).toBe("inactive\ninactive");
});
