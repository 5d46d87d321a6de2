// The campaign's kills of `up` and `rollback`, with the real engine on an API server with no node, where each is cheap.
import path from "node:path";
import { startApiServer, type ApiServer } from "../support/api-server";
import { killAfter, killPoints } from "../support/kills";
import { benchOf } from "../support/mounted";
import { createProject, succeeds } from "../support/project";
import { onSmallDisk } from "../support/small-disk";
import { topologyText } from "../support/topology";
import { toyProgram } from "../support/toy-phases";

jest.setTimeout(300_000);

const COMMANDS = { rollback: ["rollback", "top", "--yes"], up: ["up", "--yes"] };
const points = killPoints(Number(process.env.CAMPAIGN_SEED ?? 17), Number(process.env.CAMPAIGN_POINTS ?? 100));
const toy = topologyText({ machines: { driver: "sandbox" }, disposable: true });
const project = createProject({ topologies: { toy }, index: toyProgram(true) });
const bench = benchOf(project, "toy");
const start = (command: string) => project.nestor(["-s", "toy", ...COMMANDS[command]], { detached: true });
const durations = { rollback: 0, up: 0 };
let server: ApiServer;
let password: string;

const passwordIn = async (namespace: string) =>
  (await server.kubectl.get<any>({ resource: "secret", namespace, name: "login" }))?.data.password;

beforeAll(async () => {
  server = await startApiServer();
  await server.bind(project.stack("toy"));
  await succeeds(start("up"));
  password = await passwordIn("base");
  for (const command of Object.keys(COMMANDS)) {
    const began = Date.now();
    await succeeds(start(command));
    durations[command] = Date.now() - began;
  }
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test.each(points)("kill $at, at $percent%, $victim", async ({ at, victim, percent }) => {
  const [command, inverse] = at % 2 === 0 ? ["rollback", "up"] : ["up", "rollback"];
  let delay = (durations[command] * percent) / 100;
  for (; !(await killAfter(delay, victim, start(command), bench)); delay *= 0.7) await succeeds(start(inverse));
  await succeeds(start(command));
  expect([await passwordIn("base"), await passwordIn("top")]).toEqual([
    password,
    command === "up" ? password : undefined,
  ]);
  if (command === "up") await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  else expect(await server.kubectl.run(["get", "namespace,clusterrole", "-l", "nestor/phase=top"])).toBe("");
});

test.each([10, 30, 50])("this machine's disk fills at %i%% of an up", async (percent) => {
  await succeeds(start("rollback"));
  await onSmallDisk(path.join(project.root, ".nestor"), async (fillDuring) => {
    await fillDuring(start("up"), (durations.up * percent) / 100);
    await succeeds(start("up"));
    await succeeds(bench.nestor("preview", "--detailed-exitcode"));
    await succeeds(bench.nestor("history"));
    expect(await passwordIn("top")).toBe(password);
  });
});
