// One prod server that runs sshd, with the real engine, restic and an API server. The tests run in order.
import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import https from "node:https";
import type { AddressInfo } from "node:net";
import path from "node:path";
import { stringify } from "yaml";
import { Repository } from "../../adapters/backup/repository";
import { stackPartOf } from "../../adapters/backup/stack-part";
import { closeConnections } from "../../adapters/hosts/ssh";
import { readRecord, requireRecord, updateRecord } from "../../adapters/stack/identity-record";
import { eventually } from "../../adapters/system/wait";
import { bucketProtection } from "../../components/bricks/retained-volumes";
import { refuseFormerCephKeys } from "../../model/cluster/etcd-snapshot";
import { startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { earlierClassProgram } from "../support/earlier-classes";
import { createProject, exits, succeeds } from "../support/project";
import { SSH_USER, SshHosts } from "../support/ssh-hosts";

jest.setTimeout(600_000);

const project = createProject({ index: earlierClassProgram({ noNodes: true }) });
const hosts = new SshHosts();
const env = { PULUMI_CONFIG_PASSPHRASE: "a passphrase" };
const stack = () => project.stack("site");
const nestor = (line: string, given = env) => project.nestor(["-s", "site", ...line.split(" ")], { env: given });
const json = async (line: string) => JSON.parse((await succeeds(nestor(`${line} --json`))).stdout);
const get = (what: string, field: string) => api.kubectl.run(["get", ...what.split(" "), "-o", `jsonpath={${field}}`]);
const password = () => get("secret login", ".data.password");
const marker = () => hosts.sh("cp1", "cat /etc/nestor/stack");
let api: ApiServer;
let first: { id: string; password: string };

function declare(rest: object = {}, name = "site") {
  const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "192.0.2.11" }];
  const file = { ssh: { user: SSH_USER, key: hosts.key }, nodes, layers: ["storage-simple"] };
  project.write(`topologies/${name}.yaml`, stringify({ ...file, backups: { to: "kept" }, ...rest }));
}

async function loseClone() {
  await closeConnections(stack());
  for (const lost of [".nestor", "Pulumi.site.yaml"])
    fs.rmSync(path.join(project.root, lost), { recursive: true, force: true });
}

const giveKubeconfig = () => project.write(".nestor/stacks/site/kubeconfig", fs.readFileSync(api.kubeconfig, "utf8"));

function volume(name: string) {
  const spec = { capacity: { storage: "1Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: "/data" } };
  const claimRef = { namespace: "default", name, uid: "gone" };
  const own = { storageClassName: "local-path", persistentVolumeReclaimPolicy: "Delete", claimRef };
  return { apiVersion: "v1", kind: "PersistentVolume", metadata: { name }, spec: { ...spec, ...own } };
}

async function defineKind(group: string, version: string, kind: string) {
  const [plural, openAPIV3Schema] = [
    `${kind.toLowerCase()}s`,
    { type: "object", "x-kubernetes-preserve-unknown-fields": true },
  ];
  const versions = [{ name: version, served: true, storage: true, schema: { openAPIV3Schema } }];
  const spec = { group, names: { kind, plural }, scope: "Namespaced", versions };
  const metadata = { name: `${plural}.${group}` };
  await api.apply({ apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata, spec });
}

beforeAll(async () => {
  api = await startApiServer();
  await hosts.start("cp1", [{ device: "lan", address: "192.0.2.11" }]);
  await hosts.join({ device: "lan", address: "192.0.2.1" });
  await api.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "kubeadm-config" },
  });
  declare();
  giveKubeconfig();
  project.write("earlier-classes", "");
  await succeeds(nestor("stack adopt --yes"));
  // As if nestor had created it.
  await updateRecord(stack(), (record) => ({ ...record, adopted: undefined }));
  await api.addNode("cp1", { address: "192.0.2.11" });
  const machineID = await hosts.sh("cp1", "cat /etc/machine-id");
  await api.writeStatus({ resource: "node", name: "cp1" }, { nodeInfo: { machineID } });
  const join = 'mkdir /etc/kubernetes; cd /etc/kubernetes; cp ../nestor/stack nestor-origin; echo "$1" >admin.conf';
  await hosts.sh("cp1", join, fs.readFileSync(api.kubeconfig, "utf8"));
  await succeeds(nestor("up --yes"));
  first = { id: requireRecord(stack()).id, password: await password() };

  await succeeds(nestor("backup ls"));
  const repository = new Repository(stack(), env.PULUMI_CONFIG_PASSPHRASE);
  await repository.create();
  const part = await stackPartOf(stack(), env.PULUMI_CONFIG_PASSPHRASE);
  for (const [name, content] of Object.entries({ "stack.json": part, "manifest.json": {} })) {
    const tags = ["--tag", "backup=one", "--tag", `stack=${first.id}`];
    await repository.run(["backup", ...tags, "--stdin", "--stdin-filename", name], { input: JSON.stringify(content) });
  }
});

afterAll(async () => {
  await closeConnections(stack());
  await Promise.all([hosts.stop(), api?.stop()]);
  project.remove();
});

test("each refusal that a clone with no state meets names `stack recover`", async () => {
  await loseClone();
  const expectHint = async (line: string) => {
    const { exitCode, stderr } = await nestor(line);
    expect([line, exitCode !== 0, stderr]).toEqual([line, true, expect.stringContaining("stack recover -s site")]);
  };
  for (const line of ["preview", "up", "kubectl get nodes", "backup create", "stack adopt --yes"])
    await expectHint(line);
  giveKubeconfig();
  await expectHint("stack adopt --yes");
  expect(await marker()).toBe(`site ${first.id}`);
});

test("a backup brings the state back, with the right passphrase alone", async () => {
  await loseClone();
  const wrong = await exits(2, nestor("stack recover --yes", { PULUMI_CONFIG_PASSPHRASE: "another" }));
  expect([wrong.stderr, readRecord(stack())]).toEqual([expect.stringContaining("passphrase"), undefined]);
  expect(await json("stack recover --yes")).toMatchObject({ source: "the backup one" });
  expect(requireRecord(stack())).toMatchObject({ id: first.id, mounted: true });
  await succeeds(nestor("preview --detailed-exitcode"));
  expect((await succeeds(nestor("stack recover --yes"))).stdout).toContain("has its state, which stays");
});

test("a stack that had adopted its own cluster lists its backups, and gets that cluster and its passwords back", async () => {
  await loseClone();
  giveKubeconfig();
  await succeeds(nestor("stack adopt --take-over all --yes"));
  // As an earlier release left it.
  const { id } = await updateRecord(stack(), (record) => ({ ...record, adopted: true }));
  expect(id).not.toBe(first.id);
  expect((await json("backup ls")).backups).toMatchObject([{ id: "one" }]);
  await succeeds(nestor("stack recover --yes"));
  expect([requireRecord(stack()).adopted, await marker()]).toEqual([undefined, `site ${id}`]);
  await succeeds(nestor("up --yes"));
  expect(await password()).toBe(first.password);
});

test("a class that was mounted with Delete stays, its volumes are retained, and a later one can't be released", async () => {
  const uid = await get("storageclass local-path", ".metadata.uid");
  const release = (name: string) => api.writeStatus({ resource: "pv", name }, { phase: "Released" });
  await api.apply(volume("earlier"));
  fs.rmSync(path.join(project.root, "earlier-classes"));
  const { phases } = await json("up --yes");
  expect(new Set(phases.flatMap(({ diff }: any) => diff.map(({ action }: any) => action)))).toEqual(
    new Set(["create"]),
  );
  expect(await get("storageclass local-path", ".metadata.uid")).toBe(uid);
  expect(await get("pv earlier", ".spec.persistentVolumeReclaimPolicy")).toBe("Retain");
  await api.apply(volume("later"));
  await expect(release("later")).rejects.toThrow("is retained though its claim is gone");
  await release("earlier");
  await succeeds(nestor("preview --detailed-exitcode"));
});

test("`audit` lists those volumes, and fails until the file says where backups go, or none", async () => {
  const audit = async (backups?: string) => {
    declare({ backups });
    const { checks } = JSON.parse((await nestor("audit --json")).stdout);
    return Object.fromEntries(checks.map((check: any) => [check.id, check]));
  };
  const checks = await audit();
  expect(checks["cluster/released-volumes"].detail).toMatch(/default\/earlier.*default\/later/);
  expect([checks["backup/place"].status, (await audit("none"))["backup/place"].status]).toEqual(["fail", "ok"]);
});

test("the schedule's phase leaves a prod stack when its key does", async () => {
  const run = (line: string) => project.nestor(["-s", "other", ...line.split(" ")], { env });
  const index = project.read("index.ts");
  project.write("index.ts", index.replace(', storage, phase("login", [login])', ""));
  try {
    declare({ layers: [], backups: { to: path.join(project.home, "kept"), schedule: "daily" } }, "other");
    await api.bind(project.stack("other"));
    expect((await succeeds(run("up --yes"))).stdout).toContain("backup-schedule");
    declare({ layers: [], backups: "none" }, "other");
    await succeeds(run("up --yes"));
    expect(project.read(".nestor/state/.pulumi/stacks/nestor/other.json")).not.toContain("backup-schedule");
  } finally {
    project.write("index.ts", index);
  }
});

test("a bucket's claim on a class with Delete goes only once it is annotated", async () => {
  await defineKind("objectbucket.io", "v1alpha1", "ObjectBucketClaim");
  await api.apply(...bucketProtection("datalake", ["lake"]).flatMap((step: any) => step.objects));
  const claim = {
    apiVersion: "objectbucket.io/v1alpha1",
    kind: "ObjectBucketClaim",
    spec: { storageClassName: "lake" },
  };
  await eventually("the kind", 60, () => api.apply({ ...claim, metadata: { name: "raw" } }));
  const remove = () => api.kubectl.run(["delete", "objectbucketclaim", "raw", "--dry-run=server"]);
  await soon(() => expect(remove()).rejects.toThrow("erases its bucket"));
  await api.kubectl.run(["annotate", "objectbucketclaim", "raw", "nestor/delete-bucket=yes"]);
  await remove();
});

test("etcd from before Ceph's keys were rotated is refused", async () => {
  const specOf = (keyGeneration: number) => ({ security: { cephx: { daemon: { keyGeneration } } } });
  const state: any = [{ type: "kubernetes:ceph.rook.io/v1:CephCluster", inputs: { spec: specOf(2) } }];
  const check = async () => refuseFormerCephKeys(fs.readFileSync(`${api.folder}/etcd/member/snap/db`), "it", state);
  const ceph = {
    apiVersion: "ceph.rook.io/v1",
    kind: "CephCluster",
    metadata: { namespace: "rook-ceph", name: "rook-ceph" },
  };
  await api.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: "rook-ceph" } });
  await defineKind("ceph.rook.io", "v1", "CephCluster");
  await eventually("the kind", 60, () => api.apply({ ...ceph, spec: specOf(1) }));
  await soon(async () =>
    expect(fs.readFileSync(`${api.folder}/etcd/member/snap/db`).includes('"keyGeneration":1')).toBe(true),
  );
  await expect(check()).rejects.toThrow("lock Rook out");
  await api.apply({ ...ceph, spec: specOf(2) });
  await soon(check);
});

test("S3 under the site's CA is trusted through site.ca_file, which the error names", async () => {
  const [key, cert] = ["key.pem", "ca.pem"].map((name) => path.join(project.root, name)) as [string, string];
  const subject = ["-subj", "/CN=s3", "-addext", "subjectAltName=IP:127.0.0.1"];
  await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, "-keyout", key, "-out", cert]);
  const empty = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, ({ url }, answer) => {
    if (url?.includes("location")) answer.end("<LocationConstraint/>");
    else answer.writeHead(404).end();
  });
  await once(empty.listen(0, "127.0.0.1"), "listening");
  const endpoint = `https://127.0.0.1:${(empty.address() as AddressInfo).port}`;
  const backups = { to: "s3://bucket", endpoint, credentials_file: "s3.env" };
  project.write("s3.env", "AWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=b\n");
  try {
    declare({ backups });
    expect((await exits(1, nestor("backup ls"))).stderr).toContain("Name its CA in site.ca_file");
    declare({ backups, site: { ca_file: "ca.pem" } });
    expect((await succeeds(nestor("backup ls"))).stdout).toContain("has no backup");
  } finally {
    empty.close();
  }
});
