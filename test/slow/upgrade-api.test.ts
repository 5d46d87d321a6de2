// A release that pins another version of a mounted database, with the real engine, API server and restic. The cases run in order.
import fs from "node:fs";
import { Repository } from "../../adapters/backup/repository";
import { requireRecord } from "../../adapters/stack/identity-record";
import { ensureTools } from "../../adapters/toolchain";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

const PROGRAM = `import fs from "node:fs";
import { mountStack } from "./components/base/mount";
import { rolledOut } from "./components/bricks/workload";
import { deployed } from "./model/phase/upgrades";
import { object, operator } from "./test/support/original";
const [version, setting] = fs.readFileSync(__dirname + "/release", "utf8").split(" ");
const phase = (name, objects, needs) => ({ name, needs, plan: () => ({
  perimeter: objects.length ? { namespaces: [name] } : {},
  steps: objects.length ? [{ kind: "objects", objects: [object("Namespace", name), ...objects] }] : [],
  gate: { checks: [], timeoutSeconds: 1 } }) });
const settings = (namespace) => object("ConfigMap", namespace + "/settings", { data: { setting } });
const server = { namespace: "db", name: "server" };
const db = (version) => phase("db", [operator("db/server", "example.org/db:" + version), settings("db")], ["bootstrap"]);
const upgrades = () => ({ programs: [deployed("The database", server, "db", "its clients wait")], healthy: [rolledOut(server)],
  planAt: (running) => (version === "10.0" ? db(running).plan() : undefined) });
export = mountStack({ phases: [phase("machines", []), phase("bootstrap", []),
  { ...db(version), upgrades },
  phase("app", [settings("app")], ["db"])] });`;
const SERVER = { resource: "deployment", namespace: "db", name: "server" };

const project = createProject({ index: PROGRAM, topologies: { lab: topologyText({ backups: { to: "backups" } }) } });
let server: ApiServer;
const nestor = (line: string) => project.nestor([...line.split(" "), "-s", "lab"]);
const release = (version: string, setting: string) => project.write("release", `${version} ${setting}`);
const setting = async (namespace: string) =>
  (await server.kubectl.get<any>({ resource: "configmap", namespace, name: "settings" })).data.setting;
const live = async () => [
  (await server.kubectl.get<any>(SERVER)).spec.template.spec.containers[0].image.split(":")[1],
  await setting("db"),
  await setting("app"),
];

async function backUp(hoursAgo: number) {
  const passphrase = fs.readFileSync(`${project.root}/.nestor/stacks/lab/passphrase`, "utf8").trim();
  const repository = new Repository(project.stack("lab"), passphrase);
  await repository.create();
  const time = new Date(Date.now() - hoursAgo * 3_600_000).toLocaleString("sv");
  const tags = `backup=b${hoursAgo},stack=${requireRecord(project.stack("lab")).id}`;
  await repository.run(["backup", "--stdin", "--stdin-filename=manifest.json", "--tag", tags, "--time", time], {
    input: "{}",
  });
}

beforeAll(async () => {
  server = await startApiServer();
  await ensureTools(["restic"], { root: project.root, progress: console.error });
  await server.bind(project.stack("lab"));
  release("9.4", "old");
  await succeeds(nestor("up --yes"));
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("bare pulumi leaves the whole phase as it is and says so, and updates the one that needs it", async () => {
  release("9.10", "new");
  const { all } = await succeeds(project.pulumi(["up", "--yes", "--skip-preview", "--refresh", "--stack", "lab"]));
  expect(all).toContain("db is kept as it is, with The database 9.4 (nestor has 9.10)");
  expect(await live()).toEqual(["9.4", "old", "new"]);
});

test("that is no pending change, and a run that names the phase is refused", async () => {
  const { stdout } = await succeeds(nestor("preview --detailed-exitcode"));
  expect(stdout).toContain("`nestor preview -s lab --upgrade db`");
  expect(stdout).toContain("Nothing to do. Kept at other versions: db.");
  expect((await exits(2, nestor("up --yes --only db"))).stderr).toContain("--upgrade db");
  expect((await exits(2, nestor("up --yes --upgrade db --skip db"))).stderr).toContain("--skip leaves out");
});

test("state says the version of an object that was deleted", async () => {
  const before = await server.kubectl.get<any>(SERVER);
  await server.kubectl.delete(SERVER);
  await succeeds(nestor("up --yes"));
  expect((await server.kubectl.get<any>(SERVER))?.spec).toBeUndefined();
  await server.apply({ ...before, metadata: { ...before.metadata, uid: undefined, resourceVersion: undefined } });
});

test("an upgrade needs a healthy service and a fresh backup", async () => {
  await backUp(30);
  const { stderr } = await exits(2, nestor("up --yes --upgrade db"));
  expect(stderr).toMatch(/must be healthy first: .*server/);
  expect(stderr).toMatch(/needs a fresh backup, .*past 24 h\. Run `nestor backup create -s lab`/);
  expect(await live()).toEqual(["9.4", "old", "new"]);
});

test("a saved plan shows it and applies it", async () => {
  await backUp(1);
  await server.markRolledOut(SERVER);
  const { stdout } = await succeeds(nestor("preview --upgrade db --out plan.json"));
  expect(stdout).toContain("db: upgrade The database 9.4 → 9.10: its clients wait");
  await succeeds(nestor("up --yes --plan plan.json"));
  expect(await live()).toEqual(["9.10", "new", "new"]);
});

test("an earlier release does not downgrade it, even when asked", async () => {
  release("9.4", "old");
  await server.markRolledOut(SERVER);
  expect((await exits(2, nestor("up --yes --upgrade db"))).stderr).toContain("downgraded from 9.10 to 9.4");
  await succeeds(nestor("up --yes"));
  expect(await live()).toEqual(["9.10", "new", "old"]);
});

test("a phase that still has a plan for the version that runs gets all but the upgrade", async () => {
  release("10.0", "newest");
  expect((await succeeds(nestor("up --yes"))).stderr).toContain("it stays at The database 9.10 (nestor has 10.0)");
  expect(await live()).toEqual(["9.10", "newest", "newest"]);
});
