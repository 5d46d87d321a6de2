import execa from "execa";
import path from "node:path";
import { backendAt } from "../../adapters/stack/backend";
import { packageRoot } from "../../adapters/system/project";
import { backupsIn, chooseBackup, judgeAge, missingParts } from "../../model/backup/catalogue";
import {
  needsNewCeph,
  refuseHostsInUse,
  refuseUnreachableHosts,
  refuseUnfitTopology,
} from "../../model/backup/restorable";
import { scheduleFiles } from "../../model/backup/schedule";
import { topologyOf } from "../support/topology";

const SCRIPTS = path.join(packageRoot, "artifacts/backup");
const record: any = { stack: "test", id: "0123456789abcdef", driver: "lima" };
const volume = { name: "pvc-1", claim: "app/data", node: "node1", path: "/data", onHost: true };
const manifest: any = { version: topologyOf().kubernetesVersion, volumes: [volume], buckets: [] };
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
    expect(topologyOf({ backups: "none" })).toMatchObject({ backups: undefined, declinesBackups: true });
  });

  test.each([
    [{ backups: { to: "s3://bucket" } }, /endpoint[^]*credentials_file/],
    [{ backups: "off" }, /a mapping/],
    [{ backups: { to: "none", schedule: "daily" } }, /takes no other key/],
    [{ backups: { to: "kept", node_credentials_file: "keys" } }, /is a folder/],
    [{ backups: { schedule: "daily" } }, /nowhere to go/],
    [{ backups: { to: "kept", schedule: "daily" } }, /can't reach that folder/],
    [{ backups: { to: "gs://bucket" } }, /or a folder/],
    [{ backups: { to: "kept", skip: ["cache"] } }, /NAMESPACE\/CLAIM or bucket:NAME/],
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
  expect(() => refuseUnreachableHosts([{ node: "node1", reason: "no route" }])).toThrow(/node1 does not answer/);
  expect(() => refuseUnfitTopology(topologyOf(), manifest, record)).not.toThrow();
  const other = topologyOf({ nodes: [{ name: "solo", roles: ["control"] }], kubernetes: { version: "1.33.4" } });
  expect(() => refuseUnfitTopology(other, manifest, record)).toThrow(/kubernetes\.version is 1.33.4/);
});

test("blank disks get a new Ceph, OSDs with a monitor's store stay, and OSDs with none are refused and spared", () => {
  const node = (osds: string[], hasMonitor: boolean, unknown: string[] = []) => ({
    osds,
    hasMonitor,
    unknown,
    blank: osds.length + unknown.length > 0 ? [] : ["/dev/sdb"],
  });
  expect(needsNewCeph({ a: node([], true, ["/dev/sdb"]) })).toBe(false);
  expect(() => needsNewCeph({ a: node([], false, ["/dev/sdb"]) })).toThrow("a has no blank disk at /dev/sdb");
  expect(() => needsNewCeph({ a: node([], false), b: node([], false), c: node(["/dev/sdb"], true) })).toThrow(
    "a, b are blank",
  );
  expect(needsNewCeph({ a: node([], true), b: node([], false) })).toBe(true);
  expect(needsNewCeph({ a: node([], true), b: node(["/dev/sdb"], false) })).toBe(false);
  expect(() => needsNewCeph({ a: node([], false), b: node(["/dev/sdb"], false) })).toThrow(
    /b has Ceph's data on \/dev\/sdb[^]*Do not wipe/,
  );
});

test("a worker gets no key and no state, and control nodes take turns", () => {
  const keys = { repository: "the password", ssh: "the key", copies: "another" };
  const schedule: any = {
    backups: { period: "daily" },
    holders: { cp1: ["node1"] },
    peers: [],
    controls: ["cp1", "cp2"],
    scripts: { part: "script" },
    keys,
  };
  expect(scheduleFiles("node1", schedule).flatMap(({ content }) => content ?? [])).toEqual(["script"]);
  expect(scheduleFiles("cp2", schedule).at(-1)!.content).toContain("OnCalendar=01:09:30");
  expect(scheduleFiles("cp1", undefined).filter(({ absent }) => !absent)).toEqual([]);
});

test.each([
  ["nothing recent", [""], { due: true, waits: 0 }],
  ["a whole backup", ["part manifest"], { due: false, waits: 0 }],
  [
    "a backup that goes on",
    ["part", "part lock", "part lock", "part part", "part part manifest"],
    { due: false, waits: 4 },
  ],
  ["an incomplete backup", ["part incomplete"], { due: true, waits: 0 }],
  ["a backup that has died", ["part", "part lock", "part"], { due: true, waits: 2 }],
])("a control node's turn, where the repository shows %s", async (_, states, expected) => {
  const code = `import json, sys, take
states, waits = [state.split() for state in json.load(sys.stdin)], []
take.time.sleep = waits.append
backup = take.Backup({"stack": {"files": {"identity.json": '{"id": "a"}'}}})
recent = take.stamp(180)
backup.restic = lambda *args: "id" if args[0] == "list" and "lock" in states[len(waits)] else ""
FILES = {"manifest": take.MANIFEST, "incomplete": take.INCOMPLETE}
backup.snapshots = lambda: [take.Snapshot("old", take.MANIFEST, take.stamp(7200), None, [])] + [
    take.Snapshot(n, FILES.get(word, word), recent, None, []) for n, word in enumerate(states[len(waits)]) if word != "lock"]
print(json.dumps({"due": backup.is_due(0.8), "waits": len(waits)}))`;
  const { stdout } = await execa("python3", ["-Bc", code], { cwd: SCRIPTS, input: JSON.stringify(states) });
  expect(JSON.parse(stdout)).toEqual(expected);
});
