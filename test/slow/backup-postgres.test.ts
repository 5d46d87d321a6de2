// A real PostgreSQL under load, with its WAL on a claim of its own, goes through the real scripts and starts again.
import execa from "execa";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { shellCommand } from "../../model/common/shell";
import { claimAt, localBackups, type LocalBackups } from "../support/local-backups";
import { postgresPrefix } from "../support/postgres-pod";
import { succeeds } from "../support/project";

jest.setTimeout(240_000);

const BALANCES = ["abalance) from pgbench_accounts", "tbalance) from pgbench_tellers", "delta) from pgbench_history"];
let local: LocalBackups;
/** The server refuses root, and its programs are in root's cache. */
let asServer: string[];
const run = (...command: string[]) => execa(asServer[0]!, [...asServer.slice(1), ...command], { cwd: local.root });
const sql = async (query: string) => (await run("psql", "-Atc", query)).stdout;
const start = (folder: string) =>
  run("pg_ctl", "start", "-D", `${folder}/pgdata`, "-l", "log", "-o", `-k ${local.root} -c listen_addresses=`);
const stop = (folder: string) =>
  run("pg_ctl", "stop", "-D", `${folder}/pgdata`, "-m", "immediate").catch(() => undefined);
const commits = async () => Number(await sql("select count(*) from pgbench_history"));

beforeAll(async () => {
  local = await localBackups();
  const reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search", "--securebits=+no_setuid_fixup"];
  const env = [
    `PATH=${await postgresPrefix()}/bin:/usr/bin:/bin`,
    `PGHOST=${local.root}`,
    "PGUSER=postgres",
    "PGDATABASE=postgres",
  ];
  asServer = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", ...reading, "env", ...env];
  fs.chownSync(local.root, 65534, 65534);
  await run(
    "initdb",
    "-D",
    "live/pgdata",
    "--waldir",
    local.inside("wal/pg_wal"),
    "--wal-segsize=1",
    "-U",
    "postgres",
    "--no-locale",
    "--no-sync",
  );
  await start("live");
  await run("pgbench", "-iq");
  await sql("create table still as select repeat(md5(n::text), 30) from generate_series(1, 30000) as n");
  await sql("vacuum freeze still");
  await sql("checkpoint");
  await sleep(1100);

  local.program("ctr", "echo one 1 RUNNING");
  local.program("runc", `shift 3; exec ${shellCommand(asServer)} "$@"`);
  const claim = (name: string, role: string) =>
    claimAt(name, local.inside(name), {
      labels: { "cnpg.io/cluster": "pg", "cnpg.io/instanceName": "pg-1", "cnpg.io/pvcRole": role },
    });
  local.declareClaims(claim("live", "PG_DATA"), claim("wal", "PG_WAL"));
  const volumes = ["live", "wal"].map((claimName) => ({ persistentVolumeClaim: { claimName } }));
  local.answer("pods", [
    {
      metadata: { namespace: "app", name: "pg-1", uid: "1" },
      spec: { nodeName: "node1", volumes },
      status: { phase: "Running" },
    },
  ]);
  local.answer("clusters.postgresql.cnpg.io", [
    { metadata: { namespace: "app", name: "pg" }, status: { currentPrimary: "pg-1" } },
  ]);
});

afterAll(async () => {
  await Promise.all(["live", "back"].map(stop));
  local.remove();
});

test("its second copy leaves an unchanged table unread, and starts with every earlier commit and sound indexes", async () => {
  const load = run("pgbench", "-n", "-R", "100", "-T", "600");
  await succeeds(local.take());
  const before = await commits();
  await succeeds(local.take({ keep: { last: 1 } }));
  expect(await sql("select count(*) from pg_replication_slots")).toBe("0");
  await Promise.allSettled([stop("live"), load]);

  const source = await local.open();
  const [volume, ...others] = source.manifest.volumes;
  expect([volume!.database, others]).toEqual(["app/pg", []]);
  expect(volume!.copy!.bytes - volume!.copy!.readBytes).toBeGreaterThan(30_000_000);
  await local.putVolume(local.stack, source, volume!, { node: "node1", direct: true, path: local.inside("back") });
  fs.rmSync(local.inside("wal"), { recursive: true });
  await start("back");
  expect(fs.readFileSync(local.inside("log"), "utf8")).toContain("completed backup recovery");
  expect(before).toBeGreaterThan(0);
  expect(await commits()).toBeGreaterThan(before);
  expect(new Set(await Promise.all(BALANCES.map((rest) => sql(`select sum(${rest}`)))).size).toBe(1);
  await run("pg_amcheck", "--install-missing", "--heapallindexed");
  await stop("back");
});

test("a primary that does not answer fails the backup by its name", async () => {
  expect(await local.take()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("PostgreSQL app/pg: PostgreSQL did not answer"),
  });
});
