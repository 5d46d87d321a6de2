// CRDs are applied by a task, and state holds no schema. With the real engine and API server; the cases run in order.
import { setTimeout as sleep } from "node:timers/promises";
import { startApiServer, type ApiServer } from "../support/api-server";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { statePath, targetsOf } from "../support/plans";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: ["machines", "bootstrap"].map((name) => ({
    name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) })) });`;

function crd(kind: string, scope: string, ...fields: string[]) {
  const plural = `${kind.toLowerCase()}s`;
  const properties = Object.fromEntries(["onlyInTheSchema", ...fields].map((name) => [name, { type: "string" }]));
  const openAPIV3Schema = { type: "object", properties: { spec: { type: "object", properties } } };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.team.example.org` },
    spec: { group: "team.example.org", names: { kind, plural }, scope, versions },
  };
}

const instance = (kind: string, spec: object) => ({
  apiVersion: "team.example.org/v1",
  kind,
  metadata: { name: "one" },
  spec,
});
const ROTAS = [crd("Rota", "Namespaced", "first"), instance("Rota", { first: "ada" })];
const SITES = [crd("Site", "Cluster", "town"), instance("Site", { town: "Le Havre" })];

function lab() {
  const project = createProject({ index: PROGRAM });
  const it = {
    project,
    server: undefined as unknown as ApiServer,
    nestor: (line: string) => project.nestor([...line.split(" "), "-s", "lab"]),
    pulumi: (line: string, ...more: string[]) => project.pulumi([...line.split(" "), ...more, "--stack", "lab"]),
    state: () => project.read(statePath("lab")),
    read: (what: string, field: string) => it.server.kubectl.run(["get", ...what.split(" "), `-ojsonpath={${field}}`]),
    uids: () => it.read("crd,rotas,sites -A", "..metadata.uid"),
    plan: async () => JSON.parse((await succeeds(it.nestor("preview --json"))).stdout).phases.at(-1),
    declare(objects: object[], disposable = true) {
      const addons = [{ name: "team", namespace: "team", manifests: ["team.yaml"] }];
      project.write("team.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));
      project.write("topologies/lab.yaml", topologyText({ disposable, addons }));
    },
  };
  beforeAll(async () => {
    it.server = await startApiServer();
    it.declare([...ROTAS, ...SITES]);
    await it.server.bind(project.stack("lab"));
  });
  afterAll(async () => {
    await it.server?.stop();
    project.remove();
  });
  return it;
}

describe("a new stack", () => {
  const it = lab();

  test("mounts CRDs with their objects, and keeps no schema", async () => {
    expect(await it.plan()).toMatchObject({ action: "mount" });
    await succeeds(it.nestor("up --yes"));
    expect(await it.read("sites one", ".spec.town")).toBe("Le Havre");
    expect(it.state()).toContain("rotas.team.example.org");
    expect(it.state()).not.toContain("onlyInTheSchema");
    await succeeds(it.pulumi("preview --refresh --expect-no-changes"));
  });

  test("sees an edited CRD and a deleted one, and bare pulumi repairs both", async () => {
    const patch = [{ op: "remove", path: "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/first" }];
    await it.server.kubectl.run(["patch", "crd", "rotas.team.example.org", "--type=json", "-p", JSON.stringify(patch)]);
    await it.server.kubectl.run(["delete", "crd", "sites.team.example.org"]);
    const { action, findings } = await it.plan();
    expect(action).toBe("repair");
    expect(findings).toContain("the CRD rotas.team.example.org was edited");
    expect(findings).toContain("the CRD sites.team.example.org is missing");
    await succeeds(it.pulumi("up --yes --skip-preview --refresh"));
    expect(await it.read("crd rotas.team.example.org", "..properties.first.type")).toBe("string");
    expect(await it.read("sites one", ".spec.town")).toBe("Le Havre");
  });

  test("what another adds to a CRD is no drift, and a new field comes with its schema", async () => {
    await it.server.kubectl.run(["patch", "crd", "rotas.team.example.org", "--type=merge", "-p", SHORT_NAME]);
    expect(await it.plan()).toMatchObject({ action: "none" });
    it.declare([crd("Rota", "Namespaced", "first", "second"), instance("Rota", { second: "bob" }), ...SITES]);
    const path = "spec.versions[v1].schema.openAPIV3Schema.properties.spec.properties.second.type";
    expect((await it.plan()).diff).toContainEqual(
      expect.objectContaining({ name: "rotas.team.example.org", fields: [{ path, from: null, to: "string" }] }),
    );
    await succeeds(it.nestor("up --yes"));
    expect(await it.read("rotas one -n team", ".spec.second")).toBe("bob");
  });

  test("drops a CRD on a disposable bench alone", async () => {
    it.declare(ROTAS, false);
    const { all } = await exits(2, it.nestor("up --yes"));
    expect(all).toContain("CustomResourceDefinition sites.team.example.org");
    expect(await it.read("sites one", ".spec.town")).toBe("Le Havre");
    it.declare(ROTAS);
    await succeeds(it.nestor("up --yes"));
    expect(await it.read("crd", ".items[*].metadata.name")).toBe("rotas.team.example.org");
  });

  test("a targeted destroy takes its CRDs", async () => {
    await succeeds(it.pulumi("destroy --yes --skip-preview", ...targetsOf("team")));
    expect(await it.read("crd", ".items[*].metadata.name")).toBe("");
  });
});

const SHORT_NAME = JSON.stringify({ spec: { names: { shortNames: ["rt"] } } });

(hasFirstRelease ? describe : describe.skip)("a stack of 0.2.0 (needs the repository's history)", () => {
  const it = lab();
  const released = () => it.state().match(/"retainOnDelete": ?true/g)?.length ?? 0;
  let [uids, mounted] = ["", ""];

  beforeAll(async () => {
    const comeForward = await goBackToRelease(it.project, SECOND_RELEASE);
    it.project.write("index.ts", PROGRAM);
    await succeeds(it.nestor("up --yes"));
    comeForward();
    it.project.write("index.ts", PROGRAM);
    [uids, mounted] = [await it.uids(), it.state()];
  });

  test("bare pulumi lets go of its CRDs in two runs, though the first is killed", async () => {
    expect(mounted).toContain("onlyInTheSchema");
    const killed = it.project.pulumi(["up", "--yes", "--skip-preview", "--stack", "lab"], { detached: true });
    while (released() === 0 && killed.exitCode === null) await sleep(10);
    process.kill(-killed.pid!, "SIGKILL");
    await killed;
    await succeeds(it.pulumi("cancel --yes"));
    for (let run = 0; run < 2; run++) await succeeds(it.pulumi("up --yes --skip-preview"));
    expect(it.state()).not.toContain("onlyInTheSchema");
    expect(await it.uids()).toBe(uids);
  });

  test("one `nestor up` does it, and its plan deletes nothing", async () => {
    it.project.write(statePath("lab"), mounted);
    const { all } = await succeeds(it.nestor("up --yes"));
    expect(all).not.toMatch(/delete|replace/);
    expect(it.state()).not.toContain("onlyInTheSchema");
    expect(await it.uids()).toBe(uids);
    await succeeds(it.nestor("preview --detailed-exitcode"));
  });
});
