// Add-ons, with the real engine, Helm and API server. Each case starts from what the one before left.
import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { toolPath } from "../../adapters/system/project";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { addonSource } from "../../model/upstream/sources";
import { GREETING, PASSWORD, SHOP_ADDON, SIZED, TEAM_ADDON, writeAddonFiles } from "../support/addons";
import { startApiServer, type ApiServer } from "../support/api-server";
import { chartArchive, emptySourceCache } from "../support/charts";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";
import { PROGRAM_WITHOUT_NODES } from "../support/workloads";

jest.setTimeout(300_000);

const SHOP = { resource: "deployment.apps", namespace: "shop", name: "shop" };

let server: ApiServer;
let project: Project;
const nestor = (...args: string[]) => project.nestor([...args, "-s", "lab"]);
const json = async (...args: string[]) => JSON.parse((await nestor(...args, "--json")).stdout);
const declare = (...addons: object[]) =>
  project.write("topologies/lab.yaml", topologyText({ disposable: true, addons }));
const live = (resource: string, name: string, namespace?: string) =>
  server.kubectl.get<any>({ resource, name, namespace });
const actions = async () =>
  Object.fromEntries((await json("preview")).phases.map(({ name, action }) => [name, action]));

/** No controller rolls a Deployment out here. */
async function up() {
  const run = nestor("up", "--yes");
  for (; run.exitCode === null; await sleep(1000)) if (await server.kubectl.get(SHOP)) await server.markRolledOut(SHOP);
  return succeeds(run);
}

beforeAll(async () => {
  server = await startApiServer();
  project = createProject({ index: PROGRAM_WITHOUT_NODES });
  writeAddonFiles(project);
  declare(SHOP_ADDON, TEAM_ADDON);
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
});

afterAll(async () => {
  await server?.stop();
  project?.remove();
});

test("each is a phase with its edges, and its image is in the bundle", async () => {
  expect((await json("stack", "validate")).needs).toMatchObject({ team: ["bootstrap"], shop: ["team"] });
  expect((await json("artifact", "bundle", path.join(project.home, "bundle"))).images).toEqual([
    "docker.io/library/busybox:1.37",
  ]);
});

test("they mount with their text unchanged, and no secret in the clear", async () => {
  const { all } = await up();
  expect((await live("configmap", "notes", "team")).data).toEqual({ text: GREETING, empty: "" });
  expect((await live("rota.team.example.org", "week", "team")).spec).toEqual({ first: "ada" });
  const { data } = await live("secret", "shop", "shop");
  expect(atob(data.password)).toBe(PASSWORD);
  const { env } = (await live("deployment", "shop", "shop")).spec.template.spec.containers[0];
  expect(env.map(({ value }) => value)).toEqual([GREETING, `sql://shop:${PASSWORD}@db`]);
  const places = [".nestor/state", ".nestor/stacks/lab/logs"].map((folder) => path.join(project.root, folder));
  const holders = async (text: string) => (await execa("grep", ["-rlF", text, ...places], { reject: false })).stdout;
  expect(await holders("team-was-here")).toContain("lab.json");
  for (const secret of [PASSWORD, data.password, data.drawn, btoa(`sql://shop:${PASSWORD}@db`)])
    expect([await holders(secret), all!.includes(secret)]).toEqual(["", false]);
  expect(await actions()).toMatchObject({ team: "none", shop: "none" });
});

test("audit and discover see them", async () => {
  const { checks } = await json("audit", "state");
  expect(checks).toContainEqual(expect.objectContaining({ id: expect.stringMatching(/shop.*rollout/), status: "ok" }));
  expect((await json("discover")).notes).toContainEqual(expect.stringMatching(/Add-ons.*: shop, team/));
});

test("a changed secret is an update, and a deleted object a repair", async () => {
  project.write("topologies/addons/password", "another");
  await server.kubectl.run(["delete", "configmap", "notes", "-n", "team"]);
  expect(await actions()).toMatchObject({ team: "repair", shop: "update" });
  await up();
  expect(atob((await live("secret", "shop", "shop")).data.password)).toBe("another");
  expect(await live("configmap", "notes", "team")).toBeDefined();
});

test("a secret that is in state as it was misread stays, and the next one arrives byte for byte", async () => {
  const file = path.join(project.root, "topologies/addons/password");
  const mounted = async () => Buffer.from((await live("secret", "shop", "shop")).data.password, "base64");
  fs.writeFileSync(file, "ÈÉÊË");
  await up();
  fs.writeFileSync(file, "ÈÉÊË", "latin1");
  const { stdout, stderr } = await succeeds(nestor("preview", "--json"));
  expect(stderr).toContain("keeps that value");
  expect(JSON.parse(stdout).phases).toContainEqual(expect.objectContaining({ name: "shop", action: "none" }));
  fs.writeFileSync(file, "ÈÉÊ", "latin1");
  await up();
  expect(await mounted()).toEqual(Buffer.from("c8c9ca", "hex"));
}, 600_000);

test.each(SIZED)("preview refuses %s at the size at which the API does", async (_, limit, objectOf) => {
  const create = (size: number) =>
    server.kubectl.run(["create", "--dry-run=server", "-f", "-"], { input: JSON.stringify(objectOf(size)) });
  await create(limit);
  await expect(create(limit + 1)).rejects.toThrow(/too long/i);
  project.write("topologies/big/a.json", JSON.stringify(objectOf(limit + 1)));
  declare(SHOP_ADDON, TEAM_ADDON, { name: "big", manifests: "big" });
  const { stderr } = await exits(1, nestor("preview")).finally(() => declare(SHOP_ADDON, TEAM_ADDON));
  expect(stderr).toContain(`the API takes ${limit} at most`);
});

test("preview refuses a field that the CRD lacks, unless the same run brings it", async () => {
  const file = "topologies/addons/team.yaml";
  project.write(file, project.read(file).replace("first: ada", "$&, second: eve"));
  expect((await exits(1, nestor("preview"))).stderr).toContain("second");
  project.write(file, project.read(file).replace("first: { type: string }", "$&, second: { type: string }"));
  expect(await actions()).toMatchObject({ team: "update", shop: "none" });
  await up();
  expect((await live("rota.team.example.org", "week", "team")).spec).toEqual({ first: "ada", second: "eve" });
});

test("a rollback takes off all that they made, and nothing else", async () => {
  expect((await exits(2, nestor("rollback", "team", "--yes"))).stderr).toContain("needed by shop");
  await server.kubectl.run(["create", "configmap", "theirs", "-n", "default"]);
  await succeeds(nestor("rollback", "team", "--cascade", "--yes"));
  const left = await server.kubectl.run(["get", "namespaces,crds,clusterroles,configmaps", "-A", "-o", "name"]);
  expect(left).toContain("configmap/theirs");
  expect(left).not.toMatch(/team|shop/);
});

test("a chart comes from its repository once, and one that is out of reach stops up", async () => {
  const repository = path.join(project.home, "charts");
  await execa(toolPath("helm"), ["package", "topologies/addons/shop", "-d", repository], { cwd: project.root });
  await execa(toolPath("helm"), ["repo", "index", repository]);
  const site = http.createServer(({ url }, answer) => answer.end(fs.readFileSync(path.join(repository, url!))));
  await once(site.listen(0, "127.0.0.1"), "listening");
  const chart = {
    repository: `http://127.0.0.1:${(site.address() as AddressInfo).port}`,
    name: "shop",
    version: "1.0.0",
  };
  const env = { XDG_CACHE_HOME: path.join(project.home, "cache") };
  const validate = (version: string) => {
    declare({ name: "shop", chart: { ...chart, version }, uis: ["shop"] });
    return project.nestor(["stack", "validate", "-s", "lab"], { env });
  };
  try {
    expect((await succeeds(validate("1.0.0"))).stderr).toBe("");
    expect((await exits(1, validate("2.0.0"))).stderr).toContain("Cannot get the chart shop 2.0.0");
  } finally {
    site.close();
  }
  expect((await succeeds(validate("1.0.0"))).stderr).toBe("");
  expect((await succeeds(validate("2.0.0"))).stderr).toContain("out of reach");
  expect((await exits(1, nestor("up", "--yes"))).stderr).toMatch(/Nothing was changed[^]*shop 2\.0\.0/);
});

test("the stack keeps the digest of a repository's chart, and refuses other content from any cache", async () => {
  const chart = { repository: "https://charts.example.org", name: "note", version: "1.0.0" };
  const upWith = async (text: string) => {
    const env = { XDG_CACHE_HOME: emptySourceCache() };
    const folder = path.join(env.XDG_CACHE_HOME, "nestor/sources", path.basename(sourceFolder(addonSource(chart))));
    const note = `{ apiVersion: v1, kind: ConfigMap, metadata: { name: note }, data: { text: ${text} } }`;
    fs.mkdirSync(folder, { recursive: true });
    fs.writeFileSync(path.join(folder, "chart.tgz"), await chartArchive("note", { "templates/a.yaml": note }));
    const run = project.nestor(["up", "--yes", "--only", "note", "-s", "lab"], { env });
    return run.finally(() => fs.rmSync(env.XDG_CACHE_HOME, { recursive: true }));
  };
  declare(TEAM_ADDON, { name: "note", chart });
  expect(await upWith("genuine")).toMatchObject({ exitCode: 0 });
  expect(await upWith("other")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("lab has mounted") });
  expect((await live("configmap", "note", "note")).data).toEqual({ text: "genuine" });
});

test.each<[string, object, string, RegExp]>([
  ["a missing file", { manifests: "none.yaml" }, "", /there is no topologies\/none.yaml or none.yaml/],
  ["broken YAML", {}, "a: [", /bad.yaml:1: the indentation is off, or a bracket is not closed/],
  ["a file of values", {}, "replicas: 2", /bad.yaml: its object 1 lacks apiVersion, kind, metadata.name/],
  ["an empty file", {}, "# nothing", /has no object/],
  [
    "the same object twice",
    { manifests: ["bad/bad.yaml", "./bad/bad.yaml"] },
    "{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}}",
    /declares the configmap bad\/notes twice/,
  ],
  ["another's namespace", {}, "{apiVersion: v1, kind: Namespace, metadata: {name: default}}", /which is another's/],
  [
    "a need that is not said",
    { namespace: "team" },
    "{apiVersion: v1, kind: Secret, metadata: {name: a}}",
    /Add team to its needs/,
  ],
  ["an unknown Service", { chart: "addons/shop", uis: ["bads"] }, "", /no Service bads in bad. Did you mean bad\?/],
  ["an unknown port", { chart: "addons/shop", uis: [{ service: "bad", port: 81 }] }, "", /no port 81. .* one of: 80/],
  ["values that the chart can't take", { chart: "addons/shop", values: { auth: 1 } }, "", /does not render/],
])("validate refuses %s", async (_, addon, manifest, cause) => {
  project.write("topologies/bad/bad.yaml", manifest);
  declare(TEAM_ADDON, { name: "bad", manifests: "bad", ...addon });
  const { stderr } = await exits(1, nestor("stack", "validate"));
  expect(stderr).toMatch(cause);
  expect(stderr).not.toContain("did not expect");
});
