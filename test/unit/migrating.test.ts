// What a user of the original brings along.
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const project = createProject({ topologies: { old: topologyText({ kubernetes: { version: "1.30" } }) } });
const nestor = (line: string) => project.nestor(line.split(" "));
afterAll(project.remove);

test.each([
  ["provision", "unknown command"],
  ["ansible security/upgrade.yml", "os-upgrade"],
])("%s is a usage error", async (line, said) => {
  expect((await exits(2, nestor(line))).stderr).toContain(said);
});

test.each(["banc.example", "banc.example.yaml"])("stack select %s", async (name) => {
  expect((await succeeds(nestor(`stack select ${name}`))).stdout).toBe("Selected banc.");
});

test("a version that can only be adopted does not validate for a new cluster", async () => {
  expect((await exits(1, nestor("stack validate -s old"))).stderr).toMatch(/needs Kubernetes 1.31.*stack adopt/);
});

test("artifact runs lists 100,000 runs", async () => {
  const run = {
    format: 1,
    date: "2026-01-01T00:00:00Z",
    command: "up",
    topologyHash: "",
    target: "",
    arch: "",
    outcome: "ok",
    phases: [],
  };
  const lines = Array.from({ length: 100_000 }, (_, at) => JSON.stringify({ ...run, id: `run-${at}` }));
  project.write(".nestor/stacks/banc/history.jsonl", lines.join("\n"));
  const { stdout } = await succeeds(project.nestor(["artifact", "runs", "-s", "banc"]));
  expect(stdout.includes("\nrun-99999  up       ok ")).toBe(true);
});
