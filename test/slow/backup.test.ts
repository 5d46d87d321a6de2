// A bench with data is backed up to a real S3 server, lost whole, and rebuilt. The tests run in order.
import execa from "execa";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { Repository } from "../../adapters/backup/repository";
import { wayTo } from "../../adapters/backup/scripts";
import { stackPartOf } from "../../adapters/backup/stack-part";
import { shellCommand } from "../../model/common/shell";
import { reservedAddress } from "../../model/hosts/sandbox-subnet";
import { entriesOf } from "../../adapters/system/files";
import { keepCalling, rewrite, sandboxText, soon, up } from "../support/day-two";
import { fileOfRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { given } from "../support/skip";
import { deployKeeper, inKeeper } from "../support/keeper";
import { benchOf } from "../support/mounted";
import { installPostgres, postgresContainer } from "../support/postgres-pod";
import { createProject, exits, succeeds } from "../support/project";
import { startS3, type S3Server } from "../support/s3-server";

jest.setTimeout(600_000);

/** An address of the tests' own closed network. */
const STORE = "192.0.2.77";
const WORD = randomUUID();
const BALANCES = ["a", "t", "b"].map(
  (it, at) => `select sum(${it}balance) from pgbench_${["accounts", "tellers", "branches"][at]}`,
);

const project = createProject();
const env = { PULUMI_CONFIG_PASSPHRASE: "a long passphrase" };
const bench = benchOf(project, "lab", env);
const declare = (backups: object) => rewrite(bench, sandboxText(["cp1", "node1"], { backups }));
const toS3 = () => ({
  to: "s3://backups/site",
  endpoint: s3.endpoint,
  credentials_file: "s3.env",
  keep: { last: 2, daily: 0, weekly: 0, monthly: 0 },
});
const json = async (...args: string[]) => JSON.parse((await succeeds(bench.nestor(...args, "--json"))).stdout);
const ageCheck = async () =>
  JSON.parse((await bench.nestor("audit", "--json")).stdout).checks.find(({ id }) => id === "backup/age");
const sql = (query: string) => inKeeper(bench, "db", `psql -Atc "${query}"`);
const subnet = () => bench.record()!.hosts.cp1!.address.replace(/\d+$/, "0/24");
const claims = () => bench.kubectl("get", "pvc", "-o", "jsonpath={.items[*].metadata.name}");
const transactions = async () => Number(await sql("select count(*) from pgbench_history"));
/** Before the last backup began. */
let committed: number;
let s3: S3Server;
let routing: ReturnType<typeof keepCalling>;

beforeAll(async () => {
  await execa("ip", ["address", "add", `${STORE}/32`, "dev", "lo"]);
  s3 = await startS3(["backups"], STORE);
  project.write(
    "s3.env",
    Object.entries(s3.env)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  );
  declare(toS3());
  // A sandbox's router leads nowhere, and each mount makes a new one.
  routing = keepCalling(async () => {
    const route = ["route", "replace", STORE, "via", reservedAddress(subnet(), "operator"), "dev", "uplink"];
    return !(await execa("ip", ["-netns", `nestor-${bench.record()!.id}`, ...route])).failed;
  });
  await up(bench);
  await bench.kubectl("label", "--overwrite", "namespace", "default", "pod-security.kubernetes.io/enforce=privileged");
  await installPostgres(bench, "node1");
  await Promise.all([
    deployKeeper(bench, "files", "cp1"),
    deployKeeper(bench, "db", "node1", await postgresContainer()),
  ]);
  await inKeeper(bench, "files", `echo ${WORD} >/data/word; head -c 8000000 /dev/urandom >/data/bulk`);
  await bench.kubectl("create", "secret", "generic", "precious", `--from-literal=word=${WORD}`);
  await soon(() => inKeeper(bench, "db", "pgbench -iq"));
});

afterAll(async () => {
  await routing?.stop();
  await bench.tearDown();
  await s3?.stop();
  await execa("ip", ["address", "delete", `${STORE}/32`, "dev", "lo"]);
  project.remove();
});

test("the mount ends with a first backup, and the control node takes the next by itself", async () => {
  expect(await ageCheck()).toMatchObject({ status: "ok" });
  expect(await bench.onNode("cp1", "systemctl", "list-timers")).toContain("nestor-backup.timer");
  await bench.onNode(
    "cp1",
    "sh",
    "-c",
    "sed 's/unlessNewerThan/always/' /etc/nestor/backup/settings.json | nestor-backup",
  );
  expect((await json("backup", "ls")).backups).toMatchObject([{ by: "cp1" }, { by: "cp1" }]);
  expect((await json("backup", "verify")).volumes.map(({ node }) => node).sort()).toEqual(["cp1", "node1"]);
  expect(await bench.onNode("cp1", "sh", "-c", "cat /etc/nestor/backup/*")).not.toContain(env.PULUMI_CONFIG_PASSPHRASE);
});

test("one changed byte fails verify, and the restore of that backup alone", async () => {
  declare({ to: "kept" });
  const data = path.join(project.root, "kept/lab/data");
  const packs = () =>
    entriesOf(data).flatMap((part) => entriesOf(path.join(data, part)).map((it) => path.join(data, part, it)));
  const first = await json("backup", "create");
  const ofFirst = packs();
  // Pruning merges the small packs of both backups, so the byte is changed in a large one.
  await inKeeper(bench, "files", "head -c 8000000 /dev/urandom >/data/bulk");
  await succeeds(bench.nestor("backup", "create"));
  await succeeds(bench.nestor("backup", "verify"));
  const pack = packs().find((it) => !ofFirst.includes(it) && fs.statSync(it).size > 8_000_000)!;
  const bytes = fs.readFileSync(pack);
  bytes[bytes.length >> 1]! ^= 1;
  fs.writeFileSync(pack, bytes);
  expect((await exits(1, bench.nestor("backup", "verify"))).stderr).toContain("damaged");
  expect((await exits(1, bench.nestor("backup", "restore", "--yes"))).stderr).toContain("damaged");
  expect((await exits(2, bench.nestor("backup", "restore", first.id, "--yes"))).stderr).toMatch(/is whole[^]*is alive/);
});

test("backups under load add only what changed, follow the rule, and take a new passphrase", async () => {
  declare(toS3());
  const load = keepCalling(async () => Boolean(await inKeeper(bench, "db", "pgbench -n -c 2 -R 200 -T 10")));
  await succeeds(bench.nestor("backup", "create"));
  committed = await transactions();
  const last = await json("backup", "create");
  await load.stop();
  expect(committed).toBeGreaterThan(0);
  expect(await transactions()).toBeGreaterThan(committed);
  expect(load.outcomes).not.toContain(false);
  expect(last.addedBytes).toBeLessThan(8_000_000);
  expect(last.volumes.map(({ copy }) => copy.consistent)).toEqual([true, true]);
  expect(last.bytes).toBeGreaterThan(40_000_000);
  expect((await json("backup", "ls")).backups.map(({ by }) => by === "cp1")).toEqual([false, false]);

  project.write("next.txt", "another passphrase\n");
  await succeeds(bench.nestor("stack", "passphrase", "--new-file", "next.txt", "--yes"));
  await exits(2, bench.nestor("backup", "ls"));
  env.PULUMI_CONFIG_PASSPHRASE = "another passphrase";
});

test("while S3 is down, `up` fails, and has repaired another phase first", async () => {
  declare({ ...toS3(), endpoint: `http://${STORE}:9` });
  await bench.kubectl("delete", "deployment", "-n", "local-path-storage", "local-path-provisioner");
  const { stderr } = await exits(1, bench.nestor("up", "--yes")).finally(() => declare(toS3()));
  expect(stderr).toMatch(/storage-simple: done[^]*can't be used/);
  await bench.kubectl("rollout", "status", "-n", "local-path-storage", "deployment/local-path-provisioner");
  await up(bench);
});

test("a cluster that is alive is refused", async () => {
  expect((await exits(2, bench.nestor("backup", "restore", "--yes"))).stderr).toContain("is alive");
});

test("from the topology, the backup and the passphrase alone, it comes back, at other addresses", async () => {
  const before = { claims: await claims(), subnet: subnet(), record: bench.record()! };
  await succeeds(bench.nestor("destroy", "--yes"));
  for (const lost of [".nestor", "Pulumi.lab.yaml"]) fs.rmSync(path.join(project.root, lost), { recursive: true });
  await execa("ip", ["route", "add", "blackhole", before.subnet]);

  await succeeds(bench.nestor("backup", "restore", "--yes"));
  expect(subnet()).not.toBe(before.subnet);
  expect(bench.record()).toMatchObject({ id: before.record.id, fingerprint: before.record.fingerprint });
  expect(await bench.readyNodes()).toEqual(["cp1", "node1"]);
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  expect(await claims()).toBe(before.claims);
  expect(atob(await bench.kubectl("get", "secret", "precious", "-o", "jsonpath={.data.word}"))).toBe(WORD);
  expect(await soon(() => inKeeper(bench, "files", "cat /data/word"))).toBe(WORD);

  await installPostgres(bench, "node1");
  await bench.kubectl("delete", "pod", "-l", "app=db");
  expect(await soon(transactions)).toBeGreaterThan(committed);
  const sums = await Promise.all([...BALANCES, "select sum(delta) from pgbench_history"].map(sql));
  expect(new Set(sums).size).toBe(1);
  await inKeeper(bench, "db", "pg_amcheck --install-missing --heapallindexed postgres");
});

given(
  hasFirstRelease,
  "the history of Git",
  test,
)("a backup that the scripts of 0.2.0 took is listed, verified and restored", async () => {
  const script = (file: string) => fileOfRelease(SECOND_RELEASE, `artifacts/${file}`);
  const stack = project.stack("lab");
  const part = shellCommand(["sudo", "python3", "-c", script("backup/part.py")]);
  const nodes = await Promise.all(
    ["cp1", "node1"].map(async (node) => [node, { ssh: (await wayTo(stack, node)).ssh, part }]),
  );
  const repository = new Repository(stack, env.PULUMI_CONFIG_PASSPHRASE);
  const settings = {
    restic: repository.command,
    env: {},
    nodes: Object.fromEntries(nodes),
    controls: ["cp1"],
    snapshotScript: script("ansible/roles/etcd_snapshots/files/etcd-snapshot"),
    stack: await stackPartOf(stack, env.PULUMI_CONFIG_PASSPHRASE),
    keep: { last: 2 },
  };
  await inKeeper(bench, "files", "echo earlier >/data/format");
  await bench.kubectl("delete", "deployment/db", "pvc/db");
  const [former] = (await json("backup", "ls")).backups.slice(-1);
  const taken = await execa("python3", ["-c", script("backup/take.py")], {
    env: repository.env,
    input: JSON.stringify(settings),
  });
  expect((await json("backup", "ls")).backups.map(({ id }) => id)).toEqual([former.id, taken.stdout]);
  expect(await json("backup", "verify")).toMatchObject({ format: 1 });
  // Its rule has spared the packs of the one before.
  await succeeds(bench.nestor("backup", "verify", former.id));
  await succeeds(bench.nestor("destroy", "--yes"));
  await succeeds(bench.nestor("backup", "restore", "--yes"));
  expect(await soon(() => inKeeper(bench, "files", "cat /data/word /data/format"))).toBe(`${WORD}\nearlier`);
});
