// The program on a stack that has state. No machine exists, and the record binds no host, so nothing is dialled.
import fs from "node:fs";
import path from "node:path";
import { ENTRY, SEED } from "../../model/engine/runner-call";
import { phaseOfUrn } from "../../model/engine/state";
import type { Registered } from "../support/mocked-program";
import { statePath } from "../support/plans";
import { runProgram, storeState } from "../support/program";
import { createProject, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const RECORD = ".nestor/stacks/lab/identity.json";
const object = (kind: string) => ({ apiVersion: "v1", kind, metadata: { namespace: "default", name: "notes" } });

/** Its gate has no check, so it holds with no cluster. */
function notes(...kinds: string[]) {
  const steps = [{ kind: "objects", objects: kinds.map(object) }];
  return {
    name: "notes",
    needs: ["bootstrap"],
    plan: { perimeter: {}, steps, gate: { checks: [], timeoutSeconds: 5 } },
  };
}

const NOTES = notes("ConfigMap", "PersistentVolumeClaim");
let project: Project;
let mounted: Registered[];
let record: object;

const declare = (file: object = {}) =>
  project.write("topologies/lab.yaml", topologyText({ layers: ["registry"], ...file }));
const bind = (changes: object) => project.write(RECORD, JSON.stringify({ ...record, ...changes }));
const run = (phase = NOTES) => runProgram(project, "lab", { phases: [phase] });
const urnsOf = (resources: Registered[]) => resources.map(({ urn }) => urn).sort();
const isReadyMarker = ({ name, urn }: Registered, phase: string) => name === "seal" && phaseOfUrn(urn) === phase;
const revisionsOf = (resources: Registered[], phase: string) => [
  ...new Set(
    resources
      .filter(({ urn }) => phaseOfUrn(urn) === phase)
      .flatMap(({ inputs }) => inputs.environment?.NESTOR_REVISION ?? []),
  ),
];

async function expectRefusal(running: ReturnType<typeof run>, reason: RegExp) {
  const { refusal, registered } = await running;
  expect(refusal).toMatch(/^Refused: /);
  expect(refusal).toMatch(reason);
  expect(registered.filter(({ urn }) => phaseOfUrn(urn))).toEqual([]);
}

beforeAll(async () => {
  project = createProject();
  declare();
  const first = await runProgram(project, "lab", { mode: "up", phases: [NOTES] });
  expect(first.refusal).toBeUndefined();
  mounted = first.registered;
  record = JSON.parse(project.read(RECORD));
});

beforeEach(() => {
  declare();
  bind({});
  storeState(project, "lab", mounted);
});

afterAll(() => project.remove());

describe("a repair", () => {
  test("runs every command of a phase whose gate fails again, under the same URNs, and spares a sound phase", async () => {
    const { registered, refusal } = await run();
    expect(refusal).toBeUndefined();
    expect(urnsOf(registered)).toEqual(urnsOf(mounted));
    expect([revisionsOf(mounted, "machines"), revisionsOf(registered, "machines")]).toEqual([["0"], ["1"]]);
    expect(revisionsOf(registered, "notes")).toEqual(["0"]);

    storeState(project, "lab", registered);
    expect(revisionsOf((await run()).registered, "machines")).toEqual(["2"]);
  });

  test("does not start for a check that can't run, which is reported with its reason", async () => {
    const gate = { checks: [{ kind: "on-nodes", description: "it is there", command: ["true"] }], timeoutSeconds: 5 };
    const { registered, said } = await run({ ...NOTES, plan: { ...NOTES.plan, gate } });
    expect(revisionsOf(registered, "notes")).toEqual(["0"]);
    expect(said).toMatch(/notes is unconfirmed: node1 is not bound to the stack/);
  });

  test("takes up a mount that never came to its seal", async () => {
    storeState(
      project,
      "lab",
      mounted.filter((resource) => !isReadyMarker(resource, "notes")),
    );
    expect(revisionsOf((await run()).registered, "notes")).toEqual(["1"]);
  });
});

test("a phase that is left out comes after the provider and the seed, which a targeted engine would copy for it", async () => {
  bind({ holds: [{ phase: "notes", until: "2999-01-01T00:00:00Z", by: "a test", reason: "incident" }] });
  const { registered, said } = await run();
  expect(said).toContain("notes is held");
  const entry = registered.findIndex(({ name, urn }) => name === ENTRY && phaseOfUrn(urn) === "notes");
  expect(registered.slice(0, entry + 1).map(({ name }) => name)).toEqual(expect.arrayContaining(["cluster", SEED]));
});

describe("a removal", () => {
  test("of a layer needs a disposable bench", async () => {
    declare({ layers: [] });
    await expectRefusal(run(), /taking .*registry.* out of the topology needs `disposable: true`/);
  });

  test("of a layer that is still protected waits for an `up`, and then takes nothing else", async () => {
    declare({ layers: [], disposable: true });
    await expectRefusal(run(), /registry.* is still protected/);

    declare({ disposable: true });
    const { registered: freed } = await run();
    expect(freed.filter(({ protect }) => protect)).toEqual([]);
    storeState(project, "lab", freed);
    declare({ layers: [], disposable: true });
    const kept = freed.filter(({ urn }) => !["registry", "storage-simple"].includes(phaseOfUrn(urn)!));
    expect(urnsOf((await run()).registered)).toEqual(urnsOf(kept));
  });

  test("of an object is an update, unless it holds data", async () => {
    await expectRefusal(run(notes("ConfigMap")), /dropping PersistentVolumeClaim default\/notes .* needs `disposable/);
    const left = urnsOf((await run(notes("PersistentVolumeClaim"))).registered);
    expect(urnsOf(mounted).filter((urn) => !left.includes(urn))).toEqual([
      expect.stringMatching(/ConfigMap::default\/notes$/),
    ]);
  });
});

describe("an object that holds data", () => {
  const set = (spec: object) => ({ ...object("StatefulSet"), apiVersion: "apps/v1", spec });
  const deleting = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete", whenScaled: "Delete" } };
  const queue = { ...object("RabbitmqCluster"), apiVersion: "rabbitmq.com/v1beta1" };
  const holding = (...objects: object[]) =>
    ({ ...NOTES, plan: { ...NOTES.plan, steps: [{ kind: "objects", objects }] } }) as any;
  const db = set({ ...deleting, replicas: 2, serviceName: "a" });
  let stored: Registered[];

  beforeAll(async () => {
    declare();
    fs.rmSync(path.join(project.root, statePath("lab")), { force: true });
    stored = (await runProgram(project, "lab", { mode: "up", phases: [holding(queue, db)] })).registered;
  });

  test("is protected", () => {
    const objects = stored.filter(({ urn, type }) => phaseOfUrn(urn) === "notes" && type.startsWith("kubernetes:"));
    expect(objects.map(({ protect }) => protect)).toEqual([true, true]);
  });

  test.each([
    ["renamed", [{ ...queue, metadata: { name: "other" } }, db], /dropping RabbitmqCluster default\/notes/],
    ["given another version", [{ ...queue, apiVersion: "rabbitmq.com/v1" }, db], /dropping RabbitmqCluster/],
    ["dropped with its claims", [queue], /dropping StatefulSet default\/notes/],
    ["replaced", [queue, set({ ...db.spec, serviceName: "b" })], /replacing statefulset default\/notes/],
    ["scaled down", [queue, set({ ...db.spec, replicas: 1 })], /scaling down statefulset default\/notes/],
  ])("is not %s, even where state does not protect it", async (_, objects, reason) => {
    storeState(
      project,
      "lab",
      stored.map((resource) => ({ ...resource, protect: false })),
    );
    await expectRefusal(run(holding(...objects)), reason);
  });
});

describe("nothing is declared", () => {
  test("for a record whose state is gone, but for a cluster that was never mounted", async () => {
    fs.rmSync(path.join(project.root, statePath("lab")));
    bind({ fingerprint: "ab", mounted: true });
    await expectRefusal(run(), /has no state for it/);
    bind({});
    expect((await run()).refusal).toBeUndefined();
  });

  test("for state without its record, or with another clone's", async () => {
    fs.rmSync(path.join(project.root, RECORD));
    await expectRefusal(run(), /found no file.*stack adopt/);
    bind({ id: "0123456789abcdef" });
    await expectRefusal(run(), /found 0123456789abcdef.*stack adopt/);
  });

  test("for servers whose file now calls them a bench", async () => {
    bind({ driver: "existing" });
    await expectRefusal(run(), /expected the driver existing, found lima/);
  });

  test("for an `up` of a prod example, or of prod with an empty passphrase", async () => {
    const prod = topologyText({ target_kind: "prod", layers: [] });
    project.write("topologies/sample.example.yaml", prod);
    await expectRefusal(runProgram(project, "sample", { mode: "up" }), /Copy it first/);
    project.write("topologies/servers.yaml", prod);
    const env = { PULUMI_CONFIG_PASSPHRASE: "" };
    await expectRefusal(runProgram(project, "servers", { mode: "up", env }), /its passphrase is empty/);
  });
});
