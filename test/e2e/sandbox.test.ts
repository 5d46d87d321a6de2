// The life of the example sandbox, on real nodes: mount, use, roll back, damage, repair, destroy.
import fs from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { sequenceOf } from "../../model/phase/sequence";
import { benchOf, clusterObjects, replayPlaybooks, tracesOnHost, type Bench } from "../support/mounted";
import { DAMAGE, keepSpareNodeEmpty, repairsOf } from "../support/damage";
import { pendingActions } from "../support/plans";
import { countProcesses } from "../support/process-counts";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { quickSandbox } from "../support/quick-sandbox";

jest.setTimeout(900_000);

const LAYERS = ["storage-simple", "registry", "portal"];
// ssh has a margin for the nodes that are asked for a second opinion when the first is slow.
const COLD_LIMITS = {
  "nestor-runner": 21,
  "ansible-playbook": 3,
  pulumi: 2,
  ssh: 38,
  runc: 6,
  ip: 31,
  sh: 12,
  others: 18,
};
const IDLE_LIMITS = { pulumi: 1, ssh: 20, others: 8 };

let project: Project;
let bench: Bench;
let cold: ReturnType<typeof countProcesses>;

const operatorContexts = () => parse(fs.readFileSync(path.join(project.home, ".kube/config"), "utf8")).contexts;

beforeAll(() => {
  project = createProject({ topologies: { sandbox: quickSandbox() } });
  bench = benchOf(project, "sandbox");
});

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

test("up mounts three Ready nodes, and a replay of each playbook changes nothing", async () => {
  const replays = replayPlaybooks(project);
  cold = countProcesses(project, "cold");
  const { stdout, stderr } = await succeeds(benchOf(project, "sandbox", cold.env).nestor("up", "--yes"));
  const recaps = replays();
  for (const phase of ["machines", "bootstrap", ...LAYERS])
    expect(stderr).toMatch(new RegExp(`^${phase}: done in`, "m"));
  expect(stdout).toMatch(/^Portal: http:\/\/[\d.]+:3\d{4}/m);
  expect(await bench.readyNodes()).toEqual(["cp1", "node1", "node2"]);
  expect(await bench.kubectl("get", "pvc", "-A", "--no-headers")).toContain("Bound");
  expect(operatorContexts()).toEqual([{ name: "sandbox", context: { cluster: "sandbox", user: "sandbox-admin" } }]);

  const replayed = new Set(recaps.map((line) => line.split(".yaml")[0]));
  expect([...replayed]).toEqual(expect.arrayContaining(["init", "join", "registry"]));
  expect(recaps.filter((line) => !/changed=0 +unreachable=0 +failed=0/.test(line))).toEqual([]);
});

// Raise a limit only for work that is worth its time on every run. tools/bench/timeline.cjs shows who starts what.
test("that up, and one with nothing to do, start no more processes than they did", async () => {
  const idle = countProcesses(project, "idle");
  await succeeds(benchOf(project, "sandbox", idle.env).nestor("up", "--yes"));
  expect({
    playbooks: cold.playbooks().sort(),
    cold: cold.beyond({ ...COLD_LIMITS, kubectl: 0 }),
    idle: idle.beyond({ ...IDLE_LIMITS, "nestor-runner": 0, "ansible-playbook": 0, runc: 0, kubectl: 0 }),
  }).toEqual({ playbooks: ["init.yaml", "join.yaml", "registry.yaml"], cold: [], idle: [] });
});

test("a pod writes to a claim and answers on a NodePort", async () => {
  await succeeds(bench.nestor("test", "smoke", "--yes"));
});

test("secrets are encrypted in etcd, and the API and the nodes keep audit logs", async () => {
  await bench.kubectl("create", "secret", "generic", "probe", "--from-literal=key=plain-to-see");
  const tls = ["cacert=ca.crt", "cert=server.crt", "key=server.key"].map(
    (flag) => `--${flag.replace("=", "=/etc/kubernetes/pki/etcd/")}`,
  );
  const stored = await bench.onNode("cp1", "etcdctl", ...tls, "get", "/registry/secrets/default/probe");
  expect(stored).toContain("k8s:enc:secretbox:v1:key1");
  expect(stored).not.toContain("plain-to-see");
  expect(await bench.onNode("cp1", "grep", "-c", '"name":"probe"', "/var/log/kubernetes/audit/audit.log")).not.toBe(
    "0",
  );
  expect(await bench.onNode("node1", "cat", "/var/log/cluster-bootstrap.log")).toContain("join.yaml");
});

test("discover gives a file with the same sequence", async () => {
  await succeeds(bench.nestor("discover", "-o", "found.yaml"));
  const { stdout } = await succeeds(project.nestor(["stack", "validate", "-f", "found.yaml", "--json"]));
  expect(JSON.parse(stdout).sequence).toEqual(sequenceOf(project.stack("sandbox").topology));
});

test("a freshly mounted sandbox passes both audits", async () => {
  const idsOf = async (audit: string) =>
    JSON.parse((await succeeds(bench.nestor("audit", audit, "--json"))).stdout).checks.map(({ id }) => id);
  expect(await idsOf("state")).toEqual(
    expect.arrayContaining(["host/cp1/certificates", "cluster/exposure", "phase/bootstrap/dns"]),
  );
  expect(await idsOf("security")).toContain("host/cp1/secrets-at-rest");
});

test("rollbacks leave no object and nothing on the nodes, a planted finalizer notwithstanding", async () => {
  const finalizer = '{"metadata":{"finalizers":["example.com/stuck"]}}';
  await bench.kubectl("patch", "service", "registry", "-n", "registry", "-p", finalizer);
  const before = await clusterObjects(bench);
  expect((await exits(2, bench.nestor("rollback", "storage-simple", "--yes"))).stderr).toContain("needed by registry");
  await succeeds(bench.nestor("rollback", "storage-simple", "--cascade", "--yes"));
  expect((await clusterObjects(bench)).filter((name) => /local-path|registry|^persistentvolume/.test(name))).toEqual(
    [],
  );
  for (const node of ["cp1", "node1", "node2"]) {
    expect(
      await bench.onNode(node, "sh", "-c", "ls -A /opt/local-path-provisioner; grep registry /etc/hosts; true"),
    ).toBe("");
  }

  await keepSpareNodeEmpty(bench);
  await succeeds(bench.nestor("up", "--yes"));
  const withoutVolumeIds = (names: string[]) => names.map((name) => name.replace(/pvc-[\w-]+/, ""));
  expect(withoutVolumeIds(await clusterObjects(bench))).toEqual(withoutVolumeIds(before));
});

// CI has time for the last one. Each preview also shows that the repair before it left nothing pending.
test.each(DAMAGE.slice(process.env.ALL_DAMAGE ? 0 : -1))(
  "%s: preview names %j alone, and up repairs it",
  async (_what, phases, inflict) => {
    await inflict(bench);
    expect(await pendingActions(project, "sandbox")).toEqual(repairsOf(phases));
    await succeeds(bench.nestor("up", "--yes"));
  },
);

test("then nothing is pending", async () => {
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});

test("with the cluster stopped, read-only commands say so and report nothing as ok", async () => {
  for (const node of ["cp1", "node1", "node2"]) await bench.stopMachine(node);
  expect(Object.keys(await pendingActions(project, "sandbox"))).toEqual(sequenceOf(project.stack("sandbox").topology));
  const { checks } = JSON.parse((await bench.nestor("audit", "state", "--json")).stdout);
  expect(checks.length).toBeGreaterThan(0);
  expect(checks.filter(({ status }: { status: string }) => status === "ok")).toEqual([]);
  for (const command of ["access", "discover"])
    expect((await exits(1, bench.nestor(command))).stderr).toMatch(/not answer/);
});

test("destroy leaves no process, mount, namespace, route or context", async () => {
  await succeeds(bench.nestor("next", "--yes"));
  const { id } = bench.record()!;
  expect(await tracesOnHost(id)).not.toEqual([]);
  await succeeds(bench.nestor("destroy", "--yes"));
  expect(await tracesOnHost(id)).toEqual([]);
  expect(operatorContexts()).toEqual([]);
  expect(Object.values(await pendingActions(project, "sandbox"))).toEqual(Array(LAYERS.length + 2).fill("mount"));
  await succeeds(bench.nestor("destroy", "--yes"));
});
