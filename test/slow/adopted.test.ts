// Two servers on which kubeadm was run by hand are taken over, and then kept up. The tests run in order.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { parse, stringify } from "yaml";
import { Kubectl } from "../../adapters/kube/kubectl";
import { REGISTRY } from "../../model/phase/recipes";
import { resolveVersion } from "../../model/topology/versions";
import { taggedImage } from "../../model/upstream/images";
import { CILIUM_VERSION, networkImages } from "../../model/upstream/images/cluster";
import { ciliumByHand, ENCRYPTION_FILE, kubeadmByHand, LATER_MINORS, ORIGINAL_CILIUM } from "../support/by-hand";
import { deployWeb, keepCalling, NEW_RELEASE, soon, up, versionsOf, webAnswers } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { deployKeeper, inKeeper } from "../support/keeper";
import { benchOf } from "../support/mounted";
import * as original from "../support/original";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(900_000);

const NODES = ["srv1", "srv2"];
const WORD = randomUUID();
const IMAGES = [
  ...(["busybox", "local-path-provisioner", "registry"] as const).map((id) => taggedImage(id)),
  ...[ORIGINAL_CILIUM, CILIUM_VERSION].flatMap((version) => networkImages("cilium", version)),
];

const project = createProject();
const site = benchOf(project, "site", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
let hosts: Hosts;
let supply: any;
let kubectl: Kubectl;
let sources: string;

function declare(kubernetes: object = {}, cilium: object = {}) {
  const nodes = NODES.map((name, at) => ({
    name,
    roles: at === 0 ? ["control", "worker"] : ["worker"],
    address: hosts.addresses[name],
  }));
  const file = { ...supply, target_kind: "prod", ssh: { user: hosts.user, key: hosts.key }, nodes, kubernetes };
  const rest = { kubeconfig: "admin.conf", layers: ["storage-simple", "registry"], backups: "none", alerts: "none" };
  project.write("topologies/site.yaml", stringify({ ...file, ...rest, network: { cni: "cilium", cilium } }));
}

const hostSources = () => hosts.exec("srv2", ["sh", "-c", "cat /etc/apt/sources.list.d/*"]);
const agentImage = async () =>
  (await kubectl.get<any>({ resource: "daemonset.apps", namespace: "kube-system", name: "cilium" })).spec.template.spec
    .containers[0].image;

/** Each running container, with the workload that it belongs to. */
async function containers(): Promise<Map<string, string>> {
  const pods = (await kubectl.list<any>("pods")).filter(({ metadata }) => !/^helper-pod/.test(metadata.name));
  return new Map(
    pods.flatMap(({ metadata: { namespace, name, generateName, labels }, status }) => {
      const workload = generateName?.replace(`${labels["pod-template-hash"]}-`, "").slice(0, -1) ?? name;
      return (status.containerStatuses ?? []).map(({ containerID }: any) => [containerID, `${namespace}/${workload}`]);
    }),
  );
}

/** Runs `up`, which must restart the workloads that its plan names and no other. Returns the plan's text. */
async function upAsPlanned() {
  const [before, text] = [await containers(), (await succeeds(site.nestor("preview"))).stdout];
  const named = [
    ...text.matchAll(/update (?:deployment|daemonset) (\S+) \(its pods restart/g),
    ...text.matchAll(/change deployment (\S+): .*its pods restart/g),
  ].map(([, name]) => name);
  const programs = [...text.matchAll(/settings (\w+)\/(kube-\S+) \(/g)].map(
    ([, node, it]) => `kube-system/${it}-${node}`,
  );
  await up(site);
  await soon(async () => {
    const after = await containers();
    const restarted = [...before].flatMap(([id, workload]) => (after.has(id) ? [] : workload));
    // Those that lead by a lease end when their API server is away.
    const followers = programs.length > 0 ? /kube-(controller-manager|scheduler)|cilium-operator/ : /^$/;
    const unnamed = new Set(restarted.filter((workload) => !followers.test(workload)));
    expect([unnamed, text]).toEqual([new Set([...named, ...programs]), text]);
  }, 45);
  return text;
}

async function expectData() {
  expect(await soon(() => inKeeper(site, "notes", "cat /data/word"))).toBe(WORD);
  const secret = await kubectl.get<any>({ resource: "secret", namespace: "default", name: "word" });
  expect(atob(secret.data.word)).toBe(WORD);
}

beforeAll(async () => {
  hosts = await startHosts(NODES);
  supply = await hosts.supply(IMAGES);
  declare();
  const admin = await kubeadmByHand(hosts, NEW_RELEASE, supply.site.mirror);
  project.write("admin.conf", admin);
  const target = { kubeconfig: path.join(project.root, "admin.conf"), context: parse(admin)["current-context"] };
  kubectl = new Kubectl(target, project.root, { host: hosts.addresses.srv1! });
  const { topology } = project.stack("site");
  await ciliumByHand(kubectl, topology);
  await original.leave(kubectl, "kubectl", original.localPath(topology));
  await kubectl.run(["create", "secret", "generic", "word", `--from-literal=word=${WORD}`]);
  sources = await hostSources();

  await succeeds(site.nestor("stack", "adopt", "--take-over", "all", "--yes"));
  const spread = { maxSkew: 1, topologyKey: "kubernetes.io/hostname", whenUnsatisfiable: "ScheduleAnyway" };
  await Promise.all([
    deployKeeper(site, "notes", "srv2"),
    deployWeb(site, 2, { topologySpreadConstraints: [{ ...spread, labelSelector: { matchLabels: { app: "web" } } }] }),
  ]);
  await inKeeper(site, "notes", `echo ${WORD} >/data/word`);
});

afterAll(async () => {
  await hosts?.stop();
  project.remove();
});

test("a take-over that would upgrade is refused", async () => {
  declare({ version: "1.35" });
  expect((await exits(2, site.nestor("preview"))).stderr).toContain("a take-over changes no version");
});

test("the take-over restarts only what its plan names, and changes no version", async () => {
  declare();
  const plan = await upAsPlanned();
  expect(plan).toMatch(/node srv2 gets nestor's packages and has containerd restarted/);
  expect(plan).toContain(`Cilium stays at ${ORIGINAL_CILIUM}`);
  expect(plan).not.toMatch(/containerd on \S+ loses|cluster-name/);
  expect(plan).toContain("delete secret kube-system/sh.helm.release.v1.cilium.v1");
  expect(await versionsOf(site)).toEqual([NEW_RELEASE]);
  expect(await agentImage()).toContain(ORIGINAL_CILIUM);
  expect(await hostSources()).toBe(sources);
  expect(await site.onNode("srv2", "cat", REGISTRY.hostsFile)).toContain(REGISTRY.host);
  expect(await site.onNode("srv1", "ls", "/var/lib/etcd-backups")).toContain("etcd-");
  await expectData();
  await succeeds(site.nestor("preview", "--detailed-exitcode"));
});

test("Cilium is upgraded once the file names the version", async () => {
  declare({}, { version: CILIUM_VERSION });
  expect(await upAsPlanned()).toContain(`move Cilium ${ORIGINAL_CILIUM} → ${CILIUM_VERSION}`);
  expect(await agentImage()).toContain(CILIUM_VERSION);
});

test.each(LATER_MINORS)("it goes to %s with every request answered, and the data intact", async (minor) => {
  const version = resolveVersion(minor, "bundle");
  await hosts.supply(IMAGES, [version]);
  declare({ version: minor });
  for (const node of NODES) await soon(async () => expect(await webAnswers(site, node)).toBe(true));
  const { outcomes, stop } = keepCalling((index) => webAnswers(site, NODES[index % 2]!));
  const { all } = await up(site).finally(stop);

  expect(await versionsOf(site)).toEqual([version]);
  expect(outcomes.length).toBeGreaterThan(50);
  expect(outcomes.filter((ok) => !ok)).toEqual([]);
  await expectData();
  expect(all).toContain(`→ ${version}`);
});

test("it takes a setting of the kubelet", async () => {
  declare({ kubelet: { maxPods: 77 } });
  await upAsPlanned();
  const capacities = async () => (await kubectl.list<any>("nodes")).map(({ status }) => status.capacity.pods);
  await soon(async () => expect(await capacities()).toEqual(["77", "77"]));
});

test("it takes a flag of the API server, which keeps the key that its Secrets are encrypted with", async () => {
  declare({ kubelet: { maxPods: 77 }, api_server: { args: { "event-ttl": "2h" } } });
  await upAsPlanned();
  const manifest = await site.onNode("srv1", "cat", "/etc/kubernetes/manifests/kube-apiserver.yaml");
  expect(manifest).toContain("--event-ttl=2h");
  expect(manifest).toContain(`--encryption-provider-config=${ENCRYPTION_FILE}`);
  await expectData();
  await succeeds(site.nestor("preview", "--detailed-exitcode"));
});

test("its etcd is restored from a snapshot, and its certificates are renewed", async () => {
  await succeeds(site.nestor("etcd", "backup", "-o", "backup.db"));
  await kubectl.run(["delete", "secret", "word"]);
  await succeeds(site.nestor("etcd", "restore", "backup.db", "--yes"));
  await expectData();

  const login = () => parse(project.read("admin.conf")).users.map(({ user }: any) => user["client-certificate-data"]);
  const [before] = login();
  await succeeds(site.nestor("certs", "renew", "--yes"));
  expect(login().filter((one: string) => one !== before)).toHaveLength(1);
  expect(await site.readyNodes()).toEqual(NODES);
});
