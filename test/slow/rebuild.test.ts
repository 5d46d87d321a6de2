// Gitea, the registry, SeaweedFS and a user's claims on two classes, from a backup to other servers. The tests run in order.
import { randomUUID } from "node:crypto";
import { reservedAddress } from "../../model/hosts/sandbox-subnet";
import { soon, up } from "../support/day-two";
import { deployKeeper, inKeeper } from "../support/keeper";
import { createProject, exits, succeeds } from "../support/project";
import { BRICK_IMAGES, SERVERS, startServers, type Servers } from "../support/rebuilt-site";
import { startS3, type S3Server } from "../support/s3-server";

jest.setTimeout(900_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { seaweedfs } from "./components/phases/monitoring/seaweedfs";
import { mergeBricks } from "./components/bricks/merge";
// Gitea alone needs no certificate.
const none = { name: "cert-manager", plan: () => mergeBricks() };
export = () => mountStack({ phases: [none, { name: "store", needs: ["storage-simple"], plan: (it) => mergeBricks(seaweedfs(it)) }] });
`;
const WORD = randomUUID();
const FILE = { layers: ["registry", "gitops"], without: ["argocd"], exposition: { mode: "none" } };
/** It keeps two counters in step, and notes the time of each round. */
const BUSY = `mkdir -p /data/many; cd /data; n=0
while :; do n=$((n + 1)); echo $n >t; mv t a; echo $n >many/$((n % 50)); echo $n >t; mv t z; cut -d' ' -f1 /proc/uptime >>/tmp/times; sleep 0.1; done`;
const OBJECT = "http://127.0.0.1:8888/buckets/runs/a%20model.txt";

let site: Servers;
let s3: S3Server;
const nestor = (...args: string[]) => site.prod.nestor(...args);
const declare = (rest = {}) => {
  const backups = { to: "s3://backups", endpoint: s3.endpoint, credentials_file: "s3.env", skip: ["default/cache"] };
  site.declare({ classes: ["second"], backups, ...rest });
};
const inStore = (...command: string[]) => site.kubectl("exec", "-n", "s3", "deployment/seaweedfs", "--", ...command);
const classes = async () =>
  (
    await site.kubectl(
      "get",
      "pvc",
      "-A",
      "--no-headers",
      "-o",
      "custom-columns=:.metadata.name,:.spec.storageClassName,:.status.phase",
    )
  )
    .split("\n")
    .map((row) => row.split(/\s+/).join(" "));

async function scale(namespace: string, name: string, replicas: number) {
  await site.kubectl("scale", "-n", namespace, `deployment/${name}`, `--replicas=${replicas}`);
  if (replicas > 0) await site.kubectl("rollout", "status", "-n", namespace, `deployment/${name}`);
  else
    await soon(async () =>
      expect(await site.kubectl("get", "pods", "-n", namespace, "-l", `app=${name}`, "-o", "name")).toBe(""),
    );
}

beforeAll(async () => {
  site = await startServers(createProject({ index: PROGRAM }), FILE);
  await site.hosts.supply(BRICK_IMAGES);
  s3 = await startS3(["backups"], reservedAddress(site.hosts.spareAddress.replace(/\d+$/, "0/24"), "operator"));
  site.prod.project.write(
    "s3.env",
    Object.entries(s3.env)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  );
  declare();
});

afterAll(() => Promise.all([site?.stop(), s3?.stop()]));

test("its mount ends with a first backup, which has the volumes of the other phases", async () => {
  await up(site.prod);
  expect((await site.json("backup", "ls")).backups).toMatchObject([{ by: "srv1", isWhole: true }]);
  expect(await site.hosts.exec("srv1", ["journalctl", "-u", "nestor-backup"])).toContain(
    "the volume of gitea/gitea-data",
  );
});

test("it takes data", async () => {
  await Promise.all([
    deployKeeper(site.prod, "busy", "srv2", { script: BUSY, storageClassName: "second" }),
    deployKeeper(site.prod, "idle", "srv3", { storageClassName: "second" }),
    deployKeeper(site.prod, "cache", "srv1"),
    site.fillGiteaAndRegistry(WORD),
  ]);
  await inKeeper(site.prod, "idle", `echo ${WORD} >/data/word`);
  await inKeeper(site.prod, "cache", "echo spare >/data/word");
  await scale("default", "idle", 0);
  await inStore(
    "sh",
    "-c",
    `echo s3.bucket.create -name runs | weed shell -master=127.0.0.1:9333 -filer=127.0.0.1:8888; echo ${WORD} >'/tmp/a model.txt'; weed filer.copy '/tmp/a model.txt' http://127.0.0.1:8888/buckets/runs/`,
  );
  expect(await inStore("wget", "-qO-", OBJECT)).toBe(WORD);
});

test("a rehearsal fails on a backup whose bytes are whole and whose Gitea can't start, and `audit` says so", async () => {
  const onDisk = (script: string) =>
    Promise.all(
      SERVERS.map((host) =>
        site.hosts.exec(host, [
          "sh",
          "-c",
          `cd /opt/local-path-provisioner/*_gitea-data 2>/dev/null || exit 0; ${script}`,
        ]),
      ),
    );
  await scale("gitea", "gitea", 0);
  await onDisk("mkdir /root/db; mv gitea.db* /root/db; yes | head -c 65536 >gitea.db; chown 1000 gitea.db");
  await succeeds(nestor("backup", "create")).finally(() => onDisk("mv /root/db/* .; rmdir /root/db"));
  await scale("gitea", "gitea", 1);
  await succeeds(nestor("backup", "verify"));
  expect((await exits(1, nestor("backup", "rehearse"))).stderr).toMatch(
    /Gitea does not work on the backup[^]*not a database/,
  );
  expect(await site.check("backup/rehearsal")).toMatchObject({ status: "fail" });
});

test("a backup holds every claim, in use or idle, and every bucket, and pauses no pod for five seconds", async () => {
  const { volumes, buckets, skipped } = await site.json("backup", "create");
  expect(volumes.map(({ claim, copy }: any) => `${claim} ${copy.consistent}`)).toEqual(
    ["default/busy", "default/idle", "gitea/gitea-data", "registry/registry-pvc"].map((claim) => `${claim} true`),
  );
  expect([buckets.map(({ name }: any) => name), skipped]).toEqual([["runs"], ["default/cache"]]);
  const times = (await inKeeper(site.prod, "busy", "cat /tmp/times")).split("\n").map(Number);
  expect(Math.max(...times.slice(1).map((time, at) => time - times[at]!))).toBeLessThan(5);
});

test("a rehearsal of that one works, and leaves nothing behind", async () => {
  const volumes = () => site.kubectl("get", "pv,namespaces", "-o", "name");
  const before = await volumes();
  expect((await site.json("backup", "rehearse")).tried).toEqual([
    expect.stringMatching(/^Gitea: it serves \d users, and its [1-9] repositories are sound$/),
  ]);
  await soon(async () => expect(await volumes()).toBe(before));
  expect(await site.check("backup/rehearsal")).toMatchObject({
    status: "ok",
    detail: expect.stringContaining("last worked"),
  });
});

test("one claim is restored beside the live one, and never over another", async () => {
  const restore = (claim: string) => nestor("backup", "restore", "--claim", claim, "--yes");
  expect((await exits(1, restore("default/cache"))).stderr).toContain("It has default/busy");
  await succeeds(restore("default/idle"));
  await deployKeeper(site.prod, "idle-restored", "srv3", { storageClassName: "second" });
  expect(await inKeeper(site.prod, "idle-restored", "cat /data/word")).toBe(WORD);
  await exits(2, restore("default/idle"));
});

test("the servers are wiped", async () => {
  await site.wipe();
  declare({ controls: 3, classes: ["second", "third"], storage: { class: "third" } });
});

test("they are rebuilt with three control nodes and another class", async () => {
  console.log((await succeeds(nestor("backup", "restore", "--yes"))).all);
  expect(await site.kubectl("get", "nodes", "-l", "node-role.kubernetes.io/control-plane", "-o", "name")).toBe(
    SERVERS.map((name) => `node/${name}`).join("\n"),
  );
});

test("all that was backed up is there, in new claims", async () => {
  await soon(async () =>
    expect(await classes()).toEqual(
      [
        "busy second",
        "cache local-path",
        "idle second",
        "gitea-data third",
        "registry-pvc third",
        "seaweedfs-data third",
      ].map((it) => `${it} Bound`),
    ),
  );
  expect((await site.kubectl("get", "pv", "-o", "name")).split("\n")).toHaveLength(6);
  await site.expectGiteaAndRegistry(WORD);
  expect(await inStore("wget", "-qO-", OBJECT)).toBe(WORD);
  await scale("default", "idle", 1);
  expect(await inKeeper(site.prod, "idle", "cat /data/word")).toBe(WORD);
  expect(await soon(() => inKeeper(site.prod, "cache", "ls /data"))).toBe("");
  await succeeds(nestor("preview", "--detailed-exitcode"));
});
