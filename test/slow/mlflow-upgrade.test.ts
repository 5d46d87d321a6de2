// MLflow's containers as the phase declares them, run as plain processes on a real PostgreSQL and a real S3 server.
import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { phase } from "../../components/phases/mlflow";
import { ownObjects } from "../../model/phase/plan-contents";
import { freePorts } from "../support/api-server";
import { soon } from "../support/day-two";
import { AS_LOGGED, currentMlflow, earlierMlflow, LOG_RUN, READ_RUN } from "../support/mlflow";
import { wholePlatform } from "../support/platforms";
import { postgresPrefix } from "../support/postgres-pod";
import { startS3 } from "../support/s3-server";

jest.setTimeout(400_000);

const topology = wholePlatform("local-path");
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-mlflow-"));
const podOf = (plan: any) => (ownObjects(plan).find(({ kind }) => kind === "Deployment") as any).spec.template.spec;
const [earlier, current] = [phase.upgrades!(topology).planAt!("3.4.0"), phase.plan(topology)].map(podOf);
const migration = current.initContainers.at(-1);

let s3: Awaited<ReturnType<typeof startS3>>;
let [databasePort, port] = [0, 0];
let bin: Record<"earlier" | "current" | "postgres", string>;
let postgres: execa.ExecaChildProcess;
let server: execa.ExecaChildProcess | undefined;

const psql = (statement: string, database = "mlflow") =>
  execa(`${bin.postgres}/psql`, [`postgresql://mlflow@127.0.0.1:${databasePort}/${database}`, "-Atc", statement]);
const sql = async (statement: string, database?: string) => (await psql(statement, database)).stdout;
const revision = () => sql("select version_num from alembic_version");

function run(from: string, { command, args = [], env }: any) {
  const [program, ...rest] = [...command, ...args].map((word) =>
    word
      .replace("pg-rw.postgres:5432", `127.0.0.1:${databasePort}`)
      .replace("$(BUCKET_NAME)", "artifacts")
      .replace("--port=5000", `--port=${port}`),
  );
  const own = { ...s3.env, MLFLOW_S3_ENDPOINT_URL: s3.endpoint };
  const declared = Object.fromEntries(env.map(({ name, value = "" }: any) => [name, value]));
  return execa(`${from}/${program}`, rest, { cwd: folder, env: { ...declared, ...own, HOME: folder }, detached: true });
}

async function stopServer() {
  if (server?.exitCode === null) process.kill(-server.pid!, "SIGKILL");
  await server?.catch(() => undefined);
}

async function serve(from: string, pod: any) {
  server = run(from, pod.containers[0]);
  await Promise.race([server, soon(() => fetch(`http://127.0.0.1:${port}/health`), 180)]);
}

async function client(from: string, script: string, name: string) {
  const env = { MLFLOW_TRACKING_URI: `http://127.0.0.1:${port}`, MLFLOW_DISABLE_TELEMETRY: "true", HOME: folder };
  return (await execa(`${from}/python`, ["-c", script, name], { cwd: folder, env })).stdout;
}

beforeAll(async () => {
  bin = { earlier: await earlierMlflow(), current: await currentMlflow(), postgres: `${await postgresPrefix()}/bin` };
  s3 = await startS3(["artifacts"]);
  [databasePort, port] = (await freePorts(2)) as [number, number];
  // PostgreSQL does not run as root.
  const asNobody = (program: string, ...args: string[]) =>
    execa("unshare", ["--map-user=nobody", `${bin.postgres}/${program}`, "-D", `${folder}/pg`, ...args]);
  await asNobody("initdb", "-U", "mlflow", "--no-sync", "--no-locale", "-E", "UTF8");
  postgres = asNobody("postgres", "-k", folder, "-p", String(databasePort));
  await soon(() => sql("create database mlflow", "postgres"));
});

afterAll(async () => {
  await stopServer();
  postgres?.kill("SIGINT");
  await Promise.all([postgres, s3?.stop()]);
  fs.rmSync(folder, { recursive: true });
});

test("3.4.0 stores a run, its artifact and a model", async () => {
  await serve(bin.earlier, earlier);
  await client(bin.earlier, LOG_RUN, "before");
  await stopServer();
});

test("a migration that is killed halfway changes nothing", async () => {
  const schema = () =>
    sql(
      "select string_agg(table_name || column_name, ' ' order by table_name, column_name) from information_schema.columns where table_schema = 'public'",
    );
  const before = [await revision(), await schema()];
  // Its first change is made by the time that it comes to write the revision.
  const holder = psql("begin; lock alembic_version in exclusive mode; select pg_sleep(300)").catch(() => undefined);
  const migrating = run(bin.current, migration);
  const waiting = "select count(*) from pg_stat_activity where wait_event_type = 'Lock' and backend_xid is not null";
  await soon(async () => expect(await sql(waiting)).toBe("1"), 180);
  migrating.kill("SIGKILL");
  await migrating.catch(() => undefined);
  await sql("select pg_terminate_backend(pid) from pg_stat_activity where wait_event = 'PgSleep'");
  await holder;
  expect([await revision(), await schema()]).toEqual(before);
});

test("once migrated, the current release has it all, and takes runs from the earlier client", async () => {
  const before = await revision();
  await run(bin.current, migration);
  expect(await revision()).not.toBe(before);
  await serve(bin.current, current);
  expect(await client(bin.current, READ_RUN, "before")).toBe(AS_LOGGED);
  await client(bin.earlier, LOG_RUN, "after");
  expect(await client(bin.earlier, READ_RUN, "after")).toBe(AS_LOGGED);
});

test.each([
  ["Host: mlflow:5000", 200],
  ["Host: mlflow.mlflow:5000", 200],
  ["Host: mlflow.mlflow.svc.cluster.local:5000", 200],
  ["Host: 10.96.3.4:5000", 200],
  ["Host: 10.example.org:5000", 403],
  ["Host: example.org", 403],
  ["Origin: http://example.org", 403],
])("with %s, it answers %d", async (header, status) => {
  const url = `http://127.0.0.1:${port}/api/2.0/mlflow/experiments/search`;
  const ask = ["-so", "/dev/null", "-w", "%{http_code}", "-H", header, "--json", '{"max_results": 1}', url];
  expect(Number((await execa("curl", ask)).stdout)).toBe(status);
});
