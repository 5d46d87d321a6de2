// The trials on a mounted sandbox, and the audits once it is stopped.
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import type { Verdict } from "../../model/phase/checks";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

const MINUTES = 60_000;
jest.setTimeout(6 * MINUTES);

const nodes = [
  { name: "cp1", roles: ["control", "worker"] },
  { name: "node1", roles: ["worker"] },
];
let project: Project;

const nestor = (...args: string[]) => project.nestor(["-s", "lab", ...args]);
async function checksOf(code: number, ...args: string[]): Promise<Verdict[]> {
  return JSON.parse((await exits(code, nestor(...args, "--json"))).stdout).checks;
}

beforeAll(async () => {
  const lab = topologyText({ machines: { driver: "sandbox" }, disposable: true, nodes, layers: ["store", "metrics"] });
  project = createProject({ topologies: { lab } });
  await succeeds(nestor("up", "--yes"));
});

afterAll(async () => {
  await succeeds(nestor("destroy", "--yes"));
  project.remove();
});

test("the smoke test passes, and leaves no namespace or volume", async () => {
  expect(await checksOf(0, "test", "smoke")).toEqual([
    { id: "smoke", status: "ok", detail: expect.stringContaining("a claim of local-path") },
  ]);
  const { stdout } = await succeeds(nestor("kubectl", "get", "namespaces,persistentvolumes", "-o", "name"));
  expect(stdout).not.toMatch(/nestor-trial|persistentvolume/);
});

test("every scenario passes, the loss of a node included", async () => {
  const ids = (await checksOf(0, "test", "scenarios", "--full", "--yes")).map(({ id }) => id);
  expect(ids).toEqual(expect.arrayContaining(["bootstrap/gate", "storage", "dns", "exposure", "node-loss"]));
});

test("with every machine stopped, nothing is ok", async () => {
  await Promise.all(nodes.map(({ name }) => sandboxDriver.provisioner!.stop(project.stack("lab"), name)));
  for (const audit of ["state", "security"]) {
    expect((await checksOf(1, "audit", audit)).filter(({ status }) => status === "ok")).toEqual([]);
  }
});
