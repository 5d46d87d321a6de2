// Debian's upgrades roll through a cluster of two nodes. Each case starts from the one before.
import { sandboxText, up } from "../support/day-two";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(900_000);

const NODES = ["cp1", "node1"];
const OLD = "0.1";
let bench: Bench;

const versions = () => Promise.all(NODES.map((node) => bench.onNode(node, "dpkg-query", "-Wf${Version}", "iptables")));
const cordoned = () => bench.kubectl("get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name");
const upgrade = (...args: string[]) => bench.nestor("ansible", "os-upgrade", ...args);

beforeAll(async () => {
  bench = benchOf(createProject({ topologies: { lab: sandboxText(NODES) } }), "lab");
  await up(bench);
  const age = `/^Package: iptables$/,/^$/s/^Version: .*/Version: ${OLD}/`;
  for (const node of NODES) await bench.onNode(node, "sed", "-i", age, "/var/lib/dpkg/status");
});

afterAll(async () => {
  await bench.tearDown();
  bench.project.remove();
});

test("--check names the nodes that are due, and changes none", async () => {
  expect((await succeeds(upgrade("--check"))).all).toContain("node1 has upgrades");
  expect(await versions()).toEqual([OLD, OLD]);
});

test("a pod that can't move stops the roll, and its node takes pods again", async () => {
  const pinned = JSON.stringify({ spec: { nodeName: "node1", terminationGracePeriodSeconds: 0 } });
  await bench.kubectl("run", "stray", "--image=example.invalid/none", `--overrides=${pinned}`);
  expect((await exits(1, upgrade("--limit", "node1"))).stderr).toMatch(/node1 can't be drained.*default\/stray/s);
  expect([await versions(), await cordoned()]).toEqual([[OLD, OLD], ""]);
  await bench.kubectl("delete", "pod", "stray");
});

test("each node is drained and upgraded in turn, the control node first and after a snapshot", async () => {
  const { stderr } = await succeeds(upgrade());
  expect(stderr.match(/^(draining|upgrading) .*/gm)).toEqual(
    NODES.flatMap((node) => [`draining ${node}`, `upgrading Debian on ${node}`]),
  );
  expect(await versions()).not.toContain(OLD);
  expect(await bench.onNode("cp1", "ls", "/var/lib/etcd-backups")).toContain("before-os-upgrade");
  expect(await cordoned()).toBe("");
});

test("with nothing to upgrade, it only frees a node that an interrupted run left drained", async () => {
  await bench.kubectl("annotate", "node", "node1", "nestor/drained=true");
  await bench.kubectl("cordon", "node1");
  expect((await succeeds(upgrade())).stderr).not.toContain("draining");
  expect(await cordoned()).toBe("");
});
