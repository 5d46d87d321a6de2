// Passphrases, locks and half-mounted phases, with the real engine. No cluster is needed.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { isAlive } from "../../adapters/system/process";
import { poll } from "../../adapters/system/wait";
import { statePath, urnsIn } from "../support/plans";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

// On the stack `half`, bootstrap fails after a task that has an undo and no guard of its own.
const PROGRAM = `
import { z } from "zod";
import { mountStack } from "./components/base/mount";
import { defineTask } from "./components/runner/task";

const done = { ...defineTask("done", z.void(), async () => undefined), destroysNothing: () => true };
const fail = defineTask("fail", z.void(), async () => { throw new Error("it fails"); });
const plan = (...tasks) => ({ perimeter: {}, steps: tasks.map((task) => ({ kind: "tasks", tasks: [task] })), gate: { checks: [], timeoutSeconds: 1 } });

export = mountStack({ phases: [
  { name: "machines", plan: () => plan() },
  { name: "bootstrap", tasks: [done, fail], plan: ({ stack }) => stack === "half" ? plan({ name: "done", ...done.call(undefined, done) }, { name: "fail", ...fail.call() }) : plan() },
] });
`;

const servers = topologyText({ target_kind: "prod", layers: [] });
const project = createProject({
  topologies: { site: servers, half: servers, lab: topologyText({ layers: [] }), old: topologyText({ layers: [] }) },
  index: PROGRAM,
});
const under = (phrase: string) => ({ env: { PULUMI_CONFIG_PASSPHRASE: phrase } });
const nestor = (phrase: string, ...args: string[]) => project.nestor([...args, "-s", "site"], under(phrase));

afterAll(() => project.remove());

test("a stack that was only previewed, with an empty passphrase, takes the real one", async () => {
  await succeeds(project.pulumi(["stack", "init", "site"]));
  await succeeds(project.pulumi(["preview", "--stack", "site"]));
  await succeeds(nestor("real", "up", "--yes"));
  await succeeds(project.pulumi(["stack", "export", "--show-secrets", "--stack", "site"], under("real")));
});

test("stack passphrase changes it, and a wrong one is named by the variable that gave it", async () => {
  project.write("next.txt", "newer\n");
  await exits(2, nestor("wrong", "stack", "passphrase", "--new-file", "next.txt", "--yes"));
  await succeeds(nestor("real", "stack", "passphrase", "--new-file", "next.txt", "--yes"));
  await succeeds(project.pulumi(["stack", "export", "--show-secrets", "--stack", "site"], under("newer")));
  project.write("old.txt", "real\n");
  const env = { PULUMI_CONFIG_PASSPHRASE_FILE: path.join(project.root, "old.txt") };
  const { stderr } = await exits(2, project.nestor(["preview", "-s", "site"], { env }));
  expect(stderr).toContain("old.txt, which PULUMI_CONFIG_PASSPHRASE_FILE names");
});

test("state as a backup holds it comes back encrypted, under another passphrase", async () => {
  const stack = project.stack("site");
  const exported = async (phrase: string) =>
    JSON.parse(
      (await succeeds(project.pulumi(["stack", "export", "--show-secrets", "-s", "site"], under(phrase)))).stdout,
    ).deployment.resources;
  const before = await exported("newer");
  const seed = JSON.parse(before.find(({ urn }) => urn.endsWith("secret-seed")).outputs.stdout.plaintext);
  const script = `
    const { Engine } = require("./adapters/engine/engine");
    const stack = ${JSON.stringify(stack)};
    Engine.open(stack).then(async (engine) => {
      const state = await engine.exportPlainState();
      await engine.editState(() => ({}));
      process.env.PULUMI_CONFIG_PASSPHRASE = "newest";
      await (await Engine.open(stack)).importPlainState(state);
    });`;
  const env = { ...project.env, ...under("newer").env };
  await execa("node", ["-r", "./tools/typescript-loader.cjs", "-e", script], { cwd: project.root, env });
  expect(await exported("newest")).toEqual(before);
  expect(project.read(statePath("site"))).not.toContain(seed);
});

test("an empty or torn lock is named and released", async () => {
  const folder = ".nestor/state/.pulumi/locks/organization/nestor/site";
  const tear = () => {
    project.write(`${folder}/empty.json`, "");
    project.write(`${folder}/torn.json.5f3a.tmp`, '{"pid":12');
  };
  tear();
  expect((await succeeds(nestor("newest", "stack", "unlock"))).stdout).toMatch(/empty\.json[^]*torn\.json/);
  expect(fs.readdirSync(path.join(project.root, folder))).toEqual([]);
  tear();
  expect((await succeeds(nestor("newest", "up", "--yes"))).stderr).toContain("a torn lock");
});

test("an engine that has no lock yet ends with the nestor that was killed", async () => {
  const running = nestor("newest", "up", "--yes");
  const find = () => execa("pgrep", ["-P", String(running.pid), "-f", "pulumi up"], { reject: false });
  const engine = Number((await poll({ seconds: 30, pauseMs: 10 }, find, ({ stdout }) => stdout !== "")).stdout);
  // Stopped, it can't end for a reason of its own.
  process.kill(engine, "SIGSTOP");
  running.kill("SIGKILL");
  await running;
  const lives = await poll(
    { seconds: 20, pauseMs: 50 },
    async () => isAlive(engine),
    (alive) => !alive,
  );
  if (lives) process.kill(engine, "SIGKILL");
  expect(lives).toBe(false);
  await succeeds(nestor("newest", "up", "--yes"));
});

test("a run goes on past the empty attributes that a kill leaves beside state", async () => {
  for (const file of [statePath("site"), ".nestor/state/.pulumi/meta.yaml"]) project.write(`${file}.attrs`, "");
  await succeeds(nestor("newest", "up", "--yes"));
});

test("bare destroy with the program and no preview deletes nothing of a half-mounted prod phase", async () => {
  await exits(1, project.nestor(["up", "-s", "half", "--yes"], under("real")));
  const before = urnsIn(project, "half");
  expect(before).toContainEqual(expect.stringMatching(/task\/done$/));
  const destroy = ["destroy", "--stack", "half", "--yes", "--run-program", "--skip-preview"];
  expect((await project.pulumi(destroy, under("real"))).all).toContain("the stack half is prod");
  expect(urnsIn(project, "half")).toEqual(before);
});

describe("a bench", () => {
  const exported = (stack: string, phrase: string) =>
    project.pulumi(["stack", "export", "--show-secrets", "-s", stack], under(phrase));
  const file = ".nestor/stacks/lab/passphrase";

  test("gets a random passphrase in a private file, which bare pulumi finds, whatever the shell exports later", async () => {
    await succeeds(project.nestor(["up", "-s", "lab", "--yes"]));
    expect(fs.statSync(path.join(project.root, file)).mode & 0o777).toBe(0o600);
    await succeeds(exported("lab", project.read(file).trim()));
    const blank = { env: { NESTOR_NO_PASSPHRASE: "true" } };
    expect((await project.pulumi(["stack", "export", "--show-secrets", "-s", "lab"], blank)).stderr).toContain(
      "incorrect passphrase",
    );
    await succeeds(project.pulumi(["stack", "select", "lab"]));
    await succeeds(project.pulumi(["preview", "--expect-no-changes"]));
    await succeeds(exported("lab", ""));
    await succeeds(project.nestor(["preview", "-s", "lab", "--detailed-exitcode"], under("production's")));
  });

  test("names that file where it is missing, and drops it for a passphrase of your own", async () => {
    const phrase = project.read(file);
    fs.rmSync(path.join(project.root, file));
    expect((await exits(2, project.nestor(["preview", "-s", "lab"]))).stderr).toContain(file);
    project.write(file, phrase);
    project.write("own.txt", "my own\n");
    await succeeds(project.nestor(["stack", "passphrase", "-s", "lab", "--new-file", "own.txt", "--yes"]));
    expect(fs.existsSync(path.join(project.root, file))).toBe(false);
    await succeeds(exported("lab", "my own"));
  });

  test("that has an empty one keeps it", async () => {
    await succeeds(project.nestor(["up", "-s", "old", "--yes"], under("")));
    await succeeds(project.nestor(["up", "-s", "old", "--yes"]));
    await succeeds(exported("old", ""));
    expect(fs.existsSync(path.join(project.root, ".nestor/stacks/old/passphrase"))).toBe(false);
  });
});
