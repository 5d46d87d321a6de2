import "../../components/catalogue";
import { refuseLostPhases } from "../../components/base/preflight";
import { recordedForm, revertedPlan } from "../../model/cluster/revert";
import { heldDeclarations, withDeclaration } from "../../model/engine/declarations";
import { outlivesRetirement, standingsOf, refuseLosingClaims, type Scope } from "../../model/engine/scope";
import { ownObjects } from "../../model/phase/plan-contents";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import { topologyOf } from "../support/topology";

const addon = (name: string, more = {}) => ({ name, manifests: "a.yaml", ...more });

describe("retire and formerly, in the file", () => {
  test("a retired phase leaves the sequence, even within an alias, and what it needs stays", () => {
    const sequence = sequenceOf(topologyOf({ layers: ["atlas"], retire: ["mlflow"] }));
    expect([sequence.includes("mlflow"), sequence.includes("dataops")]).toEqual([false, true]);
    const addons = [addon("web", { needs: ["store"] })];
    expect(sequenceOf(topologyOf({ addons, retire: ["web"] })).slice(-2)).toEqual(["bootstrap", "storage-simple"]);
  });

  test("a renamed add-on keeps its first name as its namespace", () => {
    const { addons } = topologyOf({ addons: [addon("docs", { formerly: ["notes", "wiki"] })] });
    expect(addons[0]!.namespace).toBe("notes");
  });

  test.each<[object, string]>([
    [{ layers: ["buildkit"], retire: ["registry"] }, "registry is needed by buildkit"],
    [{ addons: [addon("a"), addon("b", { needs: ["a"] })], retire: ["a"] }, "a is needed by b"],
    [{ retire: ["bootstrap"] }, "bootstrap can't be retired"],
    [{ addons: [addon("a"), addon("b", { formerly: "a" })] }, "a is still in use"],
    [{ addons: [addon("b", { formerly: "registry" })] }, "registry is still in use"],
  ])("%j is refused", (file, cause) => {
    expect(() => topologyOf({ ...file })).toThrow(cause);
  });
});

describe("the phases that a run leaves alone", () => {
  const MOUNTED = {
    machines: [],
    bootstrap: ["machines"],
    "storage-simple": ["bootstrap"],
    registry: ["storage-simple"],
  };
  function standings(
    file: object,
    { scope = {} as Scope, held = [] as string[], retired = [] as string[], mounted = MOUNTED as object } = {},
  ) {
    const topology = topologyOf(file);
    const recorded = Object.entries(mounted).map(([name, needs]) => ({
      ...{ name, needs, ready: true, revision: 0, isProtected: false },
      isRetired: retired.includes(name),
    }));
    const holds = new Map(held.map((name) => [name, "held for a test"]));
    const found = standingsOf({ topology, needs: needsOf(topology), recorded, holds, scope });
    return Object.fromEntries([...found].map(([name, { state }]) => [name, state]));
  }

  test("--skip also leaves out what can't mount without that phase", () => {
    const options = { scope: { skip: ["storage-simple"] } };
    expect(standings({ layers: ["registry"] }, options)).toEqual({ "storage-simple": "skipped" });
    expect(standings({ layers: ["registry"] }, { ...options, mounted: {} })).toHaveProperty("registry", "skipped");
  });

  test("a hold outranks retire, and keeps what the phase needs", () => {
    expect(standings({ layers: ["store"], retire: ["registry"] }, { held: ["registry"] })).toEqual({
      registry: "held",
    });
    expect(() => standings({ retire: ["registry", "store"] }, { held: ["registry"] })).toThrow(
      "storage-simple can't go",
    );
  });

  test("the storage under a retired phase can't be dropped, even on a disposable bench", () => {
    expect(() => standings({ disposable: true, retire: ["registry"] })).toThrow("keeps its data on storage-simple");
  });

  test("a phase stays retired without its line, unless the bench is disposable", () => {
    expect(standings({ layers: ["store"] }, { retired: ["registry"] })).toEqual({ registry: "retired" });
    expect(standings({ layers: ["store"], disposable: true }, { retired: ["registry"] })).toEqual({});
  });

  test("an add-on that is renamed and retired at once keeps its data", () => {
    const file = { disposable: true, addons: [addon("wiki", { formerly: "notes" })], retire: ["wiki"] };
    expect(standings(file, { mounted: { machines: [], bootstrap: [], notes: [] } })).toEqual({ notes: "retired" });
  });

  test("the refusal to drop a phase names retire only where that works", () => {
    const drop = (name: string) => () =>
      refuseLostPhases({ topology: topologyOf() } as any, [{ name, needs: [] } as any], []);
    expect(drop("registry")).toThrow(/`retire: \[registry\]`\.$/);
    expect(drop("hardening")).toThrow("Put back the setting");
  });

  test("a StatefulSet that deletes its claims is not retired", () => {
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
    const set = { apiVersion: "apps/v1", kind: "StatefulSet", metadata: { name: "db" }, spec };
    expect(() => refuseLosingClaims("shop", [set])).toThrow("would delete the claims");
  });
});

describe("revert", () => {
  const planOf = (...objects: any[]) => ({
    perimeter: {},
    steps: [{ kind: "objects" as const, objects }],
    gate: { checks: [], timeoutSeconds: 1 },
  });
  const object = (apiVersion: string, kind: string, spec: object) => ({
    apiVersion,
    kind,
    metadata: { name: "a" },
    spec,
  });
  const running = (image: string) =>
    object("apps/v1", "StatefulSet", { template: { spec: { containers: [{ image }] } } });
  const crd = (name: string, schema = {}) =>
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", { versions: [{ name, storage: true, schema }] });
  const cluster = (imageName: string, instances = 1) =>
    object("postgresql.cnpg.io/v1", "Cluster", { imageName, instances });
  const claim = (storage: string) => object("v1", "PersistentVolumeClaim", { resources: { requests: { storage } } });
  const revert = (phase: string, before: object, after: object, mounted: any[] = [after], ofOthers: any[] = []) =>
    ownObjects(
      revertedPlan(phase, {
        held: recordedForm(planOf(before)),
        applied: recordedForm(planOf(after)),
        inFile: planOf(after),
        mounted,
        ofOthers,
      }),
    );

  test.each<any[]>([
    ["shop", running("docker.io/library/mariadb:10"), running("docker.io/library/mariadb:11")],
    ["shop", cluster("pg:16"), cluster("pg:17")],
    ["shop", ...[16, 17].map((major) => object("postgresql.cnpg.io/v1", "Cluster", { imageCatalogRef: { major } }))],
    ["shop", ...["8", "9"].map((tag) => object("example.org/v1", "Search", { image: { tag } }))],
    ["shop", crd("v1"), crd("v2")],
    ["dataops", running("registry:80/dagster-celery-k8s:1.13"), running("registry:80/dagster-celery-k8s:1.14")],
    ["mlflow", running("tracking:1"), running("tracking:2")],
  ])("refuses in %s what may have migrated data (%#)", (phase, before, after) => {
    expect(() => revert(phase, before, after)).toThrow("may have migrated");
  });

  test("takes other changes back, but not a claim's size or a CRD's schema", () => {
    expect(revert("shop", running("postgres-exporter:1"), running("postgres-exporter:2"))).toEqual([
      running("postgres-exporter:1"),
    ]);
    expect(revert("shop", cluster("pg:16"), cluster("pg:16", 3))).toEqual([cluster("pg:16")]);
    expect(revert("shop", claim("1Gi"), claim("2Gi"))).toEqual([claim("2Gi")]);
    expect(revert("shop", crd("v1"), crd("v1", { wider: true }))).toEqual([crd("v1", { wider: true })]);
  });

  test("keeps a new claim or size only if the API took it", () => {
    expect(revert("shop", running("a:1"), claim("1Gi"))).toEqual([running("a:1"), claim("1Gi")]);
    expect(revert("shop", running("a:1"), claim("1Gi"), [])).toEqual([running("a:1")]);
    expect(revert("shop", claim("1Gi"), claim("2Gi"), [claim("1Gi")])).toEqual([claim("1Gi")]);
  });

  test("keeps the Secret of a new StatefulSet's claims", () => {
    const [old, secret] = [object("v1", "Service", {}), object("v1", "Secret", {})];
    const kept = (spec: object) => {
      const mounted = [old, secret, object("apps/v1", "StatefulSet", spec)];
      const applied = planOf(...mounted);
      return ownObjects(revertedPlan("shop", { held: planOf(old), applied, inFile: applied, mounted, ofOthers: [] }));
    };
    expect([kept({ volumeClaimTemplates: [{}] }), kept({})]).toEqual([[old, secret], [old]]);
  });

  test("leaves an object with the phase that it has moved to", () => {
    expect(revert("shop", claim("1Gi"), running("a:1"), [], [claim("1Gi")])).toEqual([]);
  });

  test("failed changes never push out the last that held, and a revert forgets what it left", () => {
    const phase = "urn:pulumi:a::nestor::nestor:phase:web";
    let [declarations, ready] = [[] as any[], ""];
    const held = () =>
      heldDeclarations(
        [
          { urn: `${phase}::web`, type: "nestor:phase:web", outputs: { declarations } },
          {
            urn: `${phase}$command:local:Command::web/seal`,
            type: "",
            inputs: { environment: { NESTOR_DIGEST: ready } },
          },
        ],
        "web",
      );
    const apply = (digest: string, holds: boolean, revertTo?: string) => {
      declarations = withDeclaration(held(), { format: 1, digest, date: "", plan: "" }, revertTo);
      if (holds) ready = digest;
      return held().map((one) => one.digest);
    };
    for (const digest of ["one", "two"]) apply(digest, true);
    for (const digest of ["bad", "worse", "worst"]) expect(apply(digest, false)).toEqual(["two", "one"]);
    expect(apply("one", false, "one")).toEqual(["one"]);
  });
});

test.each([
  ["storage.k8s.io/v1", "StorageClass", "local-path", true],
  ["admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "nestor-retain-datalake", true],
  ["admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "nestor-retain-datalake", true],
  ["admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", "of-an-add-on", false],
])("%s %s %s outlives a retirement: %s", (apiVersion, kind, name, outlives) => {
  expect(outlivesRetirement({ apiVersion, kind, metadata: { name } })).toBe(outlives);
});
