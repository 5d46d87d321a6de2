// The plan is the contract, with the real engine and API server and no node. Each case starts from what the one before left.
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { ApiClient, pathOf } from "../support/api-client";
import { startApiServer, type ApiServer } from "../support/api-server";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { planContract } from "../support/plan-contract";
import { CHART, workload } from "../support/plan-edits";
import { createProject, exits, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: ["machines", "bootstrap"].map((name) => ({
    name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) })) });`;
const topology = (keys: object) => topologyText({ disposable: true, ...keys });

let server: ApiServer;
let api: ApiClient;
let project: Project;

async function during<T>(work: Promise<T>) {
  let isOver = false;
  const over = Promise.allSettled([work]).then(() => (isOver = true));
  while (!isOver) {
    const list = (apiVersion: string, kind: string) => api.list(apiVersion, kind);
    const rolling = await Promise.all(["Deployment", "StatefulSet", "DaemonSet"].map((kind) => list("apps/v1", kind)));
    const now = new Date().toISOString();
    for (const it of rolling
      .flat()
      .filter(({ metadata, status }) => status.observedGeneration !== metadata.generation)) {
      const count = it.spec.replicas;
      const pods = { replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count };
      const daemons = { desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1 };
      const own = it.kind === "DaemonSet" ? { ...daemons, numberReady: 1, numberAvailable: 1 } : pods;
      await writeStatus(it, { observedGeneration: it.metadata.generation, ...own });
    }
    const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
    for (const it of (await list("batch/v1", "Job")).filter(({ status }) => !status.succeeded))
      await writeStatus(it, { startTime: now, completionTime: now, succeeded: 1, conditions });
    for (const it of await list("v1", "PersistentVolumeClaim")) await writeStatus(it, { phase: "Bound" });
    await Promise.race([over, sleep(1000)]);
  }
  return work;
}

const writeStatus = (object: any, status: object) => api.call("PATCH", `${pathOf(object)}/status`, { status });

function onNewCluster() {
  beforeAll(async () => {
    server = await startApiServer();
    api = new ApiClient(server);
    project = createProject({ index: PROGRAM, topologies: { lab: topology({}) } });
    await server.bind(project.stack("lab"));
    await server.addNode("node1");
  });

  afterAll(async () => {
    api?.close();
    await server?.stop();
    project?.remove();
  });
}

describe("edits", () => {
  onNewCluster();
  planContract({ project: () => project, kubectl: async () => server.kubectl, topology, during });
});

describe("guards", () => {
  onNewCluster();
  const nestor = (code: number, ...args: string[]) => during(exits(code, project.nestor([...args, "-s", "lab"])));
  const live = (resource: string, name: string) => server.kubectl.get<any>({ resource, namespace: "files", name });
  const claim = (spec: object) => ({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { name: "files" },
    spec: {
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "1Gi" } },
      storageClassName: "a",
      ...spec,
    },
  });
  const secret = (a: string) => ({ apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, stringData: { a } });
  const reader = (...more: object[]) =>
    workload("reader", { envFrom: [{ secretRef: { name: "key" } }], ...(more.length > 0 && { env: more }) });
  const declare = (...objects: object[]) => {
    project.write("topologies/files.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));
    project.write("topologies/lab.yaml", topology({ addons: [{ name: "files", manifests: "files.yaml" }] }));
  };
  const readsOf = async () => (await live("deployment", "reader")).spec.template.metadata.annotations?.["nestor/reads"];

  test("a claim's storage class is refused by both, even on a disposable bench", async () => {
    declare(claim({ volumeName: "", selector: null }), secret("one"), reader());
    await nestor(0, "up", "--yes");
    declare(claim({ storageClassName: "b", volumeName: "" }), secret("two"), reader());
    const refusalOf = async (...args: string[]) => /Refused: [^]*/.exec((await nestor(2, ...args)).stderr)?.[0];
    const told = await refusalOf("preview");
    expect(told).toContain(
      'spec.storageClassName of the persistentvolumeclaim files/files can\'t change from "a" to "b"',
    );
    expect(await refusalOf("up", "--yes")).toBe(told);
    expect(atob((await live("secret", "key")).data.a)).toBe("one");
  });

  test("a replacement that could not be made deletes nothing, and the next up still restarts the reader", async () => {
    const [{ metadata }, broken] = [await live("deployment", "reader"), reader()];
    broken.spec.selector.matchLabels.tier = "not-in-the-template";
    declare(claim({}), secret("two"), broken);
    expect((await nestor(1, "up", "--yes")).stderr).toContain("could not be made again");
    expect([(await live("deployment", "reader")).metadata.uid, await readsOf()]).toEqual([metadata.uid, undefined]);
    expect(atob((await live("secret", "key")).data.a)).toBe("two");
    await server.kubectl.run(["set", "env", "deployment/reader", "HOTFIX=1", "-n", "files"]);
    const { uid } = (await live("persistentvolumeclaim", "files")).metadata;
    declare(claim({ volumeMode: "Filesystem" }), secret("two"), reader({ name: "HOTFIX", value: "1" }));
    const bare = await during(exits(0, project.pulumi(["up", "--yes", "--skip-preview", "--stack", "lab"])));
    expect(bare.stdout).toContain("Deployment files/reader: its pods restart");
    expect(await readsOf()).toMatch(/^secret\/key@/);
    expect((await live("persistentvolumeclaim", "files")).metadata.uid).toBe(uid);
  });

  test("a Secret that is put back restarts its reader, and the gate waits for that", async () => {
    const reads = await readsOf();
    await server.kubectl.run(["patch", "secret/key", "-n", "files", "-p", '{"stringData":{"a":"by hand"}}']);
    await nestor(0, "up", "--yes");
    expect(await readsOf()).not.toBe(reads);
    expect(project.read(".nestor/stacks/lab/logs/engine.log").trim().split("\n").slice(-8).join()).toContain(
      "update seal",
    );
    await nestor(0, "preview", "--detailed-exitcode");
  });

  test("a claim that can't grow fails the preview too", async () => {
    declare(claim({ resources: { requests: { storage: "2Gi" } } }), secret("two"), reader());
    expect((await nestor(1, "preview")).stderr).toContain("can't grow");
  });

  test("a hand-added field that was declared since goes with its declaration, by a plan of format 1", async () => {
    declare(claim({ volumeMode: "Filesystem" }), secret("two"), reader());
    const { stdout } = await nestor(0, "preview", "--out", path.join(project.root, "plan.json"));
    expect(stdout).toContain('- spec.template.spec.containers[main].env[HOTFIX].value: "1"');
    const { phases, ...saved } = JSON.parse(project.read("plan.json"));
    const older = phases.map(({ diff, ...phase }: any) => phase);
    project.write("plan.json", JSON.stringify({ ...saved, format: 1, phases: older }));
    await nestor(0, "up", "--yes", "--plan", "plan.json");
    expect((await live("deployment", "reader")).spec.template.spec.containers[0].env).toBeUndefined();
  });
});

describe("obstacles", () => {
  onNewCluster();
  const nestor = (code: number, ...args: string[]) => during(exits(code, project.nestor([...args, "-s", "lab"])));
  const object = (apiVersion: string, kind: string, body: object) => ({
    apiVersion,
    kind,
    metadata: { name: "it" },
    ...body,
  });
  const size = { type: "integer", "x-kubernetes-validations": [{ rule: "self >= oldSelf", message: "can't shrink" }] };
  const schema = { type: "object", properties: { spec: { type: "object", properties: { size } } } };

  function declare({ password = "first-password", disk = 2, app = "reader", key = "one" } = {}) {
    const reader = workload("reader", { envFrom: [{ secretRef: { name: "it" } }] });
    reader.spec.selector.matchLabels.app = reader.spec.template.metadata.labels.app = app;
    const csi = { driver: "example.org", volumeHandle: "a", volumeAttributes: { password: "{{ .Values.password }}" } };
    const volume = { spec: { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], csi } };
    const objects = [reader, object("example.org/v1", "Disk", { spec: { size: disk } })];
    project.write("topologies/a.yaml", objects.map((it) => JSON.stringify(it)).join("\n---\n"));
    project.write("topologies/b.yaml", JSON.stringify(object("v1", "Secret", { stringData: { key } })));
    project.write("topologies/chart/Chart.yaml", CHART["Chart.yaml"]);
    project.write("topologies/chart/templates/all.yaml", JSON.stringify(object("v1", "PersistentVolume", volume)));
    project.write("topologies/password", password);
    const a = { name: "a", manifests: "a.yaml", chart: "chart", secret_files: { password: "password" } };
    const b = { name: "b", namespace: "a", needs: ["a"], manifests: "b.yaml" };
    project.write("topologies/lab.yaml", topology({ addons: [a, b] }));
  }

  test("a reader in an earlier phase is said to restart at the next up", async () => {
    const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: schema } }];
    const spec = { group: "example.org", scope: "Namespaced", names: { kind: "Disk", plural: "disks" }, versions };
    const metadata = { name: "disks.example.org" };
    await server.apply({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec });
    declare();
    await nestor(0, "up", "--yes");
    declare({ key: "two" });
    expect((await nestor(0, "preview")).stdout).toContain("b: deployment a/reader is applied before the Secret a/it");
  });

  test("a volume's refusal holds no secret", async () => {
    declare({ password: "second-password" });
    const { all } = await nestor(2, "preview");
    expect([/spec\.csi of the persistentvolume it/.test(all!), /-password/.test(all!)]).toEqual([true, false]);
  });

  test("a rule that has nothing to do with an edit by hand fails the preview", async () => {
    await server.kubectl.run(["label", "disk/it", "-n", "a", "by=hand"]);
    declare({ disk: 1 });
    expect((await nestor(1, "preview")).stderr).toContain("can't shrink");
  });

  test("a replacement that a policy would deny deletes nothing", async () => {
    const rule = { apiGroups: ["apps"], apiVersions: ["v1"], operations: ["CREATE"], resources: ["deployments"] };
    const validations = [{ expression: "false", message: "frozen", reason: "Forbidden" }];
    const policy = (kind: string, spec: object) => object("admissionregistration.k8s.io/v1", kind, { spec });
    await server.apply(
      policy("ValidatingAdmissionPolicy", { matchConstraints: { resourceRules: [rule] }, validations }),
      policy("ValidatingAdmissionPolicyBinding", { policyName: "it", validationActions: ["Deny"] }),
    );
    declare({ app: "other" });
    expect((await nestor(1, "up", "--yes")).stderr).toMatch(/could not be made again.*frozen/);
    expect(await api.list("apps/v1", "Deployment")).toHaveLength(1);
  });
});

(hasFirstRelease ? describe : describe.skip)("a stack of 0.2.0, which needs that commit in git", () => {
  onNewCluster();
  const nestor = (...args: string[]) => during(exits(0, project.nestor([...args, "-s", "lab"])));
  const templates = async () => (await api.list("apps/v1", "Deployment")).map(({ spec }) => spec.template);
  const restarted = async () =>
    JSON.parse((await nestor("up", "--yes", "--json")).stdout)
      .phases.flatMap(({ diff }: any) => diff)
      .flatMap(({ name, restarts }: any) => (restarts ? name : []));

  function declare(a: string, password: string) {
    const secret = { apiVersion: "v1", kind: "Secret", metadata: { name: "key" }, stringData: { a } };
    const objects = [secret, workload("reader", { envFrom: [{ secretRef: { name: "key" } }] })];
    project.write("topologies/old.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));
    for (const [file, text] of Object.entries(CHART)) project.write(`topologies/chart/${file}`, text);
    project.write("topologies/password", password);
    const chart = { chart: "chart", values: { greeting: "hello" }, secret_files: { password: "password" } };
    project.write("topologies/lab.yaml", topology({ addons: [{ name: "old", manifests: "old.yaml", ...chart }] }));
  }

  test("restarts nothing until a Secret changes, and its former secrets stay hidden", async () => {
    declare("one", "first-password");
    const comeForward = await goBackToRelease(project, SECOND_RELEASE);
    project.write("index.ts", PROGRAM);
    await nestor("up", "--yes");
    comeForward();
    project.write("index.ts", PROGRAM);
    const mounted = await templates();

    declare("one", "first-password");
    project.write("topologies/chart/templates/all.yaml", JSON.stringify(workload("chart")));
    const { stdout } = await nestor("preview");
    expect(stdout).toContain("- spec.template.spec.containers[main].env[DATABASE].value: (secret)");
    expect(stdout).not.toContain("first-password");

    declare("one", "first-password");
    expect([await restarted(), await templates()]).toEqual([[], mounted]);
    declare("two", "first-password");
    expect(await restarted()).toEqual(["reader"]);
    expect((await templates()).map((template, at) => isDeepStrictEqual(template, mounted[at]))).toEqual([true, false]);
  });
});
