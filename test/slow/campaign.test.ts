// Commands are killed at seeded points, and then run again. CAMPAIGN_POINTS says how many, CAMPAIGN_SEED which.
// One point in twenty is in an upgrade, which needs a bench of its own. Full disks and a cut network come on top.
import execa from "execa";
import { randomUUID } from "node:crypto";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { NEW_RELEASE, OLD_RELEASE, rewrite, sandboxText, soon, up, versionsOf } from "../support/day-two";
import { deployKeeper, inKeeper } from "../support/keeper";
import { killAfter, killPoints, type Victim } from "../support/kills";
import { benchOf } from "../support/mounted";
import { createProject, succeeds } from "../support/project";
import { onSmallDisk } from "../support/small-disk";

jest.setTimeout(900_000);

const seed = Number(process.env.CAMPAIGN_SEED ?? 17);
const count = Number(process.env.CAMPAIGN_POINTS ?? 100);
const COMMANDS = { rollback: ["rollback", "registry", "--yes"], up: ["up", "--yes"], backup: ["backup", "create"] };
type Command = keyof typeof COMMANDS;

const points = killPoints(seed, count);
const inUpgrades = points.slice(0, Math.round(count / 20));
const others = points
  .slice(inUpgrades.length)
  .map((point, at) => ({ ...point, command: Object.keys(COMMANDS)[at % 3] as Command }));

const WORD = randomUUID();
const project = createProject();
const env = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" };
const bench = benchOf(project, "lab", env);
const declare = (version: string, layers: string[]) =>
  rewrite(bench, sandboxText(["cp1"], { kubernetes: { version }, layers, backups: { to: "kept" } }));
const start = (args: string[]) => project.nestor(["-s", "lab", ...args], { env, detached: true });
/** In milliseconds. The upgrade's is a guess until one has run to its end. */
const durations = { rollback: 0, up: 0, backup: 0, upgrade: 90_000 };

async function mountWithData(version: string, layers: string[]) {
  declare(version, layers);
  await succeeds(bench.nestor("destroy", "--yes"));
  await up(bench);
  await deployKeeper(bench, "files", "cp1");
  await inKeeper(bench, "files", `echo ${WORD} >/data/word; head -c 20000000 /dev/urandom >/data/bulk`);
}

const kill = (args: string[], victim: Victim, delay: number) => killAfter(delay, victim, start(args), bench);

async function expectConverged(command: Command) {
  await succeeds(start(COMMANDS[command]));
  if (command === "backup") await succeeds(bench.nestor("backup", "verify"));
  if (command === "up") await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  if (command === "rollback")
    expect(await bench.kubectl("get", "namespace", "registry", "--ignore-not-found")).toBe("");
  expect(await soon(() => inKeeper(bench, "files", "cat /data/word"))).toBe(WORD);
}

/** So that the command has work to do. */
async function setStage(command: Command) {
  const isMounted = (await bench.kubectl("get", "namespace", "registry", "--ignore-not-found")) !== "";
  if (command === "up" && isMounted) await succeeds(start(COMMANDS.rollback));
  if (command === "rollback" && !isMounted) await up(bench);
}

afterAll(async () => {
  await bench.tearDown();
  project.remove();
});

describe("on a bench with data", () => {
  beforeAll(async () => {
    await mountWithData(NEW_RELEASE, ["registry"]);
    for (const [command, args] of Object.entries(COMMANDS)) {
      const began = Date.now();
      await succeeds(start(args));
      durations[command] = Date.now() - began;
    }
  });

  test.each(others)("kill $at: $command, at $percent%, $victim", async ({ command, victim, percent }) => {
    let delay = (durations[command] * percent) / 100;
    for (await setStage(command); !(await kill(COMMANDS[command], victim, delay)); await setStage(command))
      delay *= 0.7;
    await expectConverged(command);
  });

  test.each(["up", "backup"] as const)("fault: this machine's disk fills during %s", async (command) => {
    await setStage(command);
    const folder = path.join(project.root, command === "up" ? ".nestor" : "kept");
    await onSmallDisk(folder, async (fillDuring) => {
      await fillDuring(start(COMMANDS[command]), durations[command] * 0.3);
      await expectConverged(command);
    });
  });

  test("fault: the node has no room for etcd's snapshot during a backup", async () => {
    const folder = "/var/lib/etcd-backups";
    await bench.onNode(
      "cp1",
      "sh",
      "-c",
      `mount -t tmpfs -o size=4k tmpfs ${folder} && head -c 4096 /dev/zero >${folder}/filler`,
    );
    const { exitCode, stderr } = await start(COMMANDS.backup);
    await bench.onNode("cp1", "umount", folder);
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining("No backup was made")]);
    await expectConverged("backup");
  });

  test.each(["rollback", "up", "backup"] as const)("fault: the network is cut during %s", async (command) => {
    await setStage(command);
    const rule = (verb: string) =>
      execa("ip", ["-netns", `nestor-${bench.record()!.id}`, "rule", verb, "iif", "uplink", "blackhole"]);
    const running = start(COMMANDS[command]);
    await sleep(durations[command] * 0.4);
    await rule("add");
    // Longer than SSH's patience.
    await Promise.race([running, sleep(40_000)]);
    await rule("delete");
    await running;
    await expectConverged(command);
  });
});

if (inUpgrades.length > 0) {
  test.each(inUpgrades)("kill $at: an upgrade, at $percent%, $victim", async ({ victim, percent }) => {
    for (let hit = false; !hit;) {
      await mountWithData(OLD_RELEASE, ["storage-simple"]);
      declare(NEW_RELEASE, ["storage-simple"]);
      const began = Date.now();
      hit = await kill(COMMANDS.up, victim, (durations.upgrade * percent) / 100);
      if (!hit) durations.upgrade = Math.min(durations.upgrade * 0.9, Date.now() - began);
    }
    await expectConverged("up");
    expect(await versionsOf(bench)).toEqual([NEW_RELEASE]);
    expect(await bench.onNode("cp1", "ls", "/var/lib/etcd-backups")).toContain("before-upgrade-");
  });
}
