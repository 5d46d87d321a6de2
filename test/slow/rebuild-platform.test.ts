// A prod stack with PostgreSQL, MLflow, Gitea and the registry is backed up under load, wiped and rebuilt. The tests run in order.
import { randomUUID } from "node:crypto";
import { gather, linkInto } from "../../adapters/upstream/mirror/fill";
import { soon, up } from "../support/day-two";
import { createProject, exits, succeeds } from "../support/project";
import { needsOf, PLATFORM, SERVERS, startServers, type Servers } from "../support/rebuilt-site";
import { MISSING_SOURCES } from "../support/running-platform";
import { given } from "../support/skip";

jest.setTimeout(25 * 60_000);

const WORD = randomUUID();
const MLFLOW = `import json, os, sys, time, urllib.request as http
def ask(path, body=None, method=None):
    data = body if isinstance(body, bytes) or body is None else json.dumps(body).encode()
    return http.urlopen(http.Request("http://localhost:5000/api/2.0/" + path, data, {"content-type": "application/json"}, method=method)).read()
artifact = "mlflow-artifacts/artifacts/0/%s/artifacts/model.txt"
`;
const LOG_RUNS = `${MLFLOW}
while not os.path.exists("/tmp/stop"):
    run = json.loads(ask("mlflow/runs/create", {"experiment_id": "0"}))["run"]["info"]["run_id"]
    ask(artifact % run, run.encode(), "PUT")
    ask("mlflow/runs/update", {"run_id": run, "status": "FINISHED"})
    time.sleep(0.5)`;
/** Prints, for each run that has finished, whether its artifact is right. */
const READ_RUNS = `${MLFLOW}
runs = json.loads(ask("mlflow/runs/search", {"experiment_ids": ["0"], "filter": "attributes.status = 'FINISHED'"})).get("runs", [])
print(json.dumps([ask(artifact % run["info"]["run_id"]).decode() == run["info"]["run_id"] for run in runs]))`;

let site: Servers;
/** Before the last backup began. */
let before: { rows: number; runs: number };
const nestor = (...args: string[]) => site.prod.nestor(...args);
const database = async () =>
  (await (await site.client()).get<any>({ resource: "cluster.postgresql.cnpg.io", namespace: "postgres", name: "pg" }))
    .status;
const inPrimary = async (...command: string[]) =>
  site.kubectl("exec", "-n", "postgres", (await database()).currentPrimary, "-c", "postgres", "--", ...command);
const sql = (statement: string) => inPrimary("psql", "pgvector", "-qAtc", statement);
const inMlflow = (...command: string[]) =>
  site.kubectl("exec", "-n", "mlflow", "deployment/mlflow", "-c", "mlflow", "--", ...command);
const runs = async (): Promise<boolean[]> => JSON.parse(await inMlflow("python", "-c", READ_RUNS));

given(
  MISSING_SOURCES.length === 0,
  `${MISSING_SOURCES.join(", ")} in the cache`,
  describe,
)("the platform on three servers", () => {
  beforeAll(async () => {
    site = await startServers(createProject(), PLATFORM);
    site.declare();
    const needs = await needsOf(site.prod.project.stack("site"));
    linkInto(site.hosts.mirrorFolder, (await gather(needs, { progress: console.error })).pieces);
  });

  afterAll(() => site?.stop());

  test("it mounts", async () => console.log((await up(site.prod)).all));

  test("it takes data", async () => {
    await sql(
      "create table if not exists written (id serial primary key, at timestamptz default clock_timestamp(), place vector default '[3,4]')",
    );
    await site.fillGiteaAndRegistry(WORD);
  });

  test("a rehearsal fails on a backup whose bytes are whole and whose PostgreSQL can't start", async () => {
    const settings = (script: string) => inPrimary("sh", "-ec", `cd "$PGDATA"; ${script}`);
    await settings("echo 'no_such_setting = 1' >>postgresql.conf");
    await succeeds(nestor("backup", "create")).finally(() => settings("sed -i /no_such_setting/d postgresql.conf"));
    await succeeds(nestor("backup", "verify"));
    expect((await exits(1, nestor("backup", "rehearse"))).stderr).toMatch(
      /PostgreSQL postgres\/pg does not work[^]*no_such_setting/,
    );
  });

  test("it is backed up while clients commit, with no failover and no gap over a second", async () => {
    const { currentPrimary, timelineID } = await database();
    await Promise.all([sql("truncate written restart identity"), inMlflow("rm", "-f", "/tmp/stop")]);
    const committing = inPrimary(
      "sh",
      "-c",
      "printf '%s\\n' 'insert into written default values \\watch 0.1' | PGAPPNAME=writer psql -q pgvector",
    ).catch(() => undefined);
    const logging = inMlflow("python", "-c", LOG_RUNS);
    let backup: any;
    try {
      await soon(async () => expect((await runs()).length).toBeGreaterThan(2));
      before = { rows: Number(await sql("select count(*) from written")), runs: (await runs()).length };
      backup = await site.json("backup", "create");
      expect(await sql("select clock_timestamp() - max(at) < '1 s' from written")).toBe("t");
    } finally {
      await sql("select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'writer'");
      await Promise.all([inMlflow("touch", "/tmp/stop"), committing, logging]);
    }
    const gap = await sql(
      "select extract(epoch from max(gap)) from (select at - lag(at) over (order by id) as gap from written) as gaps",
    );
    console.log(
      `${await sql("select count(*) from written")} commits, the longest gap ${gap} s`,
      JSON.stringify(backup.volumes),
    );
    expect(Number(gap)).toBeLessThan(1);
    expect(await database()).toMatchObject({ currentPrimary, timelineID, readyInstances: 3 });
    expect(await sql("select count(*) from pg_replication_slots where slot_name like 'nestor%'")).toBe("0");
    expect(backup.volumes.map(({ claim }: any) => claim)).toEqual([
      `postgres/${currentPrimary}`,
      "gitea/gitea-data",
      "registry/registry-pvc",
    ]);
    expect(backup.buckets.map(({ name }: any) => name)).toEqual(["mlflow-artifacts"]);
  });

  test("a rehearsal of that backup works", async () => {
    expect((await site.json("backup", "rehearse")).tried).toEqual([
      expect.stringMatching(/^PostgreSQL postgres\/pg: every row of \d databases/),
      expect.stringMatching(/^Gitea: it serves/),
    ]);
  });

  test("the servers are wiped", async () => {
    await site.wipe();
    site.declare({ controls: 3, classes: ["second"], storage: { class: "second" } });
  });

  test("they are rebuilt with three control nodes and another class", async () => {
    console.log((await succeeds(nestor("backup", "restore", "--yes"))).all);
    expect(
      (await site.kubectl("get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "name")).split("\n"),
    ).toHaveLength(SERVERS.length);
    expect(await site.kubectl("get", "pvc", "-A", "-o", "jsonpath={.items[*].spec.storageClassName}")).toBe(
      Array(6).fill("second").join(" "),
    );
  });

  test("the rows, each run and its artifact, the repository and the image are there", async () => {
    expect(await database()).toMatchObject({ readyInstances: 3 });
    const [count, last] = (await sql("select count(*), max(id) from written where place <-> '[0,0]' = 5"))
      .split("|")
      .map(Number);
    expect(count).toBeGreaterThan(before.rows);
    expect(last).toBe(count);
    await sql("insert into written default values");
    const found = await runs();
    expect(found.length).toBeGreaterThan(before.runs);
    expect(found).not.toContain(false);
    await site.expectGiteaAndRegistry(WORD);
    await succeeds(nestor("preview", "--detailed-exitcode"));
  });
});
