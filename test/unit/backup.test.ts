import execa from "execa";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { backendAt } from "../../adapters/stack/backend";
import { packageRoot } from "../../adapters/system/project";
import { backupsIn, chooseBackup, judgeAge, missingParts } from "../../model/backup/catalogue";
import { refuseHostsInUse, refuseSilentHosts, refuseUnfitTopology } from "../../model/backup/restorable";
import { scheduleFiles } from "../../model/backup/schedule";
import { given } from "../support/skip";
import { topologyOf } from "../support/topology";

const SCRIPTS = path.join(packageRoot, "artifacts/backup");
const record: any = { stack: "test", id: "0123456789abcdef", driver: "lima" };
const volume = { name: "pvc-1", claim: "app/data", node: "node1", path: "/data", onHost: true };
const manifest: any = { version: topologyOf().kubernetesVersion, volumes: [volume] };
const snapshot = (id: string, file: string, time = "2026-01-01T00:00:00Z") => ({
  id: file,
  time,
  hostname: "cp1",
  paths: [`/${file}`],
  tags: [`backup=${id}`],
});

describe("the keys", () => {
  const S3 = { to: "s3://bucket/site/", endpoint: "https://s3.example.org", credentials_file: "~/s3.env" };

  test("S3 is backed up daily, and a folder only when asked", () => {
    expect(topologyOf({ backups: S3 }).backups).toMatchObject({
      to: "s3://bucket/site",
      credentialsFile: "/home/test/s3.env",
      schedule: "daily",
      maxAgeHours: 48,
    });
    expect(topologyOf({ backups: { to: "kept" } }).backups).toMatchObject({ schedule: undefined, maxAgeHours: 168 });
  });

  test.each([
    [{ backups: { to: "s3://bucket" } }, /endpoint[^]*credentials_file/],
    [{ backups: { schedule: "daily" } }, /nowhere to go/],
    [{ backups: { to: "kept", schedule: "daily" } }, /can't reach that folder/],
    [{ backups: { to: "gs://bucket" } }, /or a folder/],
    [{ backups: { to: "kept", keep: { last: 0 } } }, /from 1 to/],
    [{ backend: { url: "postgres://me:word@db.example.org/state" } }, /no password/],
  ])("%j is refused", (file, words) => expect(() => topologyOf(file)).toThrow(words));

  test.each(["postgres://me:hidden@db.example.org/state", "postgres://db.example.org/state?user=me&password=hidden"])(
    "the name of the backend %s has no password",
    (url) => expect(backendAt(url, "/project")).toMatchObject({ url, name: expect.not.stringContaining("hidden") }),
  );
});

test("parts with no manifest are no backup, and a manifest with a part missing is found out", () => {
  const backups = backupsIn([snapshot("a", "stack.json"), snapshot("a", "manifest.json"), snapshot("b", "stack.json")]);
  expect(backups.map(({ id }) => id)).toEqual(["a"]);
  expect(missingParts(backups[0]!, manifest)).toEqual(["control-plane.tar", "volume-pvc-1.tar"]);
  expect(() => chooseBackup(backups, "b", "kept")).toThrow(/no backup b/);
  const ages = ["2026-01-02T23:00:00Z", "2026-01-03T01:00:00Z"].map(
    (now) => judgeAge(backups[0], 48, Date.parse(now)).ok,
  );
  expect(ages).toEqual([true, false]);
});

test("a restore refuses another stack's hosts, live members unless they are its own, and an unfit topology", () => {
  const hosts = (marker: string, runsKubernetes: boolean) => [{ node: "node1", marker, runsKubernetes }];
  expect(() => refuseHostsInUse(record, hosts("test ffffffffffffffff", false), ["node1"])).toThrow(/another stack/);
  expect(() => refuseHostsInUse(record, hosts("test 0123456789abcdef", true), [])).toThrow(/is alive/);
  expect(() => refuseHostsInUse(record, hosts("", true), ["node1"])).toThrow(/is alive/);
  expect(() => refuseHostsInUse(record, hosts("test 0123456789abcdef", true), ["node1"])).not.toThrow();
  expect(() => refuseSilentHosts([{ node: "node1", reason: "no route" }])).toThrow(/node1 does not answer/);
  expect(() => refuseUnfitTopology(topologyOf(), manifest, record)).not.toThrow();
  const other = topologyOf({ nodes: [{ name: "solo", roles: ["control"] }], kubernetes: { version: "1.33.4" } });
  expect(() => refuseUnfitTopology(other, manifest, record)).toThrow(/kubernetes\.version[^]*belongs on node1/);
});

test("a worker gets no key and no state, and control nodes take turns", () => {
  const keys = { password: "the password", ssh: "the key" };
  const schedule: any = { period: "daily", peers: [], controls: ["cp1", "cp2"], scripts: { part: "script" }, keys };
  expect(scheduleFiles("node1", schedule).flatMap(({ content }) => content ?? [])).toEqual(["script"]);
  expect(scheduleFiles("cp2", schedule).at(-1)!.content).toContain("OnCalendar=01:09:30");
  expect(scheduleFiles("cp1", undefined).filter(({ absent }) => !absent)).toEqual([]);
});

test("of Ceph's volumes, Gitea's and the primary's are copied, the primary's last, and the rest are named", async () => {
  const claims = { primary: { "cnpg.io/instanceRole": "primary" }, replica: {}, gitea: { app: "gitea" } };
  const volumes = Object.keys(claims).map((name) => ({
    metadata: { name },
    spec: { csi: { driver: "rook-ceph.rbd.csi.ceph.com" }, claimRef: { namespace: "app", name } },
    status: { phase: "Bound" },
  }));
  const pods = Object.entries(claims).map(([uid, labels]) => ({
    metadata: { namespace: "app", uid, labels },
    spec: { nodeName: "node1", volumes: [{ persistentVolumeClaim: { claimName: uid } }] },
  }));
  const buckets = [{ metadata: { namespace: "app", name: "lake" }, spec: {} }];
  const code = "import json, sys, part; print(json.dumps(part.sort_out(*json.load(sys.stdin))))";
  const sorted = JSON.parse(
    (await execa("python3", ["-Bc", code], { cwd: SCRIPTS, input: JSON.stringify([volumes, pods, buckets]) })).stdout,
  );
  expect(sorted.volumes).toMatchObject([
    { name: "gitea", onHost: false },
    { name: "primary", pods: ["primary"] },
  ]);
  expect(sorted.notCopied).toMatchObject([{ name: "replica", why: "it is in Ceph" }, { name: "bucket lake" }]);
});

const EDITS = [
  "echo new >a/early; rm z/late; echo 5 >born; ln -s born link",
  "rm -r a",
  "rm -r z/sub; mkdir -p n/m; echo 6 >n/m/f",
  "mv a c",
  "mv z c",
  "rm -r z; mv a z",
  "mv a t; mv z a; mv t z",
  "mv a/sub z/other; chmod 700 z",
  "rm -r a; echo 7 >a",
  "rm a/early; mkdir a/early; echo 8 >a/early/f",
];

given(
  process.platform === "linux" && process.getuid?.() === 0,
  "root on Linux",
  describe,
)("a volume that changes while it is read", () => {
  test.concurrent.each(EDITS)("comes back as it was at the end, after %s", async (edit) => {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-volume-"));
    const part = (request: object, options: object) =>
      execa("python3", [`${SCRIPTS}/part.py`, JSON.stringify(request)], options);
    const sh = async (script: string) => (await execa("sh", ["-ec", script], { cwd: folder })).stdout;
    const listing = (name: string) =>
      sh(`cd ${name}; find . -printf '%p %m %U %y\\n' -type f -exec md5sum {} + | sort`);
    try {
      await sh(`mkdir -p live/a/sub live/m live/z/sub back; cd live
        for file in a/early a/sub/x z/late z/sub/y; do echo $file >$file; done; chown -R 7 .; chmod 750 .`);
      fs.writeFileSync(path.join(folder, "live/m/bulk"), randomBytes(4_000_000));
      // What is newer than that is copied again in any case.
      await sleep(2100);
      const reading = part({ do: "volume", path: `${folder}/live`, pods: [] }, { buffer: false });
      // tar now waits for us, in the middle of `bulk`.
      await once(reading.stdout!, "readable");
      await sh(`cd live; ${edit}`);
      const [input] = await Promise.all([buffer(reading.stdout!), reading]);
      await part({ do: "unpack", path: `${folder}/back` }, { input });
      expect(await listing("back")).toBe(await listing("live"));
      expect(fs.readdirSync(folder)).toContainEqual(expect.stringMatching(/^back\.before-restore-/));
    } finally {
      fs.rmSync(folder, { recursive: true });
    }
  });
});

test.each([
  ["nothing recent", [""], { due: true, waits: 0 }],
  ["a whole backup", ["part manifest"], { due: false, waits: 0 }],
  [
    "a backup that goes on",
    ["part", "part lock", "part lock", "part part", "part part manifest"],
    { due: false, waits: 4 },
  ],
  ["a backup that has died", ["part", "part lock", "part"], { due: true, waits: 2 }],
])("a control node's turn, where the repository shows %s", async (_, states, expected) => {
  const code = `import json, sys, take
states, waits = [state.split() for state in json.load(sys.stdin)], []
take.time.sleep = waits.append
backup = take.Backup({"stack": {"files": {"identity.json": '{"id": "a"}'}}})
recent = take.stamp(180)
backup.restic = lambda *args: "id" if args[0] == "list" and "lock" in states[len(waits)] else ""
backup.snapshots = lambda: [(take.stamp(7200), True, "old")] + [
    (recent, word == "manifest", n) for n, word in enumerate(states[len(waits)]) if word != "lock"]
print(json.dumps({"due": backup.is_due(0.8), "waits": len(waits)}))`;
  const { stdout } = await execa("python3", ["-Bc", code], { cwd: SCRIPTS, input: JSON.stringify(states) });
  expect(JSON.parse(stdout)).toEqual(expected);
});
