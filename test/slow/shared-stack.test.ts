// One stack and two clones, with the real engine, a real S3 server and a real API server. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { readRecord } from "../../adapters/stack/identity-record";
import { entriesOf } from "../../adapters/system/files";
import { isAlive } from "../../adapters/system/process";
import { poll } from "../../adapters/system/wait";
import { startApiServer, type ApiServer } from "../support/api-server";
import { statePath } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { startS3, type S3Server } from "../support/s3-server";
import { topologyText } from "../support/topology";
import { toyProgram } from "../support/toy-phases";

jest.setTimeout(400_000);

let server: ApiServer;
let s3: S3Server;
let first: Project;
let second: Project;
let passphrase = "";
let url: string;

const env = () => ({ ...s3.env, PULUMI_CONFIG_PASSPHRASE: passphrase });
const nestor = (clone: Project, ...args: string[]) =>
  clone.nestor(["-s", "toy", ...args], { env: env(), detached: true });
const settled = (clone: Project) => succeeds(nestor(clone, "preview", "--detailed-exitcode"));
const password = async () =>
  (await server.kubectl.get<any>({ resource: "secret", namespace: "base", name: "login" })).data.password;
const inside = (clone: Project, file: string) => path.join(clone.root, file);
const providersOf = (clone: Project) => entriesOf(inside(clone, ".nestor/stacks/toy/providers"));

/** Its provider starts once it holds the lock. */
async function stoppedRun(clone: Project) {
  const up = nestor(clone, "up", "--yes");
  const hasProvider = (found: string[]) => found.length > 0 || up.exitCode !== null;
  const [folder = ""] = await poll({ seconds: 120, pauseMs: 20 }, () => providersOf(clone), hasProvider);
  const [engine = 0, provider = 0] = folder.split(".").map(Number);
  if (!engine) throw new Error(`up started no provider:\n${(await up).all}`);
  process.kill(engine, "SIGSTOP");
  return { up, provider };
}

beforeAll(async () => {
  [server, s3] = await Promise.all([startApiServer(), startS3(["state"])]);
  url = s3.backendUrl("state/team");
  const topologies = { toy: topologyText({ machines: { driver: "sandbox" }, disposable: true }) };
  [first, second] = [1, 2].map(() => createProject({ topologies, index: toyProgram(true) })) as [Project, Project];
  await server.bind(first.stack("toy"));
  await succeeds(nestor(first, "up", "--yes"));
});

afterAll(async () => {
  await Promise.all([server?.stop(), s3?.stop()]);
  for (const clone of [first, second]) clone?.remove();
});

test("state with an empty passphrase stays on this machine", async () => {
  const { stderr } = await exits(2, nestor(first, "stack", "move", url, "--yes"));
  expect(stderr).toContain("nestor stack passphrase -s toy --new-file");
  expect(fs.existsSync(inside(first, statePath("toy")))).toBe(true);
  first.write("first.txt", "the first passphrase\n");
  await succeeds(nestor(first, "stack", "passphrase", "--new-file", "first.txt", "--yes"));
  passphrase = "the first passphrase";
});

test("a variable that is set for another project leaves the stack where it is, and begins no second state", async () => {
  const up = first.nestor(["up", "-s", "toy", "--yes"], { env: { ...env(), PULUMI_BACKEND_URL: url } });
  expect((await succeeds(up)).stdout).toContain("nothing to do");
});

test("one command moves it to S3, and leaves no copy", async () => {
  await succeeds(nestor(first, "stack", "move", url, "--yes"));
  expect(first.stack("toy").topology.backendUrl).toBe(url);
  expect(fs.existsSync(inside(first, statePath("toy")))).toBe(false);
  await settled(first);
  const { stdout } = await s3.request("state/team/.pulumi/stacks/nestor/toy.json");
  expect(stdout).toContain("nestor:phase:top");
  expect(stdout).not.toContain(atob(await password()));
});

test("a second clone, with the topology and the passphrase, previews no change and applies a saved plan", async () => {
  const before = await password();
  second.write("topologies/toy.yaml", first.read("topologies/toy.yaml"));
  await settled(second);
  expect(readRecord(second.stack("toy"))).toEqual(readRecord(first.stack("toy")));
  for (const clone of [first, second]) clone.write("claim-base", "");
  await exits(3, nestor(first, "preview", "--detailed-exitcode", "--out", inside(second, "plan.json")));
  await succeeds(nestor(second, "up", "--plan", "plan.json", "--yes"));
  await settled(first);
  expect(await password()).toBe(before);
});

test("bare pulumi uses it once told where it is", async () => {
  fs.rmSync(inside(second, ".nestor/stacks"), { recursive: true });
  const there = { env: { ...env(), PULUMI_BACKEND_URL: url } };
  await succeeds(second.pulumi(["preview", "--stack", "toy", "--expect-no-changes"], there));
  await succeeds(second.pulumi(["stack", "init", "toy"], { env: env() }));
  const { all } = await second.pulumi(["up", "--yes", "--stack", "toy"], { env: env() });
  expect(all).toContain("export PULUMI_BACKEND_URL");
  await succeeds(second.pulumi(["stack", "rm", "--yes", "--force", "toy"], { env: env() }));
});

test("two at once are locked out, and the next run ends what a killed one left", async () => {
  const { up, provider } = await stoppedRun(first);
  try {
    for (const command of ["up", "stack unlock", "stack move local"]) {
      const { stderr } = await exits(2, nestor(second, ...command.split(" "), "--yes"));
      expect(stderr).toMatch(/holds .*process \d+/);
    }
  } finally {
    process.kill(-up.pid!, "SIGKILL");
    await up;
  }
  expect(entriesOf(first.env.TMPDIR!).filter((name) => name.startsWith("kubeconfig"))).toEqual([]);
  expect((await succeeds(nestor(first, "up", "--yes"))).stderr).toContain("Released the lock");
  expect([isAlive(provider), providersOf(first)]).toEqual([false, []]);
});

test("work outside the engine on another machine locks out nestor and bare pulumi, until it is forced", async () => {
  const there = { env: { ...env(), PULUMI_BACKEND_URL: url } };
  await succeeds(first.pulumi(["stack", "init", "--no-select", "toy.lock.7.1700000000.runner-9"], there));
  expect((await exits(2, nestor(second, "up", "--yes"))).stderr).toContain("runner-9");
  expect((await second.pulumi(["up", "--yes", "--skip-preview", "--stack", "toy"], there)).all).toContain("runner-9");
  expect((await exits(2, nestor(second, "stack", "unlock"))).stderr).toContain("--force");
  await succeeds(nestor(second, "stack", "unlock", "--force"));
});

test("a new passphrase holds for every clone, and changes no password", async () => {
  const before = await password();
  first.write("next.txt", "the second passphrase\n");
  await succeeds(nestor(first, "stack", "passphrase", "--new-file", "next.txt", "--yes"));
  expect((await exits(2, nestor(second, "preview"))).stderr).toContain("does not hold the passphrase");
  passphrase = "the second passphrase";
  await settled(second);
  await succeeds(nestor(second, "up", "--yes"));
  expect(await password()).toBe(before);
});

test("it moves back, and the other clone is told that it has gone", async () => {
  await succeeds(nestor(second, "stack", "move", "local", "--yes"));
  await settled(second);
  expect((await exits(2, nestor(first, "up", "--yes"))).stderr).toContain("no longer has the stack");
});

test("a move does not write over a newer state of the same stack", async () => {
  const [state, older] = [inside(second, ".nestor/state"), inside(second, "older")];
  const newer = inside(second, "newer");
  fs.cpSync(state, older, { recursive: true });
  second.write("claim-top", "");
  await succeeds(nestor(second, "up", "--yes"));
  fs.renameSync(state, newer);
  fs.renameSync(older, state);
  const { stderr } = await exits(2, nestor(second, "stack", "move", `file://${newer}`, "--yes"));
  expect(stderr).toContain("has a newer state of toy");
  expect(second.read("newer/.pulumi/stacks/nestor/toy.json")).toContain("top/data");
});
