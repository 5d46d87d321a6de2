// Every phase of the example sandbox goes on, comes off and goes on again, each on top of those before it.
import { benchOf, clusterObjects } from "../support/mounted";
import { createProject, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(900_000);

const LAYERS = ["storage-simple", "registry", "portal", "metrics-server"];
const nodes = [
  { name: "cp1", roles: ["control", "worker"] },
  { name: "node1", roles: ["worker"] },
];
const labWith = (layers: string[]) =>
  topologyText({ machines: { driver: "sandbox" }, disposable: true, nodes, layers });
const project = createProject({ topologies: { lab: labWith(LAYERS) } });
const bench = benchOf(project, "lab");

async function roundTrip(phase: string) {
  const { stdout } = await succeeds(bench.nestor("test", "roundtrip", phase, "--yes"));
  expect(stdout).toContain(`The round trip of ${phase} passed`);
}

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

test("machines", () => roundTrip("machines"));

test("bootstrap", async () => {
  await roundTrip("bootstrap");
  expect(await bench.readyNodes()).toEqual(["cp1", "node1"]);
});

test.each(LAYERS)("%s, whose rollback leaves the objects that were there before", async (phase) => {
  const before = await clusterObjects(bench);
  await roundTrip(phase);
  expect(await clusterObjects(bench)).not.toEqual(before);
  if (phase === "metrics-server") expect(await bench.kubectl("top", "nodes", "--no-headers")).toMatch(/^cp1 +\d+m/m);
  await succeeds(bench.nestor("rollback", phase, "--yes"));
  expect(await clusterObjects(bench)).toEqual(before);
  // The registry's claim needs it.
  if (phase === "storage-simple") await succeeds(bench.nestor("next", "--yes"));
});

test("node reset returns a worker to bare Debian, and up joins it again", async () => {
  project.write("topologies/lab.yaml", labWith(["storage-simple"]));
  await succeeds(bench.nestor("node", "reset", "node1", "--yes"));
  expect(await bench.kubectl("get", "nodes", "-o", "name")).toBe("node/cp1");
  expect(await bench.onNode("node1", "sh", "-c", "ls -d /etc/kubernetes /var/lib/kubelet/* /etc/cni; true")).toBe("");
  await succeeds(bench.nestor("up", "--yes"));
  expect(await bench.readyNodes()).toEqual(["cp1", "node1"]);
});
