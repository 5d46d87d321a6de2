// On a mounted sandbox, `preview` refuses what `up` refuses, and says what happens to nodes and volumes.
import { rewrite, sandboxText, up } from "../support/day-two";
import { deployKeeper } from "../support/keeper";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(600_000);

const project = createProject({ topologies: { lab: sandboxText(["cp1", "node1"]) } });
const bench = benchOf(project, "lab");
const edit = (changes: Record<string, unknown>) => rewrite(bench, sandboxText(["cp1", "node1"], changes));
const node = (name: string, role: string, retire = false) => ({ name, roles: [role], retire });
const PROMOTION = {
  nodes: [node("cp1", "control"), node("node1", "control")],
  network: { control_plane_lb: { mode: "keepalived" } },
};

beforeAll(async () => {
  await up(bench);
  await deployKeeper(bench, "files", "node1");
});

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

test.each([
  ["another pod range", { network: { pod_cidr: "10.200.0.0/16" } }, "network.pod_cidr"],
  [
    "swapped roles",
    { nodes: [node("cp1", "worker"), node("node1", "control")] },
    "keeps none of the cluster's control",
  ],
  ["a volume's only node retired", { nodes: [node("cp1", "control"), node("node1", "worker", true)] }, "only copy"],
  ["a new role where nothing is disposable", { ...PROMOTION, disposable: false }, "`retire: true`"],
])("%s is refused by both, in the same words", async (_name, changes, words) => {
  edit(changes);
  const refusalOf = async (...args: string[]) =>
    /Refused: [^]*/.exec((await exits(2, bench.nestor(...args))).stderr)?.[0];
  const told = await refusalOf("preview");
  expect(told).toContain(words);
  expect(await refusalOf("up", "--yes")).toBe(told);
});

test("a promotion, a newcomer and a dropped layer are each spelt out", async () => {
  edit({ ...PROMOTION, nodes: [...PROMOTION.nodes, node("node2", "worker")] });
  const { stdout } = await succeeds(bench.nestor("preview"));
  expect(stdout).toMatch(/node node1 is drained, is reset, .*joins the cluster/);
  expect(stdout).toMatch(/of the claim default\/files, is kept/);
  expect(stdout).toContain("node node2 joins the cluster");
  edit({ layers: [] });
  expect((await succeeds(bench.nestor("preview"))).stdout).toMatch(/default\/files, is deleted, with its data/);
  edit({});
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});
