// Scoped runs, holds, reverts, renames and retirement, with the real engine and API server, on a bench that keeps its
// data as prod does. Two clones share its state. The cases run in order.
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { providerRouteIsStale } from "../../adapters/engine/provider-files";
import { readState } from "../../adapters/engine/state";
import { providerKubeconfig } from "../../adapters/kube/credentials";
import { readIfPresent } from "../../adapters/system/files";
import { SEED } from "../../model/engine/runner-call";
import { nameOfUrn, phaseOfUrn } from "../../model/engine/state";
import { refOf } from "../../model/phase/kube-object";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(900_000);

/** Like `backup-schedule`, the phase `keyed` has no object, and a task that takes a generated secret. */
const PROGRAM = `import { z } from "zod";
  import { mountStack } from "./components/base/mount";
  import { defineTask } from "./components/runner/task";
  import { generatedSecret } from "./model/phase/placeholders";
  const task = defineTask("take-key", z.string(), async () => {});
  const phase = (name, ...steps) => ({
    name, plan: () => ({ perimeter: {}, steps, gate: { checks: [], timeoutSeconds: 1 } }) });
  const keyed = phase("keyed", { kind: "tasks", tasks: [{ name: "key", ...task.call(generatedSecret("key")) }] });
  export = mountStack({ phases: [phase("machines"), phase("bootstrap"), { ...keyed, tasks: [task] }] });`;
const PASSWORD = "planted-in-a-secret";

const object = (kind: string, name: string, rest = {}, apiVersion = "v1") => ({
  apiVersion,
  kind,
  metadata: { name },
  ...rest,
});
const settings = (name: string, value: string) => object("ConfigMap", name, { data: { value } });
const claim = (name: string) =>
  object("PersistentVolumeClaim", name, {
    spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } },
  });
function deployment(name: string, image: string, container = "main") {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: { containers: [{ name: container, image }] } };
  return object("Deployment", name, { spec: { replicas: 1, selector: { matchLabels: labels }, template } }, "apps/v1");
}
function crd(kind: string) {
  const plural = `${kind.toLowerCase()}s`;
  const group = `${plural}.example.org`;
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const spec = { group, names: { kind, plural }, scope: "Namespaced", versions };
  return object("CustomResourceDefinition", `${plural}.${group}`, { spec }, "apiextensions.k8s.io/v1");
}
/** Each time that it runs, it is made anew. */
const hook = (event: string) => ({
  ...settings(event, "1"),
  metadata: { name: event, annotations: { "helm.sh/hook": event } },
});
const yaml = (objects: object[]) => objects.map((one) => JSON.stringify(one)).join("\n---\n");

const [project, clone] = [createProject({ index: PROGRAM }), createProject({ index: PROGRAM })];
const write = (file: string, text: string) => [project, clone].forEach((one) => one.write(`topologies/${file}`, text));
const manifests = (name: string, ...objects: object[]) => write(`addons/${name}.yaml`, yaml(objects));
const web = (image: string, ...more: object[]) =>
  manifests(
    "web",
    deployment("web", image),
    settings("web", "1"),
    object("Secret", "web", { stringData: { PASSWORD } }),
    ...more,
  );

const WEB = { name: "web", manifests: "addons/web.yaml", timeout: "20s" };
const NOTES = { name: "notes", chart: "addons/notes" };
const WIKI = { ...NOTES, name: "wiki", formerly: "notes" };
const SET = { name: "set", manifests: "addons/set.yaml" };
const SIDES = ["left", "right"].map((name) => ({ name, namespace: "default", manifests: `addons/${name}.yaml` }));
const backend = { url: `file://${path.join(project.home, "backend")}` };
const declare = (addons: object[], more = {}) =>
  write("lab.yaml", topologyText({ backend, addons: [...SIDES, ...addons], ...more }));

let server: ApiServer;
let isOver = false;
const env = { PULUMI_CONFIG_PASSPHRASE: "" };
const nestor = (line: string, from = project) => from.nestor([...line.split(" "), "-s", "lab"], { env });
const pulumi = (line: string) =>
  project.pulumi([...line.split(" "), "--stack", "lab"], { env: { PULUMI_BACKEND_URL: backend.url } });
const live = (resource: string, namespace: string, name: string) =>
  server.kubectl.get<any>({ resource, namespace, name });
const image = async () => (await live("deployment", "web", "web")).spec.template.spec.containers[0].image;
const plan = async (flags = "") => {
  const { phases } = JSON.parse((await succeeds(nestor(`preview --json ${flags}`.trim()))).stdout);
  return Object.fromEntries(phases.map((phase: any) => [phase.name, phase]));
};
const pending = (phases: object) =>
  Object.values(phases).flatMap(({ name, action }) => (action === "none" ? [] : `${action} ${name}`));
const entries = ({ diff }: any) => diff.map(({ action, kind, name }: any) => `${action} ${kind} ${name}`).sort();
async function contents(namespace: string) {
  const all = await server.kubectl.list<any>(
    "configmap,deployment,secret,persistentvolumeclaim,page.pages.example.org",
    {
      namespace,
    },
  );
  return all.map(({ kind, metadata: { name, uid, generation }, data }) => ({ kind, name, uid, generation, data }));
}

/** Stands in for the Deployment controller. An image tagged `crash` never gets ready. */
async function rollOut() {
  for (; !isOver; await sleep(1000)) {
    for (const one of await server.kubectl.list<any>("deployment,statefulset").catch(() => [])) {
      const isDue = one.status?.observedGeneration !== one.metadata.generation;
      if (isDue && !JSON.stringify(one.spec).includes(":crash")) await server.markRolledOut(refOf(one)).catch(() => {});
    }
  }
}

/** Kills a whole `up` once the engine's log shows `sign`. */
async function killUpAt(sign: RegExp) {
  const log = path.join(project.root, ".nestor/stacks/lab/logs/engine.log");
  fs.rmSync(log, { force: true });
  const up = project.nestor(["up", "--yes", "-s", "lab"], { detached: true });
  for (; !sign.test(readIfPresent(log) ?? ""); await sleep(10))
    if (up.exitCode !== null) throw new Error(`up ended before ${sign}:\n${(await up).all}`);
  process.kill(-up.pid!, "SIGKILL");
  await up;
}

beforeAll(async () => {
  fs.mkdirSync(path.join(project.home, "backend"));
  server = await startApiServer();
  void rollOut();
  write("addons/notes/Chart.yaml", "apiVersion: v2\nname: notes\nversion: 1.0.0\n");
  const named = "{{ .Release.Name }}";
  const secret = object("Secret", named, { stringData: { drawn: "{{ randAlphaNum 20 }}" } });
  const page = object("Page", named, {}, "pages.example.org/v1");
  write(
    "addons/notes/templates/all.yaml",
    yaml([
      deployment(named, "notes:1", "{{ .Values.container | default `main` }}"),
      claim(named),
      secret,
      crd("Page"),
      page,
    ]),
  );
  write("addons/notes/templates/hooks.yaml", yaml(["pre-install", "post-rollback"].map(hook)));
  web("web:1");
  manifests("left", settings("left", "1"), settings("traveller", "1"), crd("Trip"));
  manifests("right", settings("right", "1"));
  declare([WEB, NOTES]);
  await server.bind(project.stack("lab"));
});

afterAll(async () => {
  isOver = true;
  await server?.stop();
  for (const one of [project, clone]) one.remove();
});

test("a first mount can be made in parts, each after what it needs", async () => {
  expect((await exits(2, nestor("up --yes --only wbe"))).stderr).toContain('has no phase "wbe"');
  expect((await exits(2, nestor("up --yes --only web"))).stderr).toContain("web needs bootstrap, which is not mounted");
  await succeeds(nestor("up --yes --only machines"));
  await succeeds(nestor("up --yes --only bootstrap --only web"));
  expect([await image(), await live("configmap", "default", "left")]).toEqual(["web:1", undefined]);
  await succeeds(nestor("up --yes"));
});

test("--only bootstrap takes a new way to the API, though a phase that it leaves out depends on the seed", async () => {
  await succeeds(nestor("up --yes"));
  const others = () =>
    readState(project.stack("lab"))
      .resources!.filter(({ urn }) => phaseOfUrn(urn) === "keyed")
      .map(({ urn, id, dependencies }) => ({ urn, id, dependencies }));
  const before = others();
  expect(before.flatMap(({ dependencies = [] }) => dependencies.map(nameOfUrn))).toContain(SEED);
  const kubeconfig = ".nestor/stacks/lab/kubeconfig";
  const original = project.read(kubeconfig);
  // The second pass leaves the address that the other clone has.
  for (const text of [original.replace("127.0.0.1", "localhost"), original]) {
    project.write(kubeconfig, text);
    const isStale = async () =>
      providerRouteIsStale(project.stack("lab"), await providerKubeconfig(project.stack("lab")));
    expect(await isStale()).toBe(true);
    await succeeds(nestor("up --yes --only bootstrap"));
    expect([await isStale(), others()]).toEqual([false, before]);
  }
  expect(pending(await plan())).toEqual([]);
});

test("a whole run takes a new way to the API, though it also deletes an object", async () => {
  const kubeconfig = ".nestor/stacks/lab/kubeconfig";
  const original = project.read(kubeconfig);
  const renamed = parse(original.replace("127.0.0.1", "localhost"));
  renamed.clusters[0].cluster["tls-server-name"] = "kubernetes";
  for (const [text, name, former] of [
    [JSON.stringify(renamed), "renamed", "right"],
    [original, "right", "renamed"],
  ] as const) {
    project.write(kubeconfig, text);
    manifests("right", settings(name, "1"));
    await succeeds(nestor("up --yes"));
    expect(await live("configmap", "default", name)).toBeDefined();
    expect(await live("configmap", "default", former)).toBeUndefined();
  }
  expect(pending(await plan())).toEqual([]);
});

test("--only applies one phase, and a saved plan keeps that scope", async () => {
  web("web:2");
  manifests("right", settings("renamed", "2"));
  const phases = await plan("--only web --out plan.json");
  expect([pending(phases), phases.right.standing.state]).toEqual([["update web"], "skipped"]);
  await succeeds(nestor("up --yes --plan plan.json"));
  expect([await image(), (await live("configmap", "default", "right")).data]).toEqual(["web:2", { value: "1" }]);
  manifests("right", settings("right", "1"));
  expect(pending(await plan())).toEqual([]);
});

test("a hold from one clone keeps edits across another's up and bare pulumi, until it is released", async () => {
  await succeeds(nestor("hold web --for 2d --reason incident", clone));
  await server.kubectl.run(["-n", "web", "set", "image", "deployment/web", "main=web:hotfix"]);
  await server.kubectl.run(["-n", "web", "delete", "configmap", "web"]);
  web("web:3");
  const phases = await plan();
  expect([pending(phases), phases.web.standing.reason]).toEqual([
    [],
    expect.stringMatching(/^held until .*: incident$/),
  ]);
  expect((await succeeds(pulumi("up --yes --refresh"))).all).toContain("web is held until");
  expect((await succeeds(nestor("up --yes"))).stderr).toContain("web: held until");
  expect([await image(), await live("configmap", "web", "web")]).toEqual(["web:hotfix", undefined]);
  expect((await exits(2, nestor("up --yes --only web"))).stderr).toContain("--release");
  expect((await nestor("audit state")).stdout).toMatch(/hold\/web +held until/);

  await succeeds(nestor("hold web --release", clone));
  await succeeds(nestor("up --yes"));
  expect([await image(), (await live("configmap", "web", "web")).data]).toEqual(["web:3", { value: "1" }]);
});

test("a failed up names revert, which another clone applies, keeping the claim that came with the change", async () => {
  web("web:crash", claim("uploads"), settings("extra", "1"));
  expect((await exits(1, nestor("up --yes"))).stderr).toContain("`nestor revert web -s lab`");
  const { stdout, all } = await succeeds(nestor("revert web --yes", clone));
  expect(stdout).toContain("The file still differs");
  expect(all).toMatch(/web:crash.*web:3/);
  expect([await image(), await live("configmap", "web", "extra")]).toEqual(["web:3", undefined]);
  expect(await live("persistentvolumeclaim", "web", "uploads")).toBeDefined();
  expect((await live("secret", "web", "web")).data).toEqual({ PASSWORD: btoa(PASSWORD) });
  for (const secret of [PASSWORD, btoa(PASSWORD)])
    expect(all + JSON.stringify(readState(project.stack("lab")))).not.toContain(secret);
  expect((await succeeds(nestor("revert web --yes"))).stdout).toContain("Nothing to revert");
});

test("a change that passed its gate and then fails goes back too, unless it may have migrated a database", async () => {
  const fail = (name: string) =>
    server.writeStatus({ resource: "deployment", namespace: "web", name }, { readyReplicas: 0, availableReplicas: 0 });
  web("web:4", claim("uploads"), deployment("db", "postgres:16"));
  await succeeds(nestor("up --yes"));
  await fail("web");
  await succeeds(nestor("revert web --yes"));
  expect(await image()).toBe("web:3");

  for (const version of [16, 17]) {
    web("web:3", claim("uploads"), deployment("db", `postgres:${version}`));
    await succeeds(nestor("up --yes"));
  }
  await fail("db");
  expect((await exits(2, nestor("revert web --yes"))).stderr).toContain("from postgres:16 to postgres:17");
  expect((await exits(2, nestor("revert bootstrap --yes"))).stderr).toContain("Kubernetes");
  await server.markRolledOut({ resource: "deployment", namespace: "web", name: "db" });
});

test("a chart goes back with its password and its rollback hook, and is not installed again", async () => {
  const kept = async () =>
    (await contents("notes")).filter(({ kind, name }) => kind !== "Deployment" && name !== "post-rollback");
  const before = await kept();
  // The API refuses this name, so the upgrade never comes to its last hooks.
  declare([WEB, { ...NOTES, values: { container: "Not_Valid" } }]);
  await exits(1, nestor("up --yes"));
  // The engine would try that object again, hold or not.
  await succeeds(nestor("hold notes --for 1h --reason incident"));
  expect((await pulumi("up --yes --skip-preview")).all).toContain("Add --refresh");
  expect((await succeeds(nestor("up --yes"))).stdout).toContain("nothing to do");
  await succeeds(nestor("hold notes --release"));
  const revert = await nestor("revert notes --yes");
  declare([WEB, NOTES]);
  expect([revert.exitCode, revert.stderr]).toEqual([0, expect.stringContaining("post-rollback hook")]);
  expect([await kept(), (await live("configmap", "notes", "post-rollback")).kind]).toEqual([before, "ConfigMap"]);
  expect(pending(await plan())).toEqual([]);
});

test("an object and a CRD move between add-ons, whichever of the two runs first", async () => {
  const read = async () =>
    [
      await live("configmap", "default", "traveller"),
      await live("customresourcedefinition", "", "trips.trips.example.org"),
    ].map(({ metadata }) => [metadata.uid, metadata.labels["nestor/phase"]]);
  const before = await read();
  const carriedBy = (phase: string) => {
    for (const side of ["left", "right"])
      manifests(side, settings(side, "1"), ...(side === phase ? [settings("traveller", "1"), crd("Trip")] : []));
    return before.map(([uid]) => [uid, phase]);
  };
  manifests("right", settings("right", "1"), settings("traveller", "1"));
  expect((await exits(2, nestor("preview"))).stderr).toContain("left and right both declare");

  const there = carriedBy("right");
  await succeeds(nestor("up --yes --only left"));
  expect(await read()).toEqual(before);
  await succeeds(nestor("up --yes --only right"));
  expect(await read()).toEqual(there);
  const back = carriedBy("left");
  await succeeds(pulumi("up --yes"));
  expect([await read(), pending(await plan())]).toEqual([back, []]);
});

test("a rename deletes and restarts nothing, even when it is killed half way", async () => {
  const before = await contents("notes");
  expect(before).toHaveLength(6);
  declare([WEB, { ...NOTES, name: "wiki", namespace: "notes" }]);
  expect((await exits(2, nestor("preview"))).stderr).toContain("`formerly: notes`");

  declare([WEB, WIKI]);
  const phases = await plan();
  expect([pending(phases), phases.notes]).toEqual([["update wiki"], undefined]);
  expect(phases.wiki.diff.filter(({ action, restarts }: any) => action !== "update" || restarts)).toEqual([]);
  await killUpAt(/finished: update (secret|persistentvolumeclaim)/);
  await succeeds(nestor("up --yes"));
  expect([await contents("notes"), pending(await plan())]).toEqual([before, []]);
  expect(JSON.stringify(readState(project.stack("lab")))).not.toContain("nestor:phase:notes");
});

test("a retired add-on loses its workloads, keeps its data, and finds it again", async () => {
  const data = async () => (await contents("notes")).filter(({ kind }) => kind !== "Deployment");
  const before = await data();
  declare([WEB]);
  expect((await exits(2, nestor("up --yes"))).stderr).toContain("`retire: [wiki]`");

  declare([WEB], { retire: ["wiki"] });
  const phases = await plan();
  expect(pending(phases)).toEqual(["retire wiki"]);
  expect(entries(phases.wiki)).toEqual(
    [
      "delete Deployment notes",
      "keep CustomResourceDefinition pages.pages.example.org",
      ...["Namespace", "Page", "PersistentVolumeClaim", "Secret"].map((kind) => `keep ${kind} notes`),
      "keep Secret nestor.release.notes.notes",
    ].sort(),
  );
  await killUpAt(/finished: update seal/);
  await succeeds(nestor("stack unlock --yes"));
  await succeeds(pulumi("up --yes --refresh"));
  expect(await contents("notes")).toEqual(before);

  declare([WEB]);
  const later = await plan();
  expect([pending(later), entries(later.wiki)]).toEqual([[], ["keep PersistentVolumeClaim notes"]]);
  declare([WEB, WIKI]);
  await succeeds(nestor("up --yes", clone));
  // Its install hooks run again.
  const again = before.map((one) => (one.name === "pre-install" ? { ...one, uid: expect.any(String) } : one));
  expect([await data(), (await live("deployment", "notes", "notes")).kind]).toEqual([again, "Deployment"]);
});

test("a StatefulSet that was told by hand to delete its claims is not retired", async () => {
  const set = deployment("set", "set:1") as any;
  manifests("set", { ...set, kind: "StatefulSet", spec: { ...set.spec, replicas: 0 } });
  declare([WEB, WIKI, SET]);
  await succeeds(nestor("up --yes --only set"));
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Delete" } };
  await server.kubectl.patch({ resource: "statefulset", namespace: "set", name: "set" }, { spec });
  declare([WEB, WIKI], { retire: ["set"] });
  expect((await exits(2, nestor("up --yes"))).stderr).toContain("would delete the claims of the StatefulSet set");
});

test("on a disposable bench, a hold stops a rollback, and a retired add-on can be rolled back", async () => {
  declare([WEB, WIKI, SET], { disposable: true, retire: ["wiki"] });
  await succeeds(nestor("up --yes"));
  await succeeds(nestor("hold web --for 1h --reason incident"));
  expect((await exits(2, nestor("rollback web --yes"))).stderr).toContain("web is held");
  expect((await pulumi("destroy --yes -t **::nestor:phase:web::* -t **::nestor:phase:web$**")).all).toContain(
    "web is held",
  );
  expect(await image()).toBe("web:3");
  await succeeds(nestor("rollback wiki --yes"));
  expect(await live("namespace", "", "notes")).toBeUndefined();
});
