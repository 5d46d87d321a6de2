// The example ha-3cp, on real nodes. Each case starts from the cluster that the one before left.
import { X509Certificate } from "node:crypto";
import { provedCredentials } from "../../adapters/credentials";
import { configMapWriter, etcdMembers, keepCalling, proveRestore, soon, up } from "../support/day-two";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(600_000);

const NODES = ["cp1", "cp2", "cp3"];
let bench: Bench;

const credentials = () => provedCredentials(bench.project.stack(bench.name));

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
  await proveRestore(bench);
  expect(Object.keys(await etcdMembers(bench, "cp3")).sort()).toEqual(NODES);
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
