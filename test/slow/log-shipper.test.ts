// The real collector, with the files, arguments and variables that `monitoring` gives it. A chroot is its pod and node.
import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { builtInPhase } from "../../components/catalogue";
import { LOG_LABELS } from "../../components/phases/monitoring/collector-config";
import { LOKI_URL } from "../../components/phases/monitoring/loki";
import { ownObjects } from "../../model/phase/plan-contents";
import { bytesIn } from "../../model/phase/sizes";
import { goProgram } from "../../offline/go";
import { soon } from "../support/day-two";
import { otlpReceiver } from "../support/otlp-receiver";
import { topologyOf } from "../support/topology";

jest.setTimeout(120_000);

const ADDRESS = "127.0.0.77";
const FIELDS = { "spec.nodeName": "node-1", "status.podIP": ADDRESS };
const UID = "0b1c2d3e-1111-2222-3333-444455556666";
const WEB = "web-7d9c5b6f48-x2k4q";

const objects: any[] = ownObjects(builtInPhase("monitoring").plan(topologyOf({ layers: ["monitoring"] })));
const own = (kind: string) => objects.find((it) => it.kind === kind && it.metadata.name === "log-shipper");
const { containers, initContainers } = own("DaemonSet").spec.template.spec;
const [container] = containers;
const PROBE = `http://${ADDRESS}:${container.ports[0].containerPort}${container.readinessProbe.httpGet.path}`;

async function metric(name: string): Promise<number> {
  return Number(new RegExp(`^otelcol_${name}\\S* (.+)$`, "m").exec(await (await fetch(PROBE)).text())?.[1]);
}

let program: string;
let root: string;
let loki: ReturnType<typeof otlpReceiver>;
let collector: execa.ExecaChildProcess | undefined;
let clock = 0;

function append(file: string, text: string): void {
  fs.mkdirSync(path.dirname(root + file), { recursive: true });
  fs.appendFileSync(root + file, text);
}

const fileOf = (pod: string, restarts = 0) => `/var/log/pods/shop_${pod}_${UID}/main/${restarts}.log`;
const record = (text: string, tag = "stdout F") =>
  `2026-12-31T10:00:00.${String(++clock).padStart(9, "0")}Z ${tag} ${text}\n`;
const print = (lines: string[], file = fileOf(WEB)) => append(file, lines.map((line) => record(line)).join(""));
const numbered = (name: string, count: number) => Array.from({ length: count }, (_, index) => `${name} ${index}`);
const rotate = (second: number) => fs.renameSync(root + fileOf(WEB), `${root}${fileOf(WEB)}.20261231-10000${second}`);
const texts = () => loki.lines.map(({ text }) => text);

/** Waits for so many lines, and then for any that would follow them. */
async function received(count: number): Promise<string[]> {
  await soon(async () => expect(loki.lines.length).toBeGreaterThanOrEqual(count), 60);
  await sleep(3000);
  return texts();
}

async function start(): Promise<void> {
  const [shell, ...words] = initContainers[0].command as string[];
  await execa(
    shell!,
    words.map((word) => (word.startsWith("/") ? root + word : word)),
  );
  const env = Object.fromEntries(
    container.env.map(({ name, value, valueFrom }) => [name, value ?? FIELDS[valueFrom.fieldRef.fieldPath]]),
  );
  const options = { env: { ...env, PATH: "/usr/sbin:/usr/bin" }, extendEnv: false, reject: false };
  const running = execa("chroot", [root, "/otelcol-k8s", ...container.args], options);
  let log = "";
  running.stderr!.on("data", (chunk) => (log += chunk));
  collector = running;
  await soon(async () => expect(log).toContain("Everything is ready"), 30);
  expect((await fetch(PROBE)).status).toBe(200);
  expect(log).not.toMatch(/\t(warn|error)\t/);
}

async function stop(signal: "SIGTERM" | "SIGKILL" = "SIGTERM") {
  collector?.kill(signal, { forceKillAfterTimeout: 30_000 });
  return (await collector)?.exitCode;
}

beforeAll(async () => void (program = await goProgram("otelcol", console.error)), 3_600_000);

beforeEach(async () => {
  root = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-log-shipper-"));
  for (const { mountPath } of container.volumeMounts) fs.mkdirSync(root + mountPath, { recursive: true });
  const settings = container.volumeMounts.find(({ name }) => name === "settings").mountPath;
  for (const [name, text] of Object.entries<string>(own("ConfigMap").data)) append(`${settings}/${name}`, text);
  fs.copyFileSync(program, `${root}/otelcol-k8s`);
  const { hostname, port } = new URL(LOKI_URL);
  append("/etc/hosts", `${ADDRESS} ${hostname}\n`);
  append("/etc/nsswitch.conf", "hosts: files\n");
  loki = otlpReceiver(ADDRESS, Number(port));
  await loki.start();
});

afterEach(async () => {
  await stop("SIGKILL");
  await loki.stop();
  fs.rmSync(root, { recursive: true });
});

test("a line has its time and the labels that Loki indexes, and `app` is its workload", async () => {
  const apps = {
    [WEB]: "web",
    "node-agent-b7xzp": "node-agent",
    "report-29461320-kq8zt": "report",
    "pg-12": "pg",
    "kube-apiserver-node-1": "kube-apiserver",
    "my-shell": "my-shell",
  };
  append(fileOf("pg-12", 3), "2026-12-31T11:00:00.123456789+01:00 stderr F   indented\n");
  for (const pod of Object.keys(apps)) print([pod], fileOf(pod));
  await start();
  await received(7);
  const line = loki.lines.find(({ text }) => text === "  indented")!;
  expect(line).toEqual({
    text: "  indented",
    nanoseconds: BigInt(Date.parse("2026-12-31T10:00:00Z")) * 1_000_000n + 123456789n,
    attributes: {},
    resource: {
      ...{ namespace: "shop", pod: "pg-12", container: "main", app: "pg", job: "shop/pg", "service.name": "pg" },
      ...{ node_name: "node-1", stream: "stderr", filename: fileOf("pg-12", 3) },
    },
  });
  expect(Object.keys(line.resource).sort()).toEqual([...LOG_LABELS, "service.name"].sort());
  expect(Object.fromEntries(loki.lines.map(({ resource }) => [resource.pod, resource.app]))).toEqual(apps);
});

test("split and half-written lines arrive whole, and one too long for Loki in pieces", async () => {
  await start();
  append(fileOf(WEB), record("one ", "stdout P") + record(" and ", "stdout P"));
  await sleep(1000);
  const half = record("half written");
  append(fileOf(WEB), record("two") + half.slice(0, -8));
  await sleep(1500);
  append(fileOf(WEB), half.slice(-8));
  expect(await received(2)).toEqual(["one  and two", "half written"]);

  const pieces = numbered("piece", 40).map((name) => name.padEnd(16384, "x"));
  append(fileOf(WEB), pieces.map((piece) => record(piece, "stdout P")).join("") + record("end"));
  await soon(async () => expect(texts().at(-1)).toMatch(/end$/), 30);
  expect(texts().slice(2).join("")).toBe(`${pieces.join("")}end`);
  expect(Math.max(...texts().map(({ length }) => length))).toBeLessThan(256_000);
});

test.each(["SIGTERM", "SIGKILL"] as const)("each line comes once, across rotations and a %s", async (signal) => {
  const [first, second, third, fourth, fifth] = ["a", "b", "c", "d", "e"].map((name) => numbered(name, 300));
  print(first!);
  await start();
  await received(300);
  print(second!);
  rotate(1);
  print(third!);
  await received(900);
  await stop(signal);
  print(fourth!);
  rotate(2);
  print(fifth!);
  append(`${fileOf(WEB)}.20261231-090000.gz`, record("compressed"));
  append(`${fileOf(WEB)}.20261231-090000.tmp`, record("being compressed"));
  await start();
  expect((await received(1500)).sort()).toEqual([first, second, third, fourth, fifth].flat().sort());
});

test.each(["SIGTERM", "SIGKILL"] as const)("lines outlast Loki's absence, their pod and a %s", async (signal) => {
  const lines = numbered("x".repeat(300), 20_000);
  await loki.stop();
  await start();
  print(lines);
  await soon(async () => expect(await metric("receiver_accepted_log_records")).toBe(lines.length), 60);
  expect(await stop(signal)).toBe(signal === "SIGTERM" ? 0 : undefined);
  fs.rmSync(root + fileOf(WEB));

  loki.status = 503;
  await loki.start();
  await start();
  await soon(async () => expect(loki.refused).toBeGreaterThan(0), 30);
  loki.status = 429;
  await soon(async () => expect(loki.refused).toBeGreaterThan(1), 30);
  loki.status = 204;
  expect((await received(lines.length)).sort()).toEqual([...lines].sort());
  // Loki's limit on a message between its components.
  expect(loki.largestRequest).toBeLessThan(4 * 2 ** 20);
});

test("a backlog that overflows the queue waits within the memory limit, and a restart loses none of it", async () => {
  const [pods, each] = [numbered("pod", 80).map((name) => name.replace(" ", "-")), 1000];
  for (const pod of pods)
    print(
      numbered(pod, each).map((line) => line.padEnd(4000, ".")),
      fileOf(pod),
    );
  await loki.stop();
  await start();
  await soon(async () => expect(await metric("exporter_queue_size")).toBeGreaterThan(255 * 2 ** 20), 90);
  await sleep(2000);
  const status = fs.readFileSync(`/proc/${collector!.pid}/status`, "utf8");
  expect(Number(/RssAnon:\s+(\d+)/.exec(status)![1]) * 1024).toBeLessThan(bytesIn(container.resources.limits.memory));
  expect(await stop()).toBe(0);
  await loki.start();
  await start();
  const distinct = () => new Set(texts().map((text) => text.slice(0, 12))).size;
  await soon(async () => expect(distinct()).toBe(pods.length * each), 60);
  expect(loki.lines.length).toBe(pods.length * each);
}, 300_000);

test("where Promtail ran, old lines are not sent again, and no later one is skipped", async () => {
  append("/run/promtail/positions.yaml", "positions: {}\n");
  print(numbered("old", 50));
  print(numbered("old and quiet", 50), fileOf("quiet-0"));
  await start();
  await sleep(3000);
  print(["new"]);
  print(["of a new pod"], fileOf("pg-1"));
  await received(2);
  await stop();
  print(["while it was down"], fileOf("quiet-0"));
  print(["of a pod that began meanwhile"], fileOf("pg-2"));
  await start();
  expect((await received(4)).sort()).toEqual([
    "new",
    "of a new pod",
    "of a pod that began meanwhile",
    "while it was down",
  ]);
});
