// A bench and a production stack, mounted from one shell. No mistake may let one change the other.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { taggedImage } from "../../model/upstream/images";
import { afterTool, benchOf, type Bench } from "../support/mounted";
import { startHosts, type Hosts } from "../support/hosts";
import { pendingActions, targetsOf, urnsIn } from "../support/plans";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { quickSandbox } from "../support/quick-sandbox";

jest.setTimeout(900_000);

const SECRET = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" };
const NODE_KUBECTL = ["/usr/bin/kubectl", "--kubeconfig=/etc/kubernetes/admin.conf"];
const BARE = ["--yes", "--skip-preview"];

let project: Project;
let hosts: Hosts;
let supply: object;
let bench: Bench;
let prod: Bench;
let untouched: unknown;

const inHome = (file: string) => path.join(project.home, file);
const kubeconfigOf = (stack: string) => path.join(project.root, ".nestor/stacks", stack, "kubeconfig");
const prodNodes = () => [
  { name: "gate", roles: ["control", "worker"], address: hosts.addresses.gate },
  { name: "inner", roles: ["worker"], address: hosts.addresses.inner, ssh: { bastion: hosts.bastion } },
];
const prodFile = (changes: object = {}) =>
  stringify({
    ...supply,
    ssh: { user: hosts.user, key: hosts.key },
    nodes: prodNodes(),
    layers: ["storage-simple"],
    ...changes,
  });

/** All that a stray command could change on production, read from the consoles. */
async function production() {
  const objects = "namespaces,storageclasses,clusterroles,deployments,services,configmaps";
  // The hourly copy of etcd is in the log too.
  const marks = ["grep", "-hv", "operator=schedule", "/etc/nestor/stack", "/var/log/cluster-bootstrap.log"];
  return Promise.all([
    hosts.exec("gate", [
      ...NODE_KUBECTL,
      "get",
      objects,
      "-A",
      "-o",
      "jsonpath={range .items[*]}{.metadata.uid} {.metadata.name}{'\\n'}{end}",
    ]),
    hosts.exec("gate", marks),
    hosts.exec("inner", marks),
  ]);
}

function swapKubeconfigs() {
  const [ours, theirs] = ["sandbox", "prod"].map((stack) => fs.readFileSync(kubeconfigOf(stack)));
  fs.writeFileSync(kubeconfigOf("sandbox"), theirs!);
  fs.writeFileSync(kubeconfigOf("prod"), ours!);
}

beforeAll(async () => {
  project = createProject({ topologies: { sandbox: quickSandbox() } });
  bench = benchOf(project, "sandbox");
  prod = benchOf(project, "prod", SECRET);
  hosts = await startHosts(["gate", "inner"], { behindBastion: { hosts: ["inner"], bastion: "gate" } });
  supply = await hosts.supply([taggedImage("busybox"), taggedImage("local-path-provisioner")]);
  project.write("topologies/prod.yaml", prodFile());
});

afterAll(async () => {
  await Promise.all([bench.tearDown(), hosts?.stop()]);
  project.remove();
});

test("the preflight reports every problem of every node at once, and changes nothing", async () => {
  await hosts.exec("gate", ["sh", "-c", "cp -L /etc/os-release /root/os; echo VERSION_ID=12 >> /etc/os-release"]);
  await hosts.exec("inner", ["mv", "/etc/sudoers.d", "/etc/sudoers.off"]);
  const { stderr } = await exits(1, prod.nestor("up", "--yes"));
  expect(stderr).toMatch(/gate: runs debian 12/);
  expect(stderr).toMatch(/inner: sudo is missing or asks for a password/);
  expect((await exits(1, prod.nestor("doctor", "--json"))).stdout.match(/"fail"/g)).toHaveLength(2);
  expect(await hosts.exec("gate", ["ls", "/etc"])).not.toMatch(/^nestor$/m);
  await hosts.exec("gate", ["cp", "/root/os", "/etc/os-release"]);
  await hosts.exec("inner", ["mv", "/etc/sudoers.off", "/etc/sudoers.d"]);
});

test("prod mounts on existing hosts, one behind a bastion, with a passphrase and -s", async () => {
  expect((await exits(2, project.nestor(["up", "-s", "prod", "--yes"]))).stderr).toContain("PULUMI_CONFIG_PASSPHRASE");
  await succeeds(project.nestor(["stack", "select", "prod"]));
  expect((await exits(2, project.nestor(["up", "--yes"], { env: SECRET }))).stderr).toContain("-s prod");
  await succeeds(prod.nestor("up", "--yes"));
  expect(await prod.readyNodes()).toEqual(["gate", "inner"]);
  untouched = await production();
});

test("bare pulumi mounts the bench, with KUBECONFIG, the current context and a namesake context all on prod", async () => {
  const config = parse(fs.readFileSync(inHome(".kube/config"), "utf8"));
  config.contexts.push({ name: "sandbox", context: { cluster: "prod", user: "prod-admin" } });
  const trap = stringify({ ...config, "current-context": "prod" });
  fs.writeFileSync(inHome(".kube/config"), trap);
  const env = { KUBECONFIG: kubeconfigOf("prod") };

  await succeeds(project.pulumi(["stack", "init", "sandbox"]));
  expect((await succeeds(project.pulumi(["up", "--stack", "sandbox", "--yes"], { env }))).all).toContain("passed over");
  await succeeds(project.pulumi(["preview", "--stack", "sandbox", "--expect-no-changes"], { env }));
  const seen = await succeeds(project.nestor(["kubectl", "-s", "sandbox", "get", "nodes", "--no-headers"], { env }));
  expect(seen.stdout).toMatch(/^cp1 /);
  expect(seen.stderr).toContain("passed over");
  expect(await bench.readyNodes()).toEqual(["cp1", "node1", "node2"]);
  expect(await bench.kubectl("get", "pvc", "-A", "--no-headers")).toContain("Bound");
  const targets = ["portal", "registry", "storage-simple"].flatMap(targetsOf);
  await succeeds(project.pulumi(["destroy", "--stack", "sandbox", ...BARE, ...targets], { env }));
  project.write("topologies/sandbox.yaml", quickSandbox("portal"));

  expect(fs.readFileSync(inHome(".kube/config"), "utf8")).toBe(trap);
  expect(await production()).toEqual(untouched);
});

test("swapped kubeconfigs are refused, with both fingerprints", async () => {
  swapKubeconfigs();
  try {
    const [ours, theirs] = [bench, prod].map((stack) => stack.record()!.fingerprint!.slice(0, 12));
    for (const command of [
      ["up", "--yes"],
      ["rollback", "bootstrap", "--yes"],
      ["kubectl", "create", "namespace", "oops"],
    ]) {
      expect((await exits(2, bench.nestor(...command))).stderr).toMatch(
        new RegExp(`expected the cluster ${ours}, found ${theirs}`),
      );
    }
    await exits(2, prod.nestor("up", "--yes"));
    const before = urnsIn(project, "sandbox");
    for (const verb of ["up", "destroy"]) expect((await bench.pulumi(verb, ...BARE)).all).toContain("Refused");
    expect(urnsIn(project, "sandbox")).toEqual(before);
  } finally {
    swapKubeconfigs();
  }
  expect(await production()).toEqual(untouched);
});

test("a swap between two phases of one run stops the later one", async () => {
  const [ours, theirs] = ["sandbox", "prod"].map(kubeconfigOf);
  const swap = `mv '${ours}' swapped && mv '${theirs}' '${ours}' && mv swapped '${theirs}'`;
  const restore = afterTool(
    project,
    "nestor-runner",
    `[ "$NESTOR_PHASE $2" != "storage-simple await-gate" ] || { ${swap}; }`,
  );
  const { stderr } = await exits(2, bench.nestor("up", "--yes")).finally(restore);
  swapKubeconfigs();
  expect(stderr).toContain("storage-simple: done");
  expect(stderr).toContain("is not the kubeconfig of the stack sandbox");
  expect(await bench.kubectl("get", "namespaces", "-o", "name")).not.toContain("namespace/registry");
  expect(await production()).toEqual(untouched);
});

test("addresses that point at the other's hosts are refused", async () => {
  const { id, hosts: bound } = bench.record()!;
  const key = path.join(project.env.XDG_STATE_HOME!, "nestor/sandboxes", id, "id_ed25519");
  const benchMarks = () => bench.onNode("node1", "cat", "/etc/nestor/stack", "/var/log/cluster-bootstrap.log");
  const before = await benchMarks();
  const stray = { roles: ["worker"], address: bound.node1!.address, ssh: { key } };

  project.write("topologies/prod.yaml", prodFile({ nodes: [prodNodes()[0], { ...stray, name: "inner" }] }));
  expect((await exits(2, prod.nestor("up", "--yes"))).stderr).toMatch(
    /expected the SSH host key SHA256:\S+, found SHA256:/,
  );
  expect((await prod.pulumi("up", ...BARE)).all).toContain("Refused");
  project.write("topologies/prod.yaml", prodFile());

  project.write("topologies/fresh.yaml", prodFile());
  const { stderr } = await exits(2, project.nestor(["up", "-s", "fresh", "--yes"], { env: SECRET }));
  expect(stderr).toContain(`found "prod ${prod.record()!.id}"`);
  expect(await benchMarks()).toBe(before);
  expect(await production()).toEqual(untouched);
});

test("the other's inventory gets no playbook through", async () => {
  const vars = {
    ansible_user: hosts.user,
    ansible_ssh_private_key_file: hosts.key,
    target_kind: "prod",
    stack_id: "prod",
  };
  const ssh = "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o ControlPath=none";
  const gate = { ansible_host: hosts.addresses.gate, ansible_ssh_common_args: ssh };
  project.write("theirs.yaml", stringify({ cloud: { vars, children: { control: { hosts: { gate } } } } }));
  await exits(2, bench.nestor("ansible", "prepare", "-i", "theirs.yaml"));

  const cwd = path.join(project.root, "artifacts/ansible");
  const env = { ...project.env, EXPECTED_TARGET_KIND: "bench", EXPECTED_STACK_ID: "sandbox" };
  const bare = await execa("ansible-playbook", ["-i", "../../theirs.yaml", "playbooks/prepare.yaml"], {
    cwd,
    env,
    reject: false,
  });
  expect(bare.stdout).toMatch(/gate +: ok=0 +changed=0 +unreachable=0 +failed=1/);
  expect(await production()).toEqual(untouched);
});

test("every way to destroy prod is refused before the first delete", async () => {
  const before = urnsIn(project, "prod");
  for (const command of [["destroy"], ["rollback", "storage-simple"], ["node", "reset", "inner"]]) {
    expect((await exits(2, prod.nestor(...command, "--yes"))).stderr).toContain("disposable");
  }
  for (const flags of [
    ["--yes"],
    BARE,
    [...BARE, "--run-program"],
    [...BARE, "--run-program", ...targetsOf("storage-simple")],
  ]) {
    const { exitCode, all } = await prod.pulumi("destroy", ...flags);
    expect([exitCode === 0, all]).toEqual([false, expect.stringContaining("disposable")]);
  }
  project.write("topologies/prod.yaml", prodFile({ layers: [] }));
  expect((await prod.pulumi("up", ...BARE)).all).toContain("disposable");
  project.write("topologies/prod.yaml", prodFile({ nodes: [prodNodes()[0]] }));
  expect((await exits(2, prod.nestor("up", "--yes"))).stderr).toContain("retire: true");
  project.write("topologies/prod.yaml", prodFile());
  expect(urnsIn(project, "prod")).toEqual(before);
  expect(await production()).toEqual(untouched);
});

test("destroying the bench leaves prod, and the namesake context, alone", async () => {
  await succeeds(project.nestor(["destroy", "-s", "sandbox", "--yes"], { env: { KUBECONFIG: kubeconfigOf("prod") } }));
  expect(parse(fs.readFileSync(inHome(".kube/config"), "utf8")).contexts).toHaveLength(2);
  expect(await production()).toEqual(untouched);
  expect(await pendingActions(project, "prod", SECRET)).toEqual({});
});

test("a cluster that nestor did not create is adopted, never initialised, and taken over only when asked", async () => {
  for (const host of ["gate", "inner"]) await hosts.exec(host, ["rm", "/etc/nestor/stack"]);
  const unlabel = [
    "label",
    "namespace,storageclass,clusterrole,clusterrolebinding",
    "-l",
    "nestor/phase",
    "nestor/phase-",
  ];
  await hosts.exec("gate", [...NODE_KUBECTL, ...unlabel]);
  const site = benchOf(project, "site", SECRET);
  project.write("topologies/site.yaml", prodFile({ kubeconfig: "admin.conf" }));
  expect((await exits(2, site.nestor("up", "--yes"))).stderr).toContain("a cluster that nestor did not create");

  fs.copyFileSync(kubeconfigOf("prod"), path.join(project.root, "admin.conf"));
  const { stdout } = await succeeds(site.nestor("stack", "adopt", "--yes"));
  expect(stdout).toContain(prod.record()!.fingerprint);
  expect(stdout).toMatch(/inner +[\d.]+ +v1\./);
  expect((await exits(2, site.nestor("up", "--yes"))).stderr).toContain("--take-over storage-simple");
  await succeeds(site.nestor("stack", "adopt", "--take-over", "storage-simple", "--yes"));
  await succeeds(site.nestor("up", "--yes"));
  const [objects, ...marks] = await production();
  expect(objects).toEqual((untouched as string[])[0]);
  expect(marks.join("\n").match(/\b(init|join|reset)\.yaml/g)).toEqual(["init.yaml", "init.yaml", "join.yaml"]);
});
