// The example ha-3cp, on real nodes. Each case starts from the cluster that the one before left.
import { X509Certificate } from "node:crypto";
import { verifiedCredentials } from "../../adapters/kube/credentials";
import { configMapWriter, etcdMembers, keepCalling, verifyRestore, soon, up } from "../support/day-two";
import { EXPIRE_KUBELET_CERTIFICATE } from "../support/expired-kubelet";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(600_000);

const NODES = ["cp1", "cp2", "cp3"];
let bench: Bench;

const credentials = () => verifiedCredentials(bench.project.stack(bench.name));

async function vipHolders() {
  const vip = new URL(credentials().cluster.server).hostname;
  const held = await Promise.all(NODES.map((node) => bench.onNode(node, "ip", "-o", "address", "show", "to", vip)));
  return NODES.filter((_, index) => held[index]);
}

beforeAll(() => {
  bench = benchOf(createProject(), "ha-3cp");
});

afterAll(async () => {
  await bench.tearDown();
  bench.project.remove();
});

test("up mounts three members of etcd, and one node holds the VIP", async () => {
  await up(bench);
  expect(await bench.readyNodes()).toEqual(NODES);
  expect(Object.keys(await etcdMembers(bench, "cp1")).sort()).toEqual(NODES);
  expect(await vipHolders()).toHaveLength(1);
});

test("the VIP's holder is lost while a client writes, no acknowledged write is lost, and up replaces it", async () => {
  const [holder = ""] = await vipHolders();
  const { fingerprint } = bench.record()!;
  const before = await etcdMembers(bench, holder);
  const write = configMapWriter(bench);
  const { outcomes, stop } = keepCalling((index) => write(`write-${index}`));
  const acknowledged = (from = 0) => outcomes.flatMap((ok, index) => (ok && index >= from ? `write-${index}` : []));
  try {
    await soon(async () => expect(acknowledged().length).toBeGreaterThan(10));
    await bench.deleteMachine(holder);
    const lostAt = outcomes.length;
    await soon(async () => expect(acknowledged(lostAt).length).toBeGreaterThan(10));
    await up(bench);
  } finally {
    await stop();
  }
  const stored = (await bench.kubectl("get", "configmaps", "-o", "jsonpath={.items[*].metadata.name}")).split(" ");
  expect(acknowledged().filter((name) => !stored.includes(name))).toEqual([]);

  expect(await bench.readyNodes()).toEqual(NODES);
  expect(bench.record()?.fingerprint).toBe(fingerprint);
  const after = await etcdMembers(bench, holder);
  expect(Object.keys(after).sort()).toEqual(NODES);
  expect(NODES.filter((node) => after[node] !== before[node])).toEqual([holder]);
  expect(await vipHolders()).toHaveLength(1);
});

test("a deleted object comes back from a snapshot, on three members", async () => {
  await verifyRestore(bench);
  expect(Object.keys(await etcdMembers(bench, "cp3")).sort()).toEqual(NODES);
});

const audited = async (check: string) => {
  const { checks } = JSON.parse((await bench.nestor("audit", "--json")).stdout);
  return NODES.map((node) => checks.find(({ id }: { id: string }) => id === `host/${node}/${check}`)?.status);
};

test("every member has a recent snapshot, and --stored brings one home", async () => {
  expect(await audited("etcd-snapshots")).toEqual(["ok", "ok", "ok"]);
  const { stdout } = await succeeds(bench.nestor("etcd", "backup", "--stored", "-o", "stored.db"));
  expect(stdout).toMatch(/verified\)\. It was taken \d+ min ago/);
});

test("certs renew brings back a node whose kubelet's certificate has expired", async () => {
  await bench.onNode("cp2", "sh", "-ec", EXPIRE_KUBELET_CERTIFICATE);
  expect(await audited("kubelet-certificate")).toEqual(["ok", "fail", "ok"]);
  await succeeds(bench.nestor("certs", "renew", "--yes"));
  expect(await audited("kubelet-certificate")).toEqual(["ok", "ok", "ok"]);
  const heartbeat = () =>
    bench.kubectl("get", "lease", "cp2", "-n", "kube-node-lease", "-o", "jsonpath={.spec.renewTime}");
  const before = await soon(heartbeat);
  await soon(async () => expect(await heartbeat()).not.toBe(before));
});

test("certs renew gives every API server, and the stack, a new certificate", async () => {
  const served = "import ssl; print(ssl.get_server_certificate(('127.0.0.1', 6443)))";
  const serials = async () =>
    [
      atob(String(credentials().user["client-certificate-data"])),
      ...(await Promise.all(NODES.map((node) => bench.onNode(node, "python3", "-c", served)))),
    ].map((pem) => new X509Certificate(pem).serialNumber);
  const before = await soon(serials);
  await succeeds(bench.nestor("certs", "renew", "--yes"));
  expect((await serials()).filter((serial) => before.includes(serial))).toEqual([]);
  await up(bench);
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});
