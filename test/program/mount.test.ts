import fs from "node:fs";
import path from "node:path";
import { TOOLS } from "../../adapters/toolchain/catalogue";
import { link } from "../../adapters/toolchain/links";
import { STAND_IN } from "../../adapters/toolchain/stand-ins";
import { phaseOfUrn } from "../../model/engine/state";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { Registered } from "../support/mocked-program";
import { runProgram } from "../support/program";
import { createProject, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const SMALL = { layers: ["registry", "metrics-server", "portal"] };
let project: Project;

beforeAll(() => {
  const topologies = {
    throwaway: topologyText({ ...SMALL, disposable: true }),
    upgrading: topologyText({ ...SMALL, hardening: { enabled: true, tags: ["upgrade"] } }),
    watched: topologyText({
      layers: [],
      target_kind: "prod",
      nodes: ["cp1", "node1"].map((name, at) => ({ name, roles: [at ? "worker" : "control"] })),
      alerts: { to: ["https://hooks.example.org/x"] },
    }),
    servers: topologyText({ ...SMALL, target_kind: "prod" }),
  };
  project = createProject({ topologies });
});
afterAll(() => project.remove());

test("the watch comes after the schedule of backups, which does not wait for it in turn", async () => {
  const { registered, refusal } = await runProgram(project, "watched");
  expect(refusal).toBeUndefined();
  const sealed = registered.filter(({ name }) => name === "seal").map(({ urn }) => phaseOfUrn(urn));
  expect(sealed.slice(-2)).toEqual(["backup-schedule", "watch"]);
});

describe("a disposable bench", () => {
  let registered: Registered[];
  const commands = (name: string) =>
    registered.filter((resource) => resource.name === name && resource.type.startsWith("command:"));
  beforeAll(async () => ({ registered } = await runProgram(project, "throwaway")));

  test("has one component per phase, each a direct child of the stack, with the graph's edges", () => {
    const { topology } = project.stack("throwaway");
    const phases = registered.filter(({ type }) => type.startsWith("nestor:phase:"));
    expect(phases.map(({ name }) => name).sort()).toEqual(sequenceOf(topology).sort());
    expect(phases.filter(({ parent }) => parent.includes(":phase:"))).toEqual([]);
    const edges = commands("entry").map(({ urn, dependencies }) => [phaseOfUrn(urn), dependencies.map(phaseOfUrn)]);
    expect(Object.fromEntries(edges)).toEqual(needsOf(topology));
  });

  test("seals each phase after all else in it", () => {
    const ancestors = (urn: string, seen = new Set<string>()) => {
      for (const parent of registered.find((resource) => resource.urn === urn)!.dependencies) {
        if (!seen.has(parent)) ancestors(parent, seen.add(parent));
      }
      return seen;
    };
    for (const seal of commands("seal").filter(({ urn }) => phaseOfUrn(urn) !== "bootstrap")) {
      const before = ancestors(seal.urn);
      const siblings = registered.filter(({ parent, urn }) => parent === seal.parent && urn !== seal.urn);
      expect(siblings.filter(({ urn }) => !before.has(urn))).toEqual([]);
    }
  });

  test("puts every object under the one explicit provider, with its phase's label", () => {
    const objects = registered.filter(({ type }) => type.startsWith("kubernetes:"));
    expect(objects.length).toBeGreaterThan(30);
    for (const { urn, provider, inputs } of objects) {
      expect(provider).toContain("pulumi:providers:kubernetes::cluster");
      expect(inputs.metadata.labels["nestor/phase"]).toBe(phaseOfUrn(urn));
    }
  });

  test("has no trigger, absolute path, protection or hook, and its preview writes nothing", () => {
    expect(registered.filter(({ inputs, protect, hooks }) => inputs.triggers || protect || hooks.length)).toEqual([]);
    expect(JSON.stringify(registered)).not.toContain(project.root);
    expect(fs.existsSync(path.join(project.root, ".nestor/stacks/throwaway"))).toBe(false);
  });
});

test("the layers wait for the tag upgrade, and state has no edge for it", async () => {
  const { registered } = await runProgram(project, "upgrading");
  const sealed = registered.findIndex(({ name, urn }) => name === "seal" && phaseOfUrn(urn) === "hardening");
  const begun = registered.slice(0, sealed).filter(({ name }) => name === "entry");
  expect(begun.map(({ urn }) => phaseOfUrn(urn))).toEqual(["machines", "bootstrap", "hardening"]);
  expect(registered.filter(({ name }) => name === "seal")).toHaveLength(7);
  const dependents = registered.filter(({ dependencies }) => dependencies.map(phaseOfUrn).includes("hardening"));
  expect(new Set(dependents.map(({ urn }) => phaseOfUrn(urn)))).toEqual(new Set(["hardening"]));
});

test("an add-on mounts its namespace, then CRDs by a task, workloads and webhooks", async () => {
  const order = [
    ["v1", "Namespace"],
    ["apiextensions.k8s.io/v1", "CustomResourceDefinition"],
    ["apps/v1", "Deployment"],
    ["admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"],
  ];
  const spec = { names: { kind: "Rota" } };
  const items = order.map(([apiVersion, kind]) => ({ apiVersion, kind, metadata: { name: "team" }, spec }));
  project.write("topologies/team.json", JSON.stringify({ kind: "List", items: items.toReversed() }));
  project.write("topologies/crds.yaml", topologyText({ addons: [{ name: "team", manifests: ["team.json"] }] }));
  const { registered } = await runProgram(project, "crds");
  const [namespace, crd, ...others] = order.map(([, kind]) =>
    registered.find(({ type }) => type.endsWith(`:${kind}`))!,
  );
  const objects = [namespace, registered.find(({ urn }) => urn.endsWith("::team/crds"))!, ...others];
  expect(crd).toBeUndefined();
  expect(objects.slice(1).map(({ dependencies }) => dependencies.filter((urn) => phaseOfUrn(urn) === "team"))).toEqual(
    objects.slice(0, -1).map(({ urn }) => [urn]),
  );
});

test("prod has no machines, and guards its seals and its data", async () => {
  const { registered } = await runProgram(project, "servers");
  expect(registered.some(({ type }) => type === "nestor:phase:machines")).toBe(false);
  const seals = registered.filter(({ name }) => name === "seal");
  expect(seals.map(({ protect, hooks }) => [protect, hooks])).toEqual(
    Array(5).fill([true, ["needs-a-disposable-bench"]]),
  );
  const holders = registered.filter(({ type }) => /:(Namespace|PersistentVolumeClaim)$/.test(type));
  expect(holders.map(({ protect }) => protect)).toEqual(Array(4).fill(true));
  expect(registered.filter(({ type, protect }) => type.endsWith(":Deployment") && protect)).toEqual([]);
});

test("prod alone is warned that the project runs on a stand-in", async () => {
  const origin = `1.2.1, ${STAND_IN}`;
  link("command-provider", TOOLS["command-provider"], { origin, links: {} }, project.root);
  expect((await runProgram(project, "servers")).said).toMatch(/PRODUCTION stack runs on .*command-provider/);
  expect((await runProgram(project, "throwaway")).said).not.toContain("stand-in");
});
