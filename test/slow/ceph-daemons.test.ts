// What nestor asks of Ceph and reads from it, against Ceph's own daemons. The tests follow one cluster, in order.
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { emptyOsds, osdsOf, purgeOsds, uncleanGroups, uuidsInOsdMap } from "../../adapters/kube/ceph";
import { classifyCeph, classifyServingCeph } from "../../model/verdicts/health/storage";
import { startCeph } from "../support/ceph";
import { soon } from "../support/day-two";

jest.setTimeout(300_000);

const OBJECTS = Array.from({ length: 12 }, (_, index) => `object-${index}`);
let cluster: Awaited<ReturnType<typeof startCeph>>;

const json = async (...args: string[]) => JSON.parse((await cluster.run("ceph", ...args, "--format=json")).stdout);
const readAll = () =>
  Promise.all(OBJECTS.map(async (name) => (await cluster.run("rados", "-p", "data", "get", name, "-")).stdout));

/** Both verdicts on the health that Ceph reports, copied into a CephCluster as Rook copies it. */
async function verdicts(expected: number) {
  const [{ status, checks }, { num_up_osds }] = [await json("health"), await json("osd", "stat")];
  const details = Object.fromEntries(Object.entries<any>(checks).map(([code, { summary }]) => [code, summary]));
  const object: any = { status: { phase: "Ready", ceph: { health: status, details } } };
  const osds = Array(num_up_osds).fill({ status: { readyReplicas: 1 } });
  return { whole: classifyCeph(object, osds, expected), serving: classifyServingCeph(object, osds, expected) };
}

beforeAll(async () => {
  cluster = await startCeph(["n1", "n2", "n3", "n4-example-org", "n1"]);
  await cluster.run("ceph", "osd", "pool", "create", "data", "16");
  await cluster.run("ceph", "osd", "pool", "application", "enable", "data", "rbd");
  for (const name of OBJECTS) await cluster.start(["rados", "-p", "data", "put", name, "-"], { input: name });
});

afterAll(() => cluster.stop());

test("the guide's commands take a dead disk's OSD out, and the cluster is whole again", async () => {
  const guide = fs.readFileSync(path.join(packageRoot, "docs/day-two.md"), "utf8");
  const commands = [...guide.matchAll(/^ceph (osd [^#\n]*)/gm)].map(([, line]) => line!.replace("5", "4").trim());
  expect(commands).toHaveLength(3);
  await cluster.kill("osd.4");
  for (const command of commands) await soon(() => cluster.run("ceph", ...command.split(" ")), 180);
  expect(await readAll()).toEqual(OBJECTS);
  await soon(async () =>
    expect((await verdicts(4)).whole).toEqual({ status: "ok", detail: "is HEALTH_OK with 4 OSDs" }),
  );
});

test("a retired host is emptied and purged, and every object keeps its three copies", async () => {
  const osds = (await osdsOf(cluster.ceph, "n4.example.org"))!;
  expect(osds).toEqual(["3"]);
  const uuids = (await uuidsInOsdMap(cluster.ceph))!;
  await expect(purgeOsds(cluster.ceph, "n4.example.org", osds)).rejects.toThrow(/osd purge 3. failed/);

  await emptyOsds(cluster.ceph, osds, () => undefined);
  await cluster.kill("osd.3");
  await emptyOsds(cluster.ceph, osds, () => undefined);
  await purgeOsds(cluster.ceph, "n4.example.org", osds);
  expect(await osdsOf(cluster.ceph, "n4.example.org")).toBeUndefined();
  expect([uuids.length, await uuidsInOsdMap(cluster.ceph)]).toEqual([4, uuids.slice(0, 3)]);
  const { pg_stats } = await json("pg", "ls-by-pool", "data");
  expect(new Set(pg_stats.map(({ state, acting }: any) => `${state} ${acting.sort()}`))).toEqual(
    new Set(["active+clean 0,1,2"]),
  );
  expect(await readAll()).toEqual(OBJECTS);
  await soon(async () => expect((await verdicts(3)).whole.status).toBe("ok"));
});

test("with one OSD lost it serves, with a warning; with two it does not", async () => {
  await soon(async () => expect(await uncleanGroups(cluster.ceph)).toEqual([]));
  await cluster.kill("osd.2");
  await soon(async () => expect((await uncleanGroups(cluster.ceph)).join()).toMatch(/\d+ active\+undersized/));
  await soon(async () => {
    const { whole, serving } = await verdicts(3);
    expect(whole).toEqual({ status: "fail", detail: expect.stringContaining("PG_DEGRADED") });
    expect(serving).toMatchObject({ status: "ok", degraded: true, detail: expect.stringContaining("OSD_DOWN") });
  });
  expect(await readAll()).toEqual(OBJECTS);
  await cluster.kill("osd.1");
  await soon(async () => expect((await verdicts(3)).serving.status).toBe("fail"), 180);
});
