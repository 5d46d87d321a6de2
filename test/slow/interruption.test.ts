// `up` is killed at seeded points of a one-node mount. FAULT_POINTS says how many, FAULT_SEED which.
import fc from "fast-check";
import { setTimeout as sleep } from "node:timers/promises";
import { engineLocks } from "../../adapters/engine/locks";
import { benchOf, tracesOnHost, upUntil, type Bench } from "../support/mounted";
import { pendingActions } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(900_000);

type Victim = "everything" | "the engine" | "nestor" | "Ctrl-C";
type Point = [moment: string, victim: Victim, log: string, sign: string, fileOnNode?: string];

const POINTS: Point[] = [
  ["the network is being made", "everything", "machines", "do prepare-machines"],
  ["the machine is starting", "everything", "machines", "starting solo"],
  ["the hosts are being claimed", "the engine", "bootstrap", "checking the hosts"],
  ["the runtime is being set up", "nestor", "bootstrap", "TASK [node", "/usr/local/sbin/nestor-hosts"],
  ["kubeadm init runs", "everything", "bootstrap", "TASK [node", "/etc/nestor/unfinished"],
  ["init has just ended", "Ctrl-C", "bootstrap", "TASK [node", "/usr/local/sbin/nestor-cni"],
  ["the pod network is being set up", "the engine", "bootstrap", "routing the pod network"],
  ["the cluster's gate waits", "everything", "bootstrap", "do await-gate"],
  ["images are being loaded", "Ctrl-C", "storage-simple", "do load-images"],
  ["objects are being created", "everything", "engine", "started: create clusterrole"],
];

const seed = Number(process.env.FAULT_SEED ?? 7);
const count = Number(process.env.FAULT_POINTS ?? 3);
const [chosen = []] = fc.sample(fc.subarray(POINTS, { minLength: count, maxLength: count }), { seed, numRuns: 1 });
const delays = fc.sample(fc.noBias(fc.nat(300)), { seed, numRuns: count });

let project: Project;
let bench: Bench;

beforeAll(() => {
  const nodes = [{ name: "solo", roles: ["control", "worker"] }];
  const solo = topologyText({ machines: { driver: "sandbox" }, disposable: true, nodes, layers: ["storage-simple"] });
  project = createProject({ topologies: { solo } });
  bench = benchOf(project, "solo");
});

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

test.each(chosen.map((point, index) => [point[0], point[1], point, delays[index]!] as const))(
  "stopped while %s (%s), the next up converges",
  async (_moment, victim, [, , log, sign, file], delay) => {
    await succeeds(bench.nestor("destroy", "--yes"));
    const { up } = await upUntil(bench, log, sign);
    if (file) await bench.onNode("solo", "timeout", "300", "sh", "-c", 'until [ -e "$0" ]; do sleep 0.05; done', file);
    await sleep(delay);
    const engine = engineLocks(project.stack("solo"))[0]!.pid;
    const target = { everything: -up.pid!, "the engine": engine, nestor: up.pid!, "Ctrl-C": -up.pid! }[victim];
    process.kill(target, victim === "Ctrl-C" ? "SIGINT" : "SIGKILL");
    expect((await up).exitCode).not.toBe(0);
    // With nestor alone gone, the engine takes a moment to follow.
    while ((await bench.nestor("stack", "unlock")).exitCode !== 0 && victim === "nestor") await sleep(200);

    await succeeds(bench.nestor("up", "--yes"));
    expect(await bench.readyNodes()).toEqual(["solo"]);
    await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  },
);

test("a second run is refused and a live lock is never broken; a dead one is released", async () => {
  await succeeds(bench.nestor("rollback", "storage-simple", "--yes"));
  const { up } = await upUntil(bench, "engine", "started: create namespace");
  const { pid } = engineLocks(project.stack("solo"))[0]!;
  process.kill(pid, "SIGSTOP");
  try {
    for (const command of [
      ["up", "--yes"],
      ["destroy", "--yes"],
      ["stack", "unlock"],
    ]) {
      expect((await exits(2, bench.nestor(...command))).stderr).toContain(`process ${pid}`);
    }
  } finally {
    process.kill(-up.pid!, "SIGKILL");
    await up;
  }
  expect((await succeeds(bench.nestor("rollback", "storage-simple", "--yes"))).stderr).toContain("Released the lock");
  expect(await bench.kubectl("get", "namespaces,storageclasses", "-o", "name")).not.toContain("local-path");
});

test("destroy works when the machines are already gone", async () => {
  const { id } = bench.record()!;
  await bench.deleteMachine("solo");
  await succeeds(bench.nestor("destroy", "--yes"));
  expect(await tracesOnHost(id)).toEqual([]);
});

test("next mounts the machines alone, and a round trip brings them back", async () => {
  const { stdout } = await succeeds(bench.nestor("next", "--yes", "--json"));
  expect(JSON.parse(stdout).phases).toMatchObject([{ name: "machines", action: "mount" }]);
  await succeeds(bench.nestor("test", "roundtrip", "machines", "--yes"));
  expect(await pendingActions(project, "solo")).toEqual({ bootstrap: "mount", "storage-simple": "mount" });
});
