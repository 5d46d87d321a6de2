import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { candidatesFor } from "../../cli/candidates";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const project = createProject({ topologies: { broken: "nodes: 3\n" } });
const nestor = (line: string) => project.nestor(line.split(" "));
const json = async (line: string) => JSON.parse((await succeeds(nestor(`${line} --json`))).stdout);
afterAll(() => project.remove());

test("a new stack is written, selected, listed and validated", async () => {
  await exits(2, nestor("stack validate"));
  await succeeds(nestor("stack new lab --driver sandbox --control-planes 3 --workers 0 --layers registry --activate"));
  expect(await json("stack validate")).toEqual({
    stack: "lab",
    kind: "bench",
    backend: "local-path",
    endOfLife: expect.any(Array),
    nodes: ["cp1", "cp2", "cp3"].map((name) => ({ name, roles: ["control", "worker"] })),
    sequence: ["machines", "bootstrap", "storage-simple", "registry"],
    needs: { machines: [], bootstrap: ["machines"], "storage-simple": ["bootstrap"], registry: ["storage-simple"] },
    warnings: [],
  });
  await exits(2, nestor("stack new lab"));
  await exits(1, nestor("stack select broken"));
  const stacks: { name: string; selected: boolean; error?: string }[] = (await json("stack ls")).stacks;
  expect(stacks.filter((stack) => stack.selected)).toMatchObject([{ name: "lab", nodes: 3 }]);
  expect(stacks.find((stack) => stack.name === "broken")?.error).toContain("broken.yaml:1: nodes:");
});

test.each([
  ["--backend ceph --workers 0", "three storage nodes"],
  ["--driver existing --control-planes 3", "the VIP is missing"],
  ["--workers many", "whole number"],
])("stack new %s writes nothing", async (flags, cause) => {
  expect((await exits(2, nestor(`stack new bad ${flags}`))).stderr).toContain(cause);
  expect(fs.existsSync(path.join(project.root, "topologies/bad.yaml"))).toBe(false);
});

test("graph draws a stack's edges", async () => {
  expect((await succeeds(nestor("graph -s sandbox --format dot"))).stdout).toContain(
    '"bootstrap" -> "metrics-server";',
  );
});

test("hosts.example.yaml is the generator's output, and diff shows any other", async () => {
  await succeeds(nestor("artifact generate -s dirqual -o out/hosts.yaml"));
  expect(project.read("out/hosts.yaml")).toBe(project.read("artifacts/ansible/hosts.example.yaml"));
  await succeeds(nestor("artifact diff -s dirqual"));
  expect((await exits(1, nestor("artifact diff -s banc"))).stdout).toMatch(/^- +dirqual1:$[^]*^\+ +node1:$/m);
});

describe("completion", () => {
  test.each([
    ["sta", ["status", "stack"]],
    ["-s banc stack s", ["select"]],
    ["stack select ", ["banc", "lab"]],
    ["up --stack b", ["banc"]],
    ["rollback -s lab git", ["gitops", "gitops-seed", "gitea-runner"]],
    ["graph --fo", ["--format"]],
    ["graph --format m", ["mermaid"]],
    ["stack validate -f ", []],
    ["kubectl get --", []],
  ])("%j", (line, words) => {
    expect(candidatesFor(line.split(" "), ["banc", "lab"]).map(({ word }) => word)).toEqual(words);
  });

  test("bash runs the script", async () => {
    const script = `eval "$(./nestor completion bash)"; COMP_WORDS=(./nestor up -s sa); COMP_CWORD=3; _nestor ./nestor; echo "\${COMPREPLY[*]}"`;
    expect((await execa("bash", ["-c", script], { cwd: project.root, env: project.env })).stdout).toBe("sandbox");
  });
});

test("two -s that differ are refused", async () => {
  expect((await exits(2, nestor("-s dirqual stack validate -s banc"))).stderr).toContain("both dirqual and banc");
  await succeeds(nestor("-s banc stack validate -s banc"));
});

test("a mistyped audit gets a suggestion, and -f serves only the forms that change nothing", async () => {
  expect((await exits(2, nestor("audit secrity -s banc"))).stderr).toContain("Did you mean security?");
  await succeeds(nestor("test scenarios -f topologies/banc.example.yaml"));
  expect((await exits(2, nestor("test scenarios --run -f topologies/banc.example.yaml"))).stderr).toContain("Use -s");
});

test("an add-on's warnings are in the JSON of stack validate", async () => {
  project.write("topologies/site.yaml", topologyText({ addons: [{ name: "team", manifests: "team" }] }));
  project.write("topologies/team/a.yaml", "{ apiVersion: v1, kind: ConfigMap, metadata: { name: a } }");
  project.write("topologies/team/b.txt", "");
  expect((await json("stack validate -s site")).warnings).toEqual([expect.stringContaining("these are not: b.txt")]);
});
