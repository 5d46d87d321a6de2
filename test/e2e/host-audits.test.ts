// Real hosts with no Kubernetes on them, beside a real API server that the test fills.
import { auditHosts } from "../../adapters/verdicts/audit/hosts";
import { judge, whyApiIsDown } from "../../adapters/verdicts/checks";
import { Observer } from "../../adapters/verdicts/checks/observer";
import { registerHosts } from "../../adapters/hosts/register";
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import { closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { classifyHostState } from "../../model/verdicts/audit/host-state";
import type { Check, Verdict } from "../../model/phase/checks";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, type Project } from "../support/project";
import { topologyText } from "../support/topology";

// Services are on each node's own loopback, where the test can put a DNS server.
const DNS_ADDRESS = "127.96.0.10";
const ANSWER_ONCE = `
import os, socket, sys
udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
udp.bind(("${DNS_ADDRESS}", 53))
if os.fork(): sys.exit()
os.closerange(0, 3)
query, client = udp.recvfrom(512)
record = bytes.fromhex("c00c 0001 0001 0000001e 0004 0a600001")
udp.sendto(query[:2] + bytes.fromhex("8180 0001 0001 0000 0000") + query[12:] + record, client)`;

const provisioner = sandboxDriver.provisioner!;
let server: ApiServer;
let project: Project;
let stack: Stack;

const onNode = (node: string, ...command: string[]) => runOnNode(stack, node, command, { sudo: true });
const byId = (verdicts: Verdict[]) => Object.fromEntries(verdicts.map((it) => [it.id, `${it.status}: ${it.detail}`]));
const look = async (check: Check) => Object.values(byId(await judge(stack, [check])))[0];
const audit = async (code: number, name: string) =>
  byId(JSON.parse((await exits(code, project.nestor(["audit", name, "-s", "lab", "--json"]))).stdout).checks);

beforeAll(async () => {
  server = await startApiServer({ serviceCidr: "127.96.0.0/16" });
  const disks = [{ name: "vdb", size: "5GiB" }];
  const nodes = [["control", "worker"], ["worker"], ["worker"]].map((roles, i) => ({
    name: `n${i + 1}`,
    roles,
    disks,
  }));
  const lab = topologyText({ machines: { driver: "sandbox" }, storage: { backend: "ceph" }, nodes });
  project = createProject({ topologies: { lab } });
  stack = project.stack("lab");
  await provisioner.prepare(stack);
  await Promise.all(stack.topology.nodes.map((node) => provisioner.start(stack, node)));
  await registerHosts(stack);
  await server.bind(stack);
}, 300_000);

afterAll(async () => {
  await server?.stop();
  if (stack) await closeConnections(stack).finally(() => provisioner.removeAll(stack));
  project?.remove();
}, 120_000);

test("a command must hold on every node", async () => {
  const check: Check = { kind: "on-nodes", description: "marked", command: ["test", "-e", "/root/a b"] };
  await Promise.all(["n1", "n3"].map((node) => onNode(node, "touch", "/root/a b")));
  expect(await look(check)).toBe("fail: on n2, this does not hold: marked (exit code 1)");
  await onNode("n2", "touch", "/root/a b");
  expect(await look(check)).toBe("ok: on every node: marked");
});

test("a command that exits as SSH does when it can't connect has failed all the same", async () => {
  const check: Check = { kind: "on-nodes", description: "running", command: ["sh", "-c", "exit 255"] };
  expect(await look(check)).toMatch(/^fail: on n1, this does not hold: running/);
});

test("DNS holds only when the Service's address answers a query", async () => {
  const metadata = { name: "kube-dns", namespace: "kube-system" };
  await server.addNode("n1");
  await server.apply({
    apiVersion: "v1",
    kind: "Service",
    metadata,
    spec: { clusterIP: DNS_ADDRESS, ports: [{ port: 53 }] },
  });
  expect(await look({ kind: "dns" })).toMatch(/^fail: cluster DNS at 127.96.0.10 does not answer n1/);
  await onNode("n1", "python3", "-c", ANSWER_ONCE);
  expect(await look({ kind: "dns" })).toMatch(/^ok: .* to 10.96.0.1$/);
});

test("a DNS query that gets no answer is unconfirmed, unless CoreDNS has no pod", async () => {
  await onNode("n1", "python3", "-c", ANSWER_ONCE.replace(/query, client[^]*/, "import time; time.sleep(60)"));
  expect(await look({ kind: "dns" })).toMatch(/^skip: .* does not answer n1 in time/);
  const labels = { app: "dns" };
  const template = { metadata: { labels }, spec: { containers: [{ name: "dns", image: "example" }] } };
  const metadata = { name: "coredns", namespace: "kube-system" };
  await server.apply({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata,
    spec: { selector: { matchLabels: labels }, template },
  });
  expect(await look({ kind: "dns" })).toMatch(/^fail: deployment kube-system\/coredns/);
});

test("a command that sudo refuses to run is unconfirmed, and one that fails aloud fails", async () => {
  const check: Check = { kind: "on-nodes", description: "listed", command: ["ls", "/root/absent"] };
  expect(await look(check)).toMatch(/^fail: on n1/);
  const rule = "/etc/sudoers.d/zz-test";
  await onNode("n2", "sh", "-c", `echo 'ALL ALL=(ALL) PASSWD: ALL, NOPASSWD: /usr/bin/rm' >${rule}`);
  const verdict = await look({ ...check, command: ["ls", "/root"] });
  await onNode("n2", "rm", rule);
  expect(verdict).toMatch(/^skip: nothing can be run as root on n2/);
});

test("an API that times out is down only if a control node says so", async () => {
  const api: Verdict = { id: "identity/cluster", status: "skip", detail: "no answer in time", timedOut: true };
  expect(await whyApiIsDown(stack, [api])).toEqual(["the API server of n1 is not running"]);
  expect(await whyApiIsDown(stack, [api, { ...api, id: "identity/n1" }])).toEqual([]);
});

test("the state of hosts: a used disk, an old Ceph's state, a certificate about to expire", async () => {
  await onNode("n2", "mkfs.ext4", "-q", "/dev/vdb");
  await onNode("n3", "mkdir", "-p", "/var/lib/rook/old");
  await onNode("n3", "rm", "/usr/bin/kubeadm");
  await onNode("n1", "mkdir", "-p", "/etc/kubernetes/pki");
  const pair = ["-keyout", "/dev/null", "-out", "/etc/kubernetes/pki/apiserver.crt"];
  await onNode(
    "n1",
    "openssl",
    "req",
    "-x509",
    "-newkey",
    "ed25519",
    "-nodes",
    "-subj",
    "/CN=a",
    "-days",
    "10",
    ...pair,
  );
  expect(byId(await auditHosts(new Observer(stack, 40), (host) => classifyHostState(host, false)))).toMatchObject({
    "host/n1/system": "ok: Debian 13",
    "host/n1/certificates": expect.stringMatching(/^fail: pki\/apiserver.crt .* in 9 days.* certs renew/),
    "host/n1/disks": expect.stringMatching(/^ok: 1 disk/),
    "host/n2/disks": expect.stringMatching(/^fail: \/dev\/vdb holds ext4/),
    "host/n3/disks": expect.stringMatching(/^fail: .* \/var\/lib\/rook/),
    "host/n3/kubeadm": expect.stringMatching(/^fail: kubeadm is missing/),
  });
});

test("audit security finds a password that can be guessed over SSH, and a service that has stopped", async () => {
  await onNode("n2", "usermod", "--password", "$y$not-a-real-hash", "debian");
  const unit = "[Service]\nExecStart=sleep infinity\n[Install]\nWantedBy=multi-user.target\n";
  await onNode(
    "n2",
    "sh",
    "-c",
    'printf %s "$0" >/etc/systemd/system/fail2ban.service; systemctl enable fail2ban',
    unit,
  );
  const report = await audit(1, "security");
  expect(report).toMatchObject({
    "host/n1/sshd": expect.stringMatching(/^ok: passwordauthentication/),
    "host/n1/fail2ban": expect.stringMatching(/^ok: absent/),
    "host/n2/sshd": expect.stringMatching(/^fail: password login is on, and a password is set for debian/),
    "host/n2/fail2ban": expect.stringMatching(/^fail: enabled, but stopped/),
  });
  expect(JSON.stringify(report)).not.toContain("not-a-real-hash");
});

test("a stopped machine fails, and nothing is said to hold on it", async () => {
  expect(await look({ kind: "machines-running" })).toBe("ok: 3 of 3 machines running");
  await provisioner.stop(stack, "n3");
  expect(await look({ kind: "machines-running" })).toBe("fail: the machine n3 is stopped");
  expect(await look({ kind: "on-nodes", description: "true", command: ["true"] })).toMatch(/^skip: .*n3/);
});

test("once a host bears another stack's marker, nothing is read", async () => {
  await runOnNode(stack, "n2", ["tee", "/etc/nestor/stack"], { sudo: true, input: "other 0123456789abcdef" });
  const { identity, ...rest } = await audit(2, "security");
  expect(identity).toMatch(/^fail: Refused: n2 does not belong/);
  expect(Object.values(rest)).toEqual(Array(3).fill(expect.stringMatching(/^skip/)));
});
