// Each command line of the original works, or names what replaces it.
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const project = createProject({ topologies: { old: topologyText({ kubernetes: { version: "1.30" } }) } });
const nestor = (line: string) => project.nestor(line.split(" "));
afterAll(project.remove);

test.each([
  ["provision", "nestor next"],
  ["install --yes", "nestor up"],
  ["down", "nestor destroy"],
  ["remove --phase ceph --full", "nestor rollback PHASE --cascade"],
  ["validate", "nestor stack validate"],
  ["env", "nestor kubectl"],
  ["next monitoring", "the first phase that is due"],
  ["up --target atlas", "`layers`"],
  ["up --engine=python", "Pulumi"],
  ["up -f a.yaml", "-s NAME"],
  ["access --stop", "Ctrl-C"],
  ["discover --cp cp1", "--kubeconfig FILE"],
  ["artifact runs --all", "for each stack"],
  ["artifact check-freshness --seuil-jours 3", "--days"],
  ["test scenarios --all", "names of the scenarios"],
  ["test roundtrip --phase ceph", "the phase as an argument"],
  ["ansible checks.yaml", "nestor doctor"],
  ["ansible bootstrap/cri.yaml", "phase `bootstrap`"],
  ["ansible k8s-upgrade.yaml", "kubernetes.version"],
  ["ansible etcd-fetch.yaml", "nestor etcd backup"],
  ["ansible security/secure.yml --tags os", "hardening.tags"],
  ["ansible security/upgrade.yml", "os-upgrade"],
  ["ansible dataops.yaml --tags buildkit", "`dataops` in the topology's `layers`"],
])("%s", async (line, now) => {
  expect((await exits(2, nestor(line))).stderr).toMatch(new RegExp(`In place of the original's .*${now}`));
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
