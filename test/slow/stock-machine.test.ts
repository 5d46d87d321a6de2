// The README's first command on a machine as Debian ships it.
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { exits, succeeds } from "../support/project";
import { HOME, startWorkstation, USER } from "../support/workstation";

jest.setTimeout(3_600_000);

const README = fs.readFileSync(path.join(packageRoot, "README.md"), "utf8");
const UP = `${/^sudo .*nestor up -s sandbox/m.exec(README)![0]} --yes`;
const ONE_NODE = `target_kind: bench
disposable: true
machines: { driver: sandbox }
nodes: [{ name: cp1, roles: [control, worker] }]
layers: [portal]`;
const MODULES = "grep -E '^(br_netfilter|overlay|nf_conntrack) ' /proc/modules || true";

let vm: Awaited<ReturnType<typeof startWorkstation>>;
let portal: string;
let cluster: string;

const output = async (script: string) => (await succeeds(vm.shell(script))).stdout;
const clusterId = () => output("./nestor kubectl -s sandbox get namespace kube-system -o jsonpath={.metadata.uid}");
const portalPage = () => output(`curl -fsS --retry 60 --retry-delay 5 --retry-all-errors ${portal}`);

beforeAll(async () => {
  vm = await startWorkstation();
  await output(`cat >topologies/sandbox.yaml <<'EOF'\n${ONE_NODE}\nEOF`);
});

afterAll(() => vm?.remove());

test("the machine has Debian's kernel with cgroup v2 alone, and none of the sandbox's modules or programs", async () => {
  expect(await output("uname -r")).toMatch(/\+deb13-amd64$/);
  expect(await output("findmnt -rn -o FSTYPE -t cgroup,cgroup2")).toBe("cgroup2");
  expect(await output(MODULES)).toBe("");
  expect(await output("id -un; node --version; ls /usr/sbin/runc || true")).toMatch(/^debian\nv22\.[\d.]+$/);
});

test("without sudo, and with a sudo that loses Node.js, the refusal gives the command that works", async () => {
  expect((await exits(1, vm.shell("sudo ./nestor up -s sandbox --yes"))).all).toContain('sudo env "PATH=$PATH"');
  await output('sudo env "PATH=$PATH" ./nestor stack validate -s sandbox');
  expect((await exits(1, vm.shell("./nestor up -s sandbox --yes"))).all).toContain('sudo env "PATH=$PATH"');
});

test("the README's command mounts a sandbox whose portal answers", async () => {
  const { all } = await succeeds(vm.shell(UP));
  portal = all!.match(/http:\/\/[\d.]+:\d+/g)!.at(-1)!;
  expect(await portalPage()).toContain("<title>");
  cluster = await clusterId();
});

test("the clone and the cache are still the user's, and the nodes' files are still root's", async () => {
  const nodes = "-path '*/tools/*/root' -prune -o -path '*/sandboxes/*/nodes' -prune -o";
  expect(await output(`find . ~/.cache ~/.local ~/.kube ${nodes} ! -user ${USER} -print`)).toBe("");
  expect(await output("readlink .tools/bin/kubectl")).toContain(`${HOME}/.cache/nestor/`);
  expect(await output("stat -c %U ~/.cache/nestor/tools/node-image-*/root/usr/bin/sudo | sort -u")).toBe("root");
});

test("after a reboot, the same cluster comes back", async () => {
  await vm.reboot();
  expect(await output(MODULES)).toBe("");
  await succeeds(vm.shell(UP));
  expect(await portalPage()).toContain("<title>");
  expect(await clusterId()).toBe(cluster);
});

test("the user's next commands need no sudo", async () => {
  expect(await output("./nestor access -s sandbox")).toContain(portal);
  expect(await output("./nestor preview -s sandbox --detailed-exitcode")).toMatch(/portal .*none/);
});

test("destroy leaves no node, link or cgroup", async () => {
  await output('sudo env "PATH=$PATH" ./nestor destroy -s sandbox --yes');
  const traces = "ls ~/.local/state/nestor/sandboxes; ip netns list; find /sys/fs/cgroup -name 'nestor-*'";
  expect(await output(traces)).toBe("");
});
