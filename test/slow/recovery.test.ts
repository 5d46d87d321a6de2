// Three servers lose their operator's laptop, and then their only control node. The tests run in order.
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { reservedAddress } from "../../model/hosts/sandbox-subnet";
import { taggedImage } from "../../model/upstream/images";
import { rewrite, soon, up } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { deployKeeper, inKeeper } from "../support/keeper";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { earlierClassProgram } from "../support/earlier-classes";
import { startS3, type S3Server } from "../support/s3-server";

jest.setTimeout(900_000);

const SERVERS = ["srv1", "srv2", "srv3"];
const COPIES = "/var/lib/nestor/copies";
const project = createProject({ index: earlierClassProgram() });
const prod = benchOf(project, "site", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
let hosts: Hosts;
let supply: object;
let s3: S3Server | undefined;

function declare(rest: object = {}) {
  const roles = (name: string) => (name === "srv1" ? ["control", "worker"] : ["worker"]);
  const nodes = SERVERS.map((name) => ({ name, roles: roles(name), address: hosts.addresses[name] }));
  const ssh = { user: hosts.user, key: hosts.key };
  rewrite(prod, stringify({ ...supply, ssh, nodes, network: { cni: "bridge" }, layers: ["storage-simple"], ...rest }));
}

const KUBELET = { kubernetes: { kubelet: { maxPods: 77 } } };
const sh = (host: string, script: string) => hosts.exec(host, ["sh", "-c", script]);
const kubectl = (line: string) => sh("srv1", `kubectl --kubeconfig /etc/kubernetes/admin.conf ${line}`);
const secrets = () => kubectl("get secret login -o jsonpath='{.metadata.uid} {.data}'");
const keeperProcess = () => sh("srv2", "pgrep -f '^sleep 99999'");
const audit = async () => {
  const { checks } = JSON.parse((await prod.nestor("audit", "--json")).stdout);
  return Object.fromEntries(checks.map((check: any) => [check.id, check]));
};
let before: { secrets: string; record: any; process: string };

beforeAll(async () => {
  hosts = await startHosts(SERVERS);
  supply = await hosts.supply([taggedImage("busybox"), taggedImage("local-path-provisioner")]);
  declare();
  project.write("earlier-classes", "");
  await up(prod);
  await deployKeeper(prod, "files", "srv2");
  await inKeeper(prod, "files", "echo kept >/data/word");
  before = { secrets: await secrets(), record: prod.record(), process: await keeperProcess() };
});

afterAll(async () => {
  await closeConnections(project.stack("site"));
  await Promise.all([hosts?.stop(), s3?.stop()]);
  project.remove();
});

test("with no setting, the other two hold encrypted copies, and `.nestor` is private", async () => {
  for (const host of ["srv2", "srv3"]) {
    expect(await sh(host, `ls ${COPIES}`)).toMatch(/^etcd-[\d-]+-srv1\.enc\nstack\.enc$/);
    expect(await sh(host, `grep -rlE 'PRIVATE KEY|secret-seed' ${COPIES} /etc/nestor || true`)).toBe("");
  }
  expect(fs.statSync(path.join(project.root, ".nestor")).mode & 0o777).toBe(0o700);
});

test("an empty clone is sent to `stack recover`, which gives an empty preview and the same Secrets", async () => {
  await closeConnections(project.stack("site"));
  for (const lost of [".nestor", "Pulumi.site.yaml"]) fs.rmSync(path.join(project.root, lost), { recursive: true });
  expect((await exits(2, prod.nestor("preview"))).stderr).toContain("nestor stack recover -s site");
  expect((await succeeds(prod.nestor("stack", "recover", "--yes"))).stdout).toContain("from the copy on srv2");
  expect(prod.record()).toEqual(before.record);
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
  expect(await secrets()).toBe(before.secrets);
});

test("the control node is lost with its disk, and comes back alone from what the other two hold", async () => {
  await kubectl("create secret generic precious --from-literal=word=precious");
  await sh("srv1", "systemctl start nestor-backup-copy");
  await closeConnections(project.stack("site"));
  await hosts.reinstall("srv1");
  expect((await exits(2, prod.nestor("preview"))).stderr).toContain("nestor backup restore -s site");
  await sh("srv1", "mkdir -p /var/lib/etcd/member");
  expect((await exits(2, prod.nestor("backup", "restore", "--yes"))).stderr).toContain("still has etcd's data");
  await sh("srv1", "rm -r /var/lib/etcd");
  const { stdout, stderr } = await succeeds(prod.nestor("backup", "restore", "--yes"));
  expect(stdout.split("\n").at(-1)).toMatch(/^Restored site from the copy of \S+ on srv[23]\.$/);
  expect(stderr).not.toMatch(/storage-simple.* needs repair[^]*storage-simple: unchanged/);
  expect(prod.record()).toMatchObject({ id: before.record.id, fingerprint: before.record.fingerprint });
  expect(await prod.readyNodes()).toEqual(SERVERS);
  expect([await secrets(), await keeperProcess()]).toEqual([before.secrets, before.process]);
  expect(atob(await kubectl("get secret precious -o jsonpath='{.data.word}'"))).toBe("precious");
  expect(await soon(() => inKeeper(prod, "files", "cat /data/word"))).toBe("kept");
  expect(await sh("srv1", "systemctl is-active nestor-backup-copy.timer")).toBe("active");
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
});

test("bare `pulumi up` then applies a kubelet setting, installs a schedule, and retains with nothing replaced", async () => {
  const classUid = () => kubectl("get storageclass local-path -o jsonpath='{.metadata.uid}'");
  const uid = await classUid();
  s3 = await startS3(["backups"], reservedAddress(hosts.spareAddress.replace(/\d+$/, "0/24"), "operator"));
  project.write(
    "s3.env",
    Object.entries(s3.env)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  );
  declare({ ...KUBELET, backups: { to: "s3://backups/all", endpoint: s3.endpoint, credentials_file: "s3.env" } });
  fs.rmSync(path.join(project.root, "earlier-classes"));
  await succeeds(prod.pulumi("up", "--yes", "--skip-preview"));
  expect(await sh("srv3", "grep maxPods /var/lib/kubelet/config.yaml")).toBe("maxPods: 77");
  expect([await classUid(), await secrets()]).toEqual([uid, before.secrets]);
  expect(await kubectl("get pv -o jsonpath='{.items[*].spec.persistentVolumeReclaimPolicy}'")).toBe("Retain");
  expect(await sh("srv1", "cat /etc/nestor/backup/stack.json")).toContain("nestor-retain-storage-simple");

  const { backups } = JSON.parse((await succeeds(prod.nestor("backup", "ls", "--json"))).stdout);
  expect(backups).toMatchObject([{ by: "srv1" }]);
});

test("a later volume of that class outlives its claim, and `audit` lists it and asks for backups", async () => {
  declare(KUBELET);
  await deployKeeper(prod, "later", "srv3");
  await inKeeper(prod, "later", "echo late >/data/word");
  await kubectl("delete deployment/later pvc/later");
  const checks = await audit();
  expect(checks["cluster/released-volumes"].detail).toContain("default/later");
  expect(checks["backup/place"]).toMatchObject({ status: "fail" });
  expect(checks["phase/backup-schedule/node-copies"]).toMatchObject({ status: "ok" });
  expect(await kubectl("get pv --no-headers")).toMatch(/Delete +Bound +default\/later/);
  expect(await sh("srv3", "cat /opt/local-path-provisioner/*_later/word")).toBe("late");
});
