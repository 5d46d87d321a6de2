// `secrets rotate`, with the real engine and API server. Each case starts from what the one before left.
import fs from "node:fs";
import path from "node:path";
import { readKey } from "../../adapters/kube/keys";
import { startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";
import { Workloads } from "../support/workloads";

jest.setTimeout(400_000);

const PROGRAM = `import fs from "node:fs";
import { z } from "zod";
import { mountStack } from "./components/base/mount";
import { deploymentOf, rolledOut } from "./components/bricks/workload";
import { secretOf } from "./components/bricks/manifests";
import { defineTask } from "./components/runner/task";
import { generatedSecret } from "./model/phase/placeholders";

const password = generatedSecret("db");
const tell = defineTask("tell-server", z.object({ password: z.string() }), async ({ stack, input }) =>
  fs.writeFileSync(stack.root + "/told", input.password));
function plan(name) {
  const place = { namespace: "default", name };
  const env = { PASSWORD: { secret: name, key: "password" }, NOTE: fs.readFileSync(__dirname + "/" + name, "utf8") };
  const resources = { cpu: "1", memory: "1Gi", memoryLimit: "1Gi" };
  const objects = [secretOf(place, { password, key: generatedSecret("key") }), deploymentOf({ ...place, image: "a", uid: 1, env, resources })];
  return {
    perimeter: { labelled: [{ resource: "secret" }, { resource: "deployment.apps" }] },
    steps: [{ kind: "objects", objects }],
    gate: { checks: [rolledOut(place)], timeoutSeconds: 200 },
  };
}
const empty = (name) => ({ name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) });
export = mountStack({ phases: [empty("machines"), empty("bootstrap"),
  { name: "server", tasks: [tell], plan: () => plan("server"),
    passwords: () => ({ db: { opens: "the database", apply: tell.call({ password }) } }) },
  { name: "client", needs: ["server"], plan: () => plan("client") }] });`;

const project = createProject({ index: PROGRAM, topologies: { lab: topologyText() } });
const nestor = (line: string, options = {}) => project.nestor([...line.split(" "), "-s", "lab"], options);
const rolling = <T>(run: Promise<T>) => new Workloads(server).during(run);
const valueIn = (name: string, key = "password") =>
  readKey(server.kubectl, { resource: "secret", namespace: "default", name }, key);
const everywhere = async () => [await valueIn("server"), await valueIn("client"), project.read("told")];
const generationOf = async (name: string) =>
  (await server.kubectl.get({ resource: "deployment.apps", namespace: "default", name }))!.metadata.generation;
const [RECORDS, OLDER] = [path.join(project.root, ".nestor"), path.join(project.home, "older")];
let server: ApiServer;
let first: string;

beforeAll(async () => {
  server = await startApiServer();
  for (const phase of ["server", "client"]) project.write(phase, "one");
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
  await rolling(succeeds(nestor("up --yes")));
  project.write("client", "two");
  await rolling(succeeds(nestor("up --yes")));
  first = await valueIn("server");
  fs.cpSync(RECORDS, OLDER, { recursive: true });
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("a key that no phase lists, a held client and a missing answer change nothing", async () => {
  expect((await exits(2, nestor("secrets rotate key --yes"))).stderr).toContain("Use one of: db");
  await succeeds(nestor("hold client --for 1h --reason incident"));
  expect((await exits(2, nestor("secrets rotate db --yes"))).stderr).toContain("client is held");
  await succeeds(nestor("hold client --release"));
  expect((await exits(2, nestor("secrets rotate db"))).stderr).toMatch(
    /secret default\/server[^]*restart[^]*add --yes/i,
  );
  expect([await valueIn("server"), (await succeeds(nestor("secrets ls"))).stdout]).toEqual([
    first,
    expect.stringMatching(/db +the database +never/),
  ]);
});

test("it changes that password alone, restarts its readers, and names those of others", async () => {
  const { metadata, spec }: any = await server.kubectl.get({
    resource: "deployment.apps",
    namespace: "default",
    name: "client",
  });
  await server.apply({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "theirs" }, spec });
  const key = await valueIn("server", "key");
  const { all } = await rolling(succeeds(nestor("secrets rotate db --yes")));
  const second = await valueIn("server");
  expect(second).toMatch(/^\w{32}$/);
  expect(second).not.toBe(first);
  expect([await everywhere(), await valueIn("server", "key")]).toEqual([Array(3).fill(second), key]);
  expect(await generationOf("client")).toBe(metadata.generation + 1);
  expect(all).toContain("restart them yourself: deployment default/theirs");
  const kept = ["state/.pulumi/stacks/nestor/lab.json", "stacks/lab/identity.json", "stacks/lab/history.jsonl"];
  expect([all, ...kept.map((file) => project.read(`.nestor/${file}`))].join()).not.toMatch(
    new RegExp(`${first}|${second}`),
  );
  expect((await succeeds(nestor("history"))).stdout).toContain("secrets rotate db");
  await succeeds(nestor("preview --detailed-exitcode"));
});

test("killed between the server and its client, it is finished by bare pulumi", async () => {
  const second = await valueIn("server");
  // Nothing rolls the server out, so the run waits at its gate.
  const run = nestor("secrets rotate db --yes", { detached: true });
  await soon(async () => expect(await valueIn("server")).not.toBe(second), 200);
  process.kill(-run.pid!, "SIGKILL");
  await run;
  const third = await valueIn("server");
  expect(await valueIn("client")).toBe(second);
  await soon(() => succeeds(nestor("stack unlock --yes")));
  await rolling(succeeds(project.pulumi(["up", "--yes", "--skip-preview", "-s", "lab"])));
  expect(await everywhere()).toEqual(Array(3).fill(third));
});

test("a clone with the state and the record of before both leaves the password as it is", async () => {
  const [now, generation] = [await everywhere(), await generationOf("client")];
  fs.rmSync(RECORDS, { recursive: true });
  fs.cpSync(OLDER, RECORDS, { recursive: true });
  await rolling(succeeds(nestor("up --yes")));
  expect([await everywhere(), await generationOf("client")]).toEqual([now, generation]);
  expect(project.read(".nestor/stacks/lab/identity.json")).toContain('"rotations"');
});

test("a revert to what was declared before a rotation keeps the new password", async () => {
  project.write("client", "broken");
  const before = await valueIn("client");
  const run = nestor("secrets rotate db --yes", { detached: true });
  await soon(async () => {
    await server.markRolledOut({ resource: "deployment.apps", namespace: "default", name: "server" });
    expect(await server.kubectl.run(["get", "deployment", "client", "-o", "json"])).toContain("broken");
  }, 200);
  process.kill(-run.pid!, "SIGKILL");
  await run;
  await rolling(succeeds(nestor("revert client --yes")));
  expect(await server.kubectl.run(["get", "deployment", "client", "-o", "json"])).not.toContain("broken");
  expect(await valueIn("client")).not.toBe(before);
  expect(await valueIn("client")).toBe(await valueIn("server"));
});
