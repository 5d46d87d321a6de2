// One Kubernetes node in a real Lima VM, under emulation, with nothing but the mirror to supply it.
// It needs both cores to itself: with less, the control plane outlasts its gate.
import type execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isPortFree } from "../../adapters/machines/lima/leases";
import { createLima } from "../support/lima";
import { ensureLimaGuest } from "../support/debian-guest";
import { BUNDLE, bundleFor, MIRROR_PORT, MIRRORED_VM } from "../support/lima-mirror";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, succeeds, type Project } from "../support/project";

jest.setTimeout(3_600_000);

let lima: Awaited<ReturnType<typeof createLima>>;
let project: Project;
let bench: Bench;
let mirror: execa.ExecaChildProcess | undefined;

const bootId = () => bench.onNode("node1", "cat", "/proc/sys/kernel/random/boot_id");
const nodeInfo = (field: string) => bench.kubectl("get", "node", "node1", "-o", `jsonpath={.status.nodeInfo.${field}}`);

beforeAll(async () => {
  lima = await createLima(await ensureLimaGuest());
  project = createProject({ topologies: { vm: MIRRORED_VM } });
  // As a user's own limactl.
  fs.rmSync(path.join(project.root, ".tools/receipts/lima.json"), { force: true });
  const PATH = `${lima.folder}:${project.env.PATH}`;
  const { LIMA_HOME, LIMA_TEMPLATES_PATH, QEMU_SYSTEM_X86_64 } = process.env;
  bench = benchOf(project, "vm", { PATH, LIMA_HOME, LIMA_TEMPLATES_PATH, QEMU_SYSTEM_X86_64 });

  await succeeds(bundleFor(project));
  mirror = project.nestor(["mirror", "serve", BUNDLE, "--listen", `127.0.0.1:${MIRROR_PORT}`]);
  const answers = () => fetch(`http://127.0.0.1:${MIRROR_PORT}/v2/`).then(Boolean, () => false);
  while (!(await answers())) {
    if (mirror.exitCode !== null) throw new Error(`The mirror ended:\n${(await mirror).all}`);
    await sleep(200);
  }
});

afterAll(async () => {
  mirror?.kill();
  await mirror;
  await bench?.tearDown();
  project?.remove();
  lima?.remove();
});

test("up mounts a Ready node, whose packages come from apt", async () => {
  await succeeds(bench.nestor("up", "--yes"));
  expect(await bench.readyNodes()).toEqual(["node1"]);
  expect(await nodeInfo("kubeletVersion")).toBe("v1.34.3");
  expect(await nodeInfo("containerRuntimeVersion")).toMatch(/^containerd:\/\/v?2\./);
  expect(await bench.onNode("node1", "apt-cache", "-c", "/var/lib/nestor/apt/apt.conf", "policy", "kubelet")).toContain(
    `:${MIRROR_PORT}/`,
  );
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});

test("after a power cut, up starts the same cluster, with its data", async () => {
  await bench.kubectl("create", "configmap", "kept", "--from-literal=key=value");
  const { fingerprint, hosts } = bench.record()!;
  const before = await bootId();
  await lima.cutPower();
  await succeeds(bench.nestor("up", "--yes"));

  expect(bench.record()).toMatchObject({ fingerprint, hosts });
  const after = await bootId();
  expect(after).not.toBe(before);
  // etcd still holds the Ready of before the cut, so the kubelet must be seen to report from this boot.
  await bench.kubectl("wait", "node/node1", `--for=jsonpath={.status.nodeInfo.bootID}=${after}`, "--timeout=10m");
  expect(await bench.readyNodes()).toEqual(["node1"]);
  expect(await bench.kubectl("get", "configmap", "kept", "-o", "jsonpath={.data.key}")).toBe("value");
});

test("when Lima's connection ends, as it does in a laptop's sleep, the next command reaches the API", async () => {
  await lima.dropConnections();
  expect(await bench.kubectl("get", "--raw", "/readyz")).toBe("ok");
});

test("destroy leaves no VM and no port", async () => {
  const kubeconfig = fs.readFileSync(path.join(project.stack("vm").folder, "kubeconfig"), "utf8");
  const port = Number(/127\.0\.0\.1:(\d+)/.exec(kubeconfig)![1]);
  await succeeds(bench.nestor("destroy", "--yes"));
  expect(fs.readdirSync(lima.home).filter((name) => name.startsWith("nestor-"))).toEqual([]);
  expect(await isPortFree(port)).toBe(true);
});
