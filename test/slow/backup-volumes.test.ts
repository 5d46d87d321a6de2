// Folders go through the real scripts into a real repository, and come back. The tests run in order.
import execa from "execa";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { missingParts } from "../../model/backup/catalogue";
import { claimAt, localBackups, type LocalBackups } from "../support/local-backups";
import { fileOfRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { succeeds } from "../support/project";
import { given } from "../support/skip";

jest.setTimeout(240_000);

let local: LocalBackups;
let restores = 0;
const sh = async (script: string) => (await execa("sh", ["-ec", script], { cwd: local.root })).stdout;
const settle = () => sleep(1100);
const listing = (folder: string) =>
  sh(`cd ${folder}; find . -printf '%p %m %U:%G %y %l %T@\\n' -type f -printf '%p %n\\n' -exec md5sum {} + | sort`);

async function restored(id?: string) {
  const [source, folder] = [await local.open(id), `back-${++restores}`];
  expect(missingParts(source.backup, source.manifest)).toEqual([]);
  await local.putVolume(local.stack, source, source.manifest.volumes[0]!, {
    node: "node1",
    direct: true,
    path: local.inside(folder),
  });
  return folder;
}

async function backUp(settings?: object) {
  const source = await local.open((await succeeds(local.take(settings))).stdout);
  return { id: source.backup.id, ...source.manifest.volumes[0]!.copy! };
}

beforeAll(async () => {
  local = await localBackups();
  local.declareClaims(claimAt("data", local.inside("live")));
  await sh(`mkdir -p live/a/sub live/bulk live/empty; cd live
    for n in $(seq 100); do head -c 100000 /dev/urandom >bulk/$n; done
    echo one >a/sub/x; ln a/sub/x a/linked; ln -s /etc/passwd outside; mkfifo pipe; : >nothing
    echo odd >"$(printf 'a/not utf8 \\377\\nname')"; truncate -s 50M holes; echo end >>holes
    chown -R 7:8 a; chmod 2750 . a; chmod 4755 a/sub/x
    python3 -c 'import os; os.setxattr("nothing", "user.note", b"kept")'`);
  await settle();
});

afterAll(() => local.remove());

test("every kind of file comes back, with its owner, mode, time, links, attributes and holes", async () => {
  expect(await backUp()).toMatchObject({ consistent: true });
  const folder = await restored();
  expect(await listing(folder)).toBe(await listing("live"));
  expect(await sh(`python3 -c 'import os; print(os.getxattr("${folder}/nothing", "user.note"))'`)).toBe("b'kept'");
  expect(fs.statSync(local.inside(folder, "holes")).blocks).toBeLessThan(1000);
});

test("a night in which one file in a hundred has changed reads that file, and outlives the backup that read the rest", async () => {
  await sh(
    "cd live; head -c 100000 /dev/urandom >bulk/7; rm bulk/8; rm -r a/sub; mkdir nothing.d; mv a nothing.d/moved",
  );
  await settle();
  const copy = await backUp({ keep: { last: 1 } });
  expect(copy.readBytes).toBeGreaterThanOrEqual(100_000);
  expect(copy.readBytes).toBeLessThan(101_000);
  expect((await local.repository.backups()).map(({ id }) => id)).toEqual([copy.id]);
  expect(await listing(await restored())).toBe(await listing("live"));
});

test("a pack that is mostly dead is read anew, and its room is freed", async () => {
  await sh("cd live; rm holes bulk/[1-8]?");
  await settle();
  const { packs } = await backUp({ keep: { last: 1 } });
  expect(packs).toHaveLength(2);
  const stored = JSON.parse(await local.repository.run(["snapshots", "--json", "--path", "/volume-pvc-data.tar"]));
  expect(stored.map(({ tags }: any) => tags[0])).toEqual(packs.map((id) => `pack=${id}`));
  expect(await listing(await restored())).toBe(await listing("live"));
});

test("what can't be copied is named, and fails a backup that keeps the rest and pushes none out, unless it is skipped", async () => {
  const [whole] = await local.repository.backups();
  const block = claimAt("disk", "", { spec: { volumeMode: "Block" } });
  local.declareClaims(claimAt("data", local.inside("live")), claimAt("gone", local.inside("nowhere")), block);
  const { exitCode, stderr } = await local.take({ keep: { last: 1 } });
  expect([exitCode, stderr]).toEqual([
    1,
    expect.stringMatching(/app\/disk: it is a block device[^]*app\/gone: .*is missing/),
  ]);
  const all = await local.repository.backups();
  expect(all.map(({ isWhole }) => isWhole)).toEqual([true, false]);
  expect((await local.open()).backup.id).toBe(whole!.id);
  expect(await listing(await restored(all[1]!.id))).toBe(await listing("live"));

  expect(await backUp({ keep: { last: 1 }, skip: ["app/g*", "app/disk"] })).toMatchObject({ readBytes: 0 });
  expect((await local.open()).manifest.skipped).toEqual(["app/disk", "app/gone"]);
  expect(await local.repository.backups()).toHaveLength(1);
});

test("a pack that is lost is found out, and the next backup reads its files again", async () => {
  local.declareClaims(claimAt("data", local.inside("live")));
  const { backup, manifest } = await local.open();
  const lost = Object.keys(backup.parts).findLast((part) => part.includes("/"))!;
  await local.repository.run(["forget", backup.parts[lost]!]);
  expect(missingParts((await local.open()).backup, manifest)).toEqual([lost]);
  await backUp();
  expect(await listing(await restored())).toBe(await listing("live"));
});

test("a restore keeps what the folder had", async () => {
  await sh(`mkdir back-${restores + 1}; echo mine >back-${restores + 1}/bulk`);
  expect(await sh(`cat ${await restored()}/.before-restore-*/bulk`)).toBe("mine");
});

given(
  hasFirstRelease,
  "the history of Git",
  test,
)("a backup that the scripts of 0.2.0 took is listed and restored, and their rule spares the newer packs", async () => {
  const script = (file: string) => fileOfRelease(SECOND_RELEASE, `artifacts/backup/${file}`);
  const { volume, claim } = claimAt("data", local.inside("live"));
  const annotations = { "pv.kubernetes.io/provisioned-by": "rancher.io/local-path" };
  local.declareClaims({ claim, volume: { ...volume, metadata: { ...volume.metadata, annotations } } });
  const newer = await backUp({ keep: { last: 1 } });
  const settings = { env: {}, snapshotScript: "", keep: { last: 2 } };
  const { stdout: id } = await succeeds(local.take(settings, { take: script("take.py"), part: script("part.py") }));
  expect((await local.open()).manifest.format).toBe(1);
  for (const one of [id, newer.id]) expect(await listing(await restored(one))).toBe(await listing("live"));
});

describe("a volume whose pod writes all the time", () => {
  let writer: execa.ExecaChildProcess;
  /** It stops the writer as containerd's freezer would, `slowly` or not. */
  const provideCtr = (slowly: string) =>
    local.program(
      "ctr",
      `case $3:$4 in
  containers:*) echo one ;;
  tasks:list) echo one 1 RUNNING ;;
  tasks:pause) kill -STOP ${writer.pid}; echo pause >>${local.inside("calls")}; ${slowly} ;;
  tasks:resume) kill -CONT ${writer.pid}; echo resume >>${local.inside("calls")} ;;
esac`,
    );

  beforeAll(() => {
    const script =
      "import itertools, os, time\nfor n in itertools.count(1):\n  for name in '0', 'z': os.symlink(str(n), 'draft'); os.rename('draft', name)\n  time.sleep(0.001)";
    writer = execa("python3", ["-c", script], { cwd: local.inside("live"), reject: false });
    const spec = { nodeName: "node1", volumes: [{ persistentVolumeClaim: { claimName: "data" } }] };
    local.answer("pods", [
      { metadata: { namespace: "app", name: "writer", uid: "1" }, spec, status: { phase: "Running" } },
    ]);
  });

  afterAll(() => (writer.kill("SIGKILL"), writer));

  test("is copied as it was at one instant", async () => {
    provideCtr(":");
    expect(await backUp()).toMatchObject({ consistent: true });
    const [first, last] = (await sh(`cd ${await restored()}; readlink 0 z`)).split("\n").map(Number);
    expect([0, 1]).toContain(first! - last!);
    expect(await sh("cat calls; rm calls")).toBe("pause\nresume");
  });

  test("is resumed when its time is up, and the copy then says that it is not of one instant", async () => {
    provideCtr("sleep 3.6");
    expect(await backUp()).toMatchObject({ consistent: false });
    expect(await sh("cat calls")).toBe("pause\nresume\npause\nresume");
  });
});
