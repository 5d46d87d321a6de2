// What a chart may rely on, with the real engine, Helm and API server. Each case starts from what the one before left.
import execa from "execa";
import path from "node:path";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";
import { PROGRAM_WITHOUT_NODES, Workloads } from "../support/workloads";

jest.setTimeout(600_000);

const job = (name: string, hook: string, more = "") => `
---
apiVersion: batch/v1
kind: Job
metadata: { name: ${name}, annotations: { helm.sh/hook: "${hook}", ${more} } }
spec:
  ttlSecondsAfterFinished: 0
  template: { spec: { restartPolicy: Never, containers: [{ name: main, image: "hook:{{ .Values.tag }}" }] } }`;
const crd = (kind: string) => `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: ${kind.toLowerCase()}s.example.org }
spec:
  group: example.org
  scope: Namespaced
  names: { kind: ${kind}, plural: ${kind.toLowerCase()}s }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]`;

const TEMPLATE = `
apiVersion: v1
kind: Secret
metadata: { name: {{ .Release.Name }} }
data: { password: {{ randAlphaNum 20 | b64enc }} }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings }
data: { tag: "{{ .Values.tag }}", url: "sql://app:{{ randAlphaNum 20 }}@db" }
{{- if .Capabilities.APIVersions.Has "example.org/v1/Route" }}
---
{ apiVersion: example.org/v1, kind: Route, metadata: { name: web } }
{{- end }}
{{- if .Values.claim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data, annotations: { helm.sh/resource-policy: keep } }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
{{- end }}
---
{ apiVersion: v1, kind: Secret, metadata: { name: key, annotations: { helm.sh/hook: pre-install } } }
${job("a-second", "pre-install,pre-upgrade", "helm.sh/hook-delete-policy: hook-succeeded")}
${job("b-first", "pre-install", 'helm.sh/hook-weight: "-1"')}
${job("after", "post-install,post-upgrade")}
${job("undo", "pre-rollback")}
${job("leaving", "pre-delete")}
${job("left", "post-delete")}
${job("check", "test")}`;

const project = createProject({ index: PROGRAM_WITHOUT_NODES });
let server: ApiServer;
let drawn: string[];
const nestor = (...args: string[]) => project.nestor([...args, "-s", "lab"]);
const live = (resource: string, name: string, namespace = "app") =>
  server.kubectl.get<any>({ resource, name, namespace });
const draws = async () => [(await live("secret", "app")).data.password, (await live("configmap", "settings")).data.url];
const settled = () => succeeds(nestor("preview", "--detailed-exitcode"));

function declare(values: object, { app = {}, ...rest }: Record<string, any> = {}) {
  const addons = [
    { name: "routes", manifests: "routes/crd.yaml" },
    ...(app ? [{ name: "app", needs: ["routes"], chart: "app", values, ...app }] : []),
  ];
  project.write("topologies/lab.yaml", topologyText({ addons, ...rest }));
}

/** Each Job that ran, with the tag that the ConfigMap had meanwhile. */
async function jobsOf(run: Promise<unknown>, failing?: string) {
  const [workloads, ran] = [new Workloads(server), [] as string[]];
  workloads.onJob = async ({ metadata: { name } }) => {
    ran.push(`${name} ${(await live("configmap", "settings"))?.data.tag ?? "none"}`);
    return name !== failing;
  };
  await workloads.during(run);
  return ran;
}
const up = (...args: string[]) => jobsOf(succeeds(nestor("up", "--yes", ...args)));

beforeAll(async () => {
  server = await startApiServer();
  const files = {
    "routes/crd.yaml": crd("Route"),
    "app/Chart.yaml": "{ apiVersion: v2, name: app, version: 1.0.0 }",
    "app/crds/all.yaml": `${crd("Route")}\n---${crd("Filter")}`,
    "app/templates/all.yaml": TEMPLATE,
  };
  for (const [file, text] of Object.entries(files)) project.write(`topologies/${file}`, text);
  declare({ tag: "one", claim: true });
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("a saved plan lists the hooks of an install, which run in order, and no draw is in the clear", async () => {
  const { stdout } = await succeeds(nestor("preview", "--out", "plan.json"));
  expect(stdout).toContain("job app/b-first (pre-install hook, 1 of 3)");
  expect(await up("--plan", "plan.json")).toEqual(["b-first none", "a-second none", "after one"]);
  const left = await server.kubectl.list<any>(["job.batch", "secret", "route.example.org"], { namespace: "app" });
  expect(left.map(({ metadata }) => metadata.name)).toEqual(["after", "b-first", "app", "key", "web"]);
  expect(left[0].spec.ttlSecondsAfterFinished).toBe(0);
  drawn = await draws();
  const patterns = [drawn[0], atob(drawn[0]), drawn[1]].flatMap((text) => ["-e", text]);
  const found = await execa("grep", ["-rlF", ...patterns, path.join(project.root, ".nestor")], { reject: false });
  expect([found.exitCode, found.stdout]).toEqual([1, ""]);
  await settled();
});

test("a repair runs no hook, and brings the draws back from state", async () => {
  await server.kubectl.run(["delete", "secret", "-A", "-l", "nestor/phase=app", "--field-selector=metadata.name!=key"]);
  await server.kubectl.run(["delete", "configmap", "settings", "-n", "app"]);
  expect(await up()).toEqual([]);
  expect(await draws()).toEqual(drawn);
});

test("a hook that fails stops the upgrade, which bare pulumi then finishes, leaving what the chart says to keep", async () => {
  declare({ tag: "two" });
  project.write("topologies/app/crds/all.yaml", crd("Route"));
  const failed = exits(1, nestor("up", "--yes"));
  expect(await jobsOf(failed, "a-second")).toEqual(["a-second one"]);
  expect((await failed).all).toContain("The pre-upgrade hook job app/a-second has failed: it was told to fail");
  expect(await jobsOf(succeeds(project.pulumi(["up", "--yes", "--skip-preview", "--stack", "lab"])))).toEqual([
    "a-second one",
    "after two",
  ]);
  expect(await draws()).toEqual(drawn);
  expect(await live("persistentvolumeclaim", "data")).toBeDefined();
  expect(await live("customresourcedefinition", "filters.example.org")).toBeDefined();
});

test("a revert runs the hooks of a rollback, and no other", async () => {
  declare({ tag: "three" });
  await jobsOf(exits(1, nestor("up", "--yes")), "after");
  expect(await jobsOf(succeeds(nestor("revert", "app", "--yes")))).toEqual(["undo three"]);
  declare({ tag: "two" });
  await settled();
});

test("its draws outlive a retirement and a new name", async () => {
  declare({}, { app: false, retire: ["app"] });
  expect(await up()).toEqual([]);
  expect(await live("configmap", "settings")).toBeUndefined();
  declare({ tag: "two" });
  expect(await up()).toEqual(["b-first none", "a-second none", "after two"]);
  expect(await draws()).toEqual(drawn);
  declare({ tag: "four" }, { app: { name: "site", formerly: "app" }, disposable: true });
  expect(await up()).toEqual(["a-second two", "after four"]);
  expect(await draws()).toEqual(drawn);
});

test("a rollback runs the hooks of a deletion, and leaves the other's CRD", async () => {
  expect(await jobsOf(succeeds(nestor("rollback", "site", "--yes")))).toEqual(["leaving four", "left none"]);
  const left = await server.kubectl.run(["get", "namespaces,crds,secrets", "-A", "-o", "name"]);
  expect(left).toContain("routes.example.org");
  expect(left).not.toMatch(/\bapp\b/);
});

test("the same CRD in the manifests of two add-ons is refused", async () => {
  declare({}, { app: { manifests: "routes/crd.yaml" } });
  expect((await exits(1, nestor("stack", "validate"))).stderr).toContain("routes.example.org, and so does routes");
});
