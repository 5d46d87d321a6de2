// What a run makes of checks that get no answer, and of very many checks, with the real engine and API server.
import { once } from "node:events";
import http from "node:http";
import { recordedPhases } from "../../model/engine/state";
import { readState } from "../../adapters/engine/state";
import { startApiServer, type ApiServer } from "../support/api-server";
import { pendingActions } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(1_200_000);

const PORT = 31_418;
// The API server is the whole cluster here. The gate of `web` asks a UI that the test serves.
const PROGRAM = `import { mountStack } from "./components/base/mount";
  const plan = (steps = [], checks = []) => () => ({ perimeter: {}, steps, gate: { checks, timeoutSeconds: 30 } });
  const service = { apiVersion: "v1", kind: "Service", metadata: { namespace: "default", name: "web" },
    spec: { type: "NodePort", ports: [{ port: 80, nodePort: ${PORT} }] } };
  const check = { kind: "http", namespace: "default", via: { service: "web" }, scheme: "http", path: "/" };
  export = mountStack({ phases: [
    { name: "bootstrap", plan: plan() },
    { name: "web", needs: ["bootstrap"], plan: plan([{ kind: "objects", objects: [service] }], [check]) },
  ] });`;

let server: ApiServer;
let project: Project;
let status: number | undefined = 200;
const ui = http.createServer((_, response) => void (status && response.writeHead(status).end()));
const nestor = (...args: string[]) => project.nestor([...args, "-s", "lab"]);
const env = { PULUMI_CONFIG_PASSPHRASE: "correct horse" };
const pulumi = (...args: string[]) => succeeds(project.pulumi([...args, "--stack", "lab"], { env }));
const declare = (...addons: object[]) =>
  project.write("topologies/lab.yaml", topologyText({ machines: { driver: "existing" }, addons }));
const revisions = () => recordedPhases(readState(project.stack("lab")).resources ?? []).map(({ revision }) => revision);

function addon(name: string, objects: number) {
  const configMaps = Array.from({ length: objects }, (_, index) =>
    JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: `notes-${index}` } }),
  );
  project.write(`topologies/addons/${name}.yaml`, configMaps.join("\n---\n"));
  return { name, namespace: name, manifests: [`addons/${name}.yaml`] };
}

beforeAll(async () => {
  await once(ui.listen(PORT, "127.0.0.1"), "listening");
  server = await startApiServer();
  project = createProject({ index: PROGRAM });
  Object.assign(project.env, env);
  declare();
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
  await succeeds(nestor("up", "--yes"));
});

afterEach(() => {
  status = 200;
  server.thaw();
  declare();
});

afterAll(async () => {
  ui.close().closeAllConnections();
  await server?.stop();
  project?.remove();
});

test("a check that times out is unconfirmed and starts no repair, and one that fails does", async () => {
  status = undefined;
  expect((await succeeds(nestor("preview"))).stdout).toMatch(/web .* unconfirmed .*= none[^]*no answer in time/);
  const { all } = await pulumi("up", "--yes", "--skip-preview");
  expect(all).toMatch(/warning: web is unconfirmed: .* no answer in time/);
  expect(revisions()).toEqual([0, 0]);
  status = 502;
  expect(await pendingActions(project, "lab")).toEqual({ web: "repair" });
});

test("an API that times out starts no repair, and up fails with the reason", async () => {
  server.freeze();
  expect(await pendingActions(project, "lab")).toEqual({});
  expect((await pulumi("preview")).stdout).not.toMatch(/command:local:Command.* update/);
  expect((await exits(1, nestor("up", "--yes"))).stderr).toMatch(/Nothing was repaired: .* no answer in time/);
  expect(revisions()).toEqual([0, 0]);
});

test("200 add-ons preview, with nothing unconfirmed", async () => {
  const addons = Array.from({ length: 200 }, (_, index) => addon(`team-${index}`, 1));
  declare(...addons);
  const { stdout } = await succeeds(nestor("preview"));
  expect(stdout).toContain("200 of 202 phases to change.");
  expect(stdout).not.toContain("unconfirmed");
});

test("declaring 5,000 objects does not make a sound phase look broken", async () => {
  declare(addon("large", 5000));
  const { stdout } = await succeeds(nestor("preview"));
  expect(stdout).toContain("1 of 3 phases to change.");
  expect(stdout).not.toContain("unconfirmed");
});

test("an API that refuses connections is down, and every phase is to repair", async () => {
  await server.powerOff();
  expect(await pendingActions(project, "lab")).toEqual({ bootstrap: "repair", web: "repair" });
});
