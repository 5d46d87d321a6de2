// Flags on three control nodes. Each case starts from what the one before left.
import { configMapWriter, keepCalling } from "../support/day-two";
import { exits } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(600_000);

const NAMES = ["cp1", "cp2", "cp3"];
const nodes = NAMES.map((name) => ({ name, roles: ["control", "worker"] }));
const bench = settingsBench({ nodes, network: { control_plane_lb: { mode: "keepalived" } } });
const file = (args: object) => ({ kubernetes: { api_server: { args: { "token-auth-file": "tokens.csv", ...args } } } });
const onEach = <T>(look: (node: string) => Promise<T>) => Promise.all(NAMES.map(look));

/** The longest that the API took no write at its VIP meanwhile, in seconds. */
async function longestOutage(work: () => Promise<unknown>) {
  const write = configMapWriter(bench);
  const successes = [Date.now()];
  const { stop } = keepCalling(async () => (await write(`w-${Date.now()}`)) && successes.push(Date.now()) > 0);
  await work().finally(stop);
  return Math.max(...[...successes.slice(1), Date.now()].map((at, index) => at - successes[index]!)) / 1000;
}

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("control nodes join with the flags and their files", async () => {
  bench.project.write("tokens.csv", "a-token,ada,1\n");
  await bench.apply(file({}));
  for (const flags of await onEach((node) => bench.flagsOf("kube-apiserver", node)))
    expect(flags).toContain("--token-auth-file=/etc/kubernetes/files/kube-apiserver/token-auth-file");
});

test("a flag that breaks the API server is put back on the first node, and reaches no other", async () => {
  const before = await onEach((node) => bench.pidOf("kube-apiserver", node));
  bench.declare(file({ "enable-admission-plugins": "NoSuchPlugin" }));
  const up = async () => expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toMatch(/cp1.*were put back/);
  expect(await longestOutage(up)).toBeLessThan(8);
  expect((await onEach((node) => bench.pidOf("kube-apiserver", node))).slice(1)).toEqual(before.slice(1));
  expect(String(await bench.flagsOf("kube-apiserver"))).not.toContain("NoSuchPlugin");
});

test("a good one reaches all three, with the API kept up", async () => {
  expect(await longestOutage(() => bench.apply(file({ "event-ttl": "2h" })))).toBeLessThan(8);
  for (const flags of await onEach((node) => bench.flagsOf("kube-apiserver", node)))
    expect(flags).toContain("--event-ttl=2h");
});
