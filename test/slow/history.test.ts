// Two clones of a shared stack, with the real engine and a real API server. The tests run in order.
import path from "node:path";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: ["machines", "bootstrap"].map((name) => ({
    name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) })) });`;

let server: ApiServer;
let ada: Project;
let bob: Project;
let url: string;

const envOf = (clone: Project) => ({ GITLAB_USER_LOGIN: clone === ada ? "ada" : "bob", PULUMI_CONFIG_PASSPHRASE: "" });
const nestor = (clone: Project, ...args: string[]) => clone.nestor(["-s", "lab", ...args], { env: envOf(clone) });
const pulumi = (clone: Project, ...args: string[]) =>
  clone.pulumi([...args, "--stack", "lab", "--yes", "--skip-preview"], {
    env: { ...envOf(clone), PULUMI_BACKEND_URL: url },
  });
const declare = (clone: Project, ...objects: object[]) =>
  clone.write("topologies/addons/team.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));
const notes = (name: string, text: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name },
  data: { text },
});

async function history(clone: Project) {
  const { runs } = JSON.parse((await succeeds(nestor(clone, "history", "--json"))).stdout);
  return runs.map(({ operator, command, args, outcome, phases }) => {
    const changes = phases.flatMap((phase) => phase.changes ?? []).filter(({ kind }) => kind === "ConfigMap");
    const told = changes.map(({ action, name, fields = [] }) => [action, name, ...fields].join(" ")).sort();
    return [operator.split("@")[0], command, ...args, outcome, ...told].join(" ");
  });
}

beforeAll(async () => {
  server = await startApiServer();
  const addons = [{ name: "team", manifests: ["addons/team.yaml"], timeout: "5s" }];
  const topologies = { lab: topologyText({ disposable: true, addons }) };
  [ada, bob] = [1, 2].map(() => createProject({ topologies, index: PROGRAM })) as [Project, Project];
  url = `file://${path.join(ada.home, "shared")}`;
  await server.bind(ada.stack("lab"));
});

afterAll(async () => {
  await server?.stop();
  for (const clone of [ada, bob]) clone?.remove();
});

test("it moves with the stack, and each clone sees the other's runs", async () => {
  declare(ada, notes("a", "one"), notes("b", "one"));
  await succeeds(nestor(ada, "up", "--yes"));
  await succeeds(nestor(ada, "stack", "move", url, "--yes"));
  bob.write("topologies/lab.yaml", ada.read("topologies/lab.yaml"));
  declare(bob, notes("a", "hunter2"), notes("b", "one"));
  await succeeds(nestor(bob, "up", "--yes", "--only", "team"));
  expect((await succeeds(nestor(ada, "history"))).stdout).toMatch(
    /up --only team +ok .* bob@\S+ +update configmap team\/a/,
  );
  await succeeds(nestor(bob, "kubectl", "create", "secret", "generic", "s", "--from-literal", "key=hunter2"));
  await succeeds(nestor(bob, "hold", "team", "--for", "1h", "--reason", "a hotfix"));
  const { problems } = JSON.parse((await nestor(ada, "status", "--json")).stdout);
  expect(problems).toContainEqual(
    expect.objectContaining({ status: "warn", detail: expect.stringMatching(/^team is held .*: a hotfix/) }),
  );
  await succeeds(nestor(ada, "hold", "team", "--release"));
  expect(await history(bob)).toEqual([
    "ada up ok create a create b",
    "ada stack move ok",
    "bob up --only team ok update a data.text",
    "bob kubectl create secret generic s ok",
    "bob hold team --for 1h --reason ok",
    "ada hold team --release ok",
  ]);
  expect(ada.read("../home/shared/.pulumi/stacks/nestor/lab.history.json")).not.toContain("hunter2");
});

test("bare pulumi is on record, with what it changed and how it ended", async () => {
  declare(bob, notes("a", "two"), notes("c", "one"));
  await succeeds(pulumi(bob, "up"));
  const spec = { containers: [{ name: "main", image: "example" }] };
  declare(bob, notes("a", "two"), notes("c", "one"), {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "never" },
    spec,
  });
  expect((await pulumi(bob, "up")).all).toContain("pod team/never is not Ready");
  await succeeds(pulumi(bob, "destroy", "-t", "**::nestor:phase:team::*", "-t", "**::nestor:phase:team$**"));
  await exits(1, nestor(bob, "kubectl", "delete", "namespace", "team"));
  expect((await history(ada)).slice(-4)).toEqual([
    "bob pulumi up ok create c delete b update a",
    "bob pulumi up failed",
    "bob pulumi destroy ok",
    "bob kubectl delete namespace team failed",
  ]);
});
