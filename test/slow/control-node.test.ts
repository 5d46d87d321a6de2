// One bare host with kubeadm's files and a real etcd, which stands in for the kubelet. There is no API server.
// Each case starts from what the one before left.
import { X509Certificate } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { runPlaybook } from "../../adapters/ansible/run";
import { auditHosts } from "../../adapters/verdicts/audit/hosts";
import { observe } from "../../adapters/verdicts/checks/observe";
import { Observer } from "../../adapters/verdicts/checks/observer";
import { registerHosts } from "../../adapters/hosts/register";
import { requireRecord, updateRecord } from "../../adapters/stack/identity-record";
import { siteOf } from "../../adapters/ansible/package-sources";
import { fillOwnMirror } from "../../adapters/cluster/package-sources";
import { sandboxDriver } from "../../adapters/machines/sandbox/driver";
import { closeConnections, runOnNode } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { classifyHostState } from "../../model/verdicts/audit/host-state";
import { revisionAfterRestore } from "../../model/cluster/etcd-snapshot";
import { EXPIRE_KUBELET_CERTIFICATE } from "../support/expired-kubelet";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const BACKUPS = "/var/lib/etcd-backups";
const KUBELET_PEM = "/var/lib/kubelet/pki/kubelet-client-current.pem";
const USER_CONFIG = "/home/debian/.kube/config";
const ETCDCTL =
  "cd /etc/kubernetes/pki/etcd; etcdctl --cacert=ca.crt --cert=server.crt --key=server.key --endpoints=https://127.0.0.1:2379";
const provisioner = sandboxDriver.provisioner!;
let project: Project;
let stack: Stack;
let address: string;

const on = (script: string, input?: Buffer) => runOnNode(stack, "cp1", ["bash", "-ec", script], { sudo: true, input });
const nestor = (...args: string[]) => project.nestor(["-s", "lab", ...args]);
const play = (name: string, vars = {}) => runPlaybook(stack, name, { vars, log: () => undefined });
const revision = async () => JSON.parse(await on(`${ETCDCTL} get word -w json`)).header.revision as number;

async function audited(check: string) {
  const verdicts = await auditHosts(new Observer(stack, 40), classifyHostState);
  const { status, detail } = verdicts.find(({ id }) => id === `host/cp1/${check}`) ?? verdicts[0]!;
  return `${status}: ${detail}`;
}

function restore(file: string, to = revisionAfterRestore(Date.now())) {
  const peers = { cp1: `https://${address}:2380` };
  return play("etcd-restore", { restore: { file: path.join(project.root, file), peers, revision: to } });
}

beforeAll(async () => {
  const nodes = [{ name: "cp1", roles: ["control", "worker"] }];
  project = createProject({ topologies: { lab: topologyText({ machines: { driver: "sandbox" }, nodes }) } });
  stack = project.stack("lab");
  await provisioner.prepare(stack);
  await provisioner.start(stack, stack.topology.nodes[0]!);
  await registerHosts(stack);
  address = requireRecord(stack).hosts.cp1!.address!;
  await fillOwnMirror({ stack, log() {}, progress() {} });
  const mirror = new URL((await siteOf(stack)).mirror!).host;
  const version = stack.topology.kubernetesVersion;
  const documents = [
    { kind: "InitConfiguration", localAPIEndpoint: { advertiseAddress: address }, nodeRegistration: { name: "cp1" } },
    { kind: "ClusterConfiguration", kubernetesVersion: `v${version}` },
  ].map((document) => stringify({ apiVersion: "kubeadm.k8s.io/v1beta4", ...document }));
  await on("cat >/root/kubeadm.yaml", Buffer.from(documents.join("---\n")));
  await on(`ln -s /bin/true /usr/local/bin/kubectl
    for phase in 'certs all' 'kubeconfig all' 'etcd local'; do kubeadm init phase $phase --config /root/kubeadm.yaml; done
    cd /etc/kubernetes; mkdir -p /var/lib/kubelet/pki
    for data in $(awk '/client-.*-data/ { print $2 }' kubelet.conf); do base64 -d <<<$data; done >${KUBELET_PEM}
    sed -i -E 's#(client-.*)-data: .*#\\1: ${KUBELET_PEM}#' kubelet.conf
    image=$(grep -oP '(?<=image: ).*' manifests/etcd.yaml); mirrored=${mirror}/\${image#*/}
    systemctl start containerd
    ctr -n k8s.io images pull --local --plain-http $mirrored; ctr -n k8s.io images tag $mirrored $image
    ctr -n k8s.io images mount $image /mnt; cp /mnt/usr/local/bin/etcd /usr/local/bin; ctr -n k8s.io images unmount --rm /mnt
    rm -r /usr/lib/systemd/system/kubelet.service.d
    printf '[Service]\\nType=notify\\nExecStart=/usr/local/bin/etcd %s\\n' "$(grep -oP '(?<=- )--.*' manifests/etcd.yaml | xargs)" \\
      >/etc/systemd/system/kubelet.service
    systemctl daemon-reload; systemctl start containerd kubelet
    ${ETCDCTL} put /registry/configmaps/kube-system/kube-root-ca.crt <../ca.crt`);
  const kubeconfig = path.relative(
    project.root,
    path.resolve(project.root, stack.topology.kubeconfig ?? path.join(stack.folder, "kubeconfig")),
  );
  project.write(kubeconfig, await on("cat /etc/kubernetes/admin.conf"));
  const { fingerprint256 } = new X509Certificate(await on("cat /etc/kubernetes/pki/ca.crt"));
  const fingerprint = fingerprint256.replaceAll(":", "").toLowerCase();
  await updateRecord(stack, (record) => ({ ...record, fingerprint, adopted: true }));
}, 300_000);

afterAll(async () => {
  if (stack) await closeConnections(stack).finally(() => provisioner.removeAll(stack));
  project?.remove();
}, 120_000);

test("the audit misses an adopted member's snapshots, its remedy works, and it sees them grow old", async () => {
  expect(await audited("etcd-snapshots")).toMatch(/^fail: no timer.*`nestor ansible -s lab etcd-snapshots`/);
  await succeeds(project.nestor(["ansible", "-s", "lab", "etcd-snapshots"]));
  expect(await audited("etcd-snapshots")).toMatch(/^ok: .* 0 min old/);
  await on(`touch -d '3 hours ago' ${BACKUPS}/etcd-*.db`);
  expect(await audited("etcd-snapshots")).toMatch(/^fail: .* 3 h old/);
  await on("systemctl stop etcd-snapshot.timer");
});

test("a stopped timer fails the gate on an adopted member too", async () => {
  const check = { kind: "units-running", nodes: ["cp1"], units: ["etcd-snapshot.timer", "not-installed"] } as const;
  const finding = await observe(new Observer(stack, 40), check);
  expect(finding).toMatchObject({ status: "fail", detail: "etcd-snapshot.timer is stopped on cp1" });
});

test("with etcd down, --stored brings the newest snapshot that is sound", async () => {
  await on(`${ETCDCTL} put word old`);
  const newest = await on("etcd-snapshot before-upgrade");
  await on(`head -c 9000 ${newest} >${BACKUPS}/etcd-20990101-000000.db; systemctl stop kubelet`);
  expect((await exits(1, nestor("etcd", "backup", "-o", "a.db"))).stderr).toContain("--stored");
  const { stdout, stderr } = await succeeds(nestor("etcd", "backup", "--stored", "-o", "a.db"));
  expect(stderr).toMatch(/20990101.*\npassed over: it is damaged\n.*before-upgrade/);
  expect(stdout).toMatch(/from cp1, verified\)\. It was taken \d min ago/);
  expect(fs.statSync(path.join(project.root, "a.db")).mode & 0o777).toBe(0o600);
  await on("systemctl start kubelet");
});

test("restores raise the revision whatever their order, and lose no replaced data", async () => {
  await on(`${ETCDCTL} put word only-before-the-restore`);
  // As after two restores by the release that added the clock's milliseconds.
  await restore("a.db", 2 * Date.now());
  const revisions = [await revision()];
  await succeeds(nestor("etcd", "backup", "-o", "b.db"));
  await restore("b.db");
  await succeeds(nestor("etcd", "backup", "-o", "c.db"));
  await restore("c.db");
  revisions.push(await revision());
  // What that release left when it was stopped between its two renames.
  await on(`${ETCDCTL} put word only-in-a-cut-swap; systemctl stop kubelet
    mkdir /var/lib/etcd/.staged; mv /var/lib/etcd/member /var/lib/etcd/.staged/replaced`);
  await restore("a.db");
  expect(revisions[1]).toBeGreaterThan(revisions[0]!);
  expect(await revision()).toBeGreaterThan(revisions[1]! + 1);
  expect(await on(`${ETCDCTL} get word --print-value-only; ls -A /var/lib/etcd`)).toBe("old\nmember");
  const kept = await on(`grep -rahoE 'only-(before-the-restore|in-a-cut-swap)' ${BACKUPS}/before-restore-* | sort -u`);
  expect(kept).toBe("only-before-the-restore\nonly-in-a-cut-swap");
});

test("certs renew reissues a kubelet's expired certificate, and leaves a user's own kubeconfig", async () => {
  await on(`${EXPIRE_KUBELET_CERTIFICATE}
    mkdir -p ${path.dirname(USER_CONFIG)}; sed s/kubernetes-admin/me/ /etc/kubernetes/admin.conf >${USER_CONFIG}`);
  const own = await on(`cat ${USER_CONFIG}`);
  expect(await audited("kubelet-certificate")).toMatch(/^fail: .* expired on 2021-01-01.* certs renew/);
  await succeeds(nestor("certs", "renew", "--yes"));
  expect(await audited("kubelet-certificate")).toMatch(/^ok: .* in 36\d days/);
  await on(`openssl verify -purpose sslclient -CAfile /etc/kubernetes/pki/ca.crt ${KUBELET_PEM}
    cmp <(openssl x509 -in ${KUBELET_PEM} -noout -pubkey) <(openssl pkey -in ${KUBELET_PEM} -pubout)`);
  expect(new X509Certificate(await on(`cat ${KUBELET_PEM}`)).subject).toBe("O=system:nodes\nCN=system:node:cp1");
  expect(await on(`cat ${USER_CONFIG}`)).toBe(own);
});

test("our copy of admin.conf is renewed, and a reset removes it alone", async () => {
  const kubelet = await on(
    `cp /etc/kubernetes/admin.conf ${USER_CONFIG}; touch ${USER_CONFIG}.mine; cat ${KUBELET_PEM}`,
  );
  await succeeds(nestor("certs", "renew", "--yes"));
  expect(await on(`cmp /etc/kubernetes/admin.conf ${USER_CONFIG}; cat ${KUBELET_PEM}`)).toBe(kubelet);
  const reset = { node_reset: { bare: false, container: true } };
  project.write("leave.yaml", JSON.stringify([{ hosts: "cloud", gather_facts: false, become: true, tasks: [reset] }]));
  await play(path.join(project.root, "leave.yaml"));
  expect(await on(`ls ${path.dirname(USER_CONFIG)}`)).toBe("config.mine");
});
