// Servers of two releases of Debian, one of which is retired while it is down. Each case starts from the one before.
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { repositoryOf } from "../../adapters/upstream/mirror/repository";
import { linkInto } from "../../adapters/upstream/mirror/fill";
import { MIRROR_FOLDERS } from "../../model/cluster/package-sources/packages";
import { image } from "../../model/upstream/images";
import { deployWeb, soon, up, webAnswers } from "../support/day-two";
import { debian12Root } from "../support/debian-12";
import { startHosts, type Hosts } from "../support/hosts";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(400_000);

const prod = benchOf(createProject(), "site", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
let hosts: Hosts;
let mirror: string;

function declare({ retire = false, ...rest }: Record<string, unknown> = {}) {
  const nodes = [
    { name: "old", roles: ["control", "worker"], address: hosts.addresses.old },
    { name: "new", roles: ["worker"], address: hosts.addresses.new, retire },
  ];
  const apt = { kubernetes: `${mirror}/${MIRROR_FOLDERS.kubernetes}/v1.34/deb`, containerd: `${mirror}/apt/bookworm` };
  const site = { apt, registries: { "registry.k8s.io": { mirror }, "docker.io": { mirror } } };
  const file = { ssh: { user: hosts.user, key: hosts.key }, machines: { supply: "bundle" }, site, nodes, ...rest };
  prod.project.write("topologies/site.yaml", stringify(file));
}

beforeAll(async () => {
  hosts = await startHosts(["old", "new"], { roots: { old: await debian12Root() } });
  mirror = ((await hosts.supply([image({ supply: "bundle" }, "busybox")])) as any).site.mirror;
  // As Docker's own does, it has containerd under the release's name. The other host has the package already.
  const layout = { name: "docker", suite: "bookworm", component: "stable", key: "gpg" } as const;
  const pool = fs.realpathSync(path.join(hosts.mirrorFolder, MIRROR_FOLDERS.docker, "pool"));
  const folder = await repositoryOf(layout, [pool], console.error);
  linkInto(hosts.mirrorFolder, [{ place: "apt/bookworm", folder, assembled: [] }]);
});

afterAll(() => hosts?.stop().finally(prod.project.remove));

test("Debian 12 mounts beside 13, but not from a mirror of 13", async () => {
  declare({ site: { mirror } });
  expect((await exits(1, prod.nestor("doctor"))).stdout).toMatch(/old\/os.*runs debian 12. site.mirror holds/);
  declare();
  await up(prod);
  expect(await prod.kubectl("get", "nodes", "-o", "jsonpath={..osImage}")).toMatch(/trixie.*bookworm/);
  await deployWeb(prod, 1, { nodeName: "old" });
  await soon(async () => expect(await webAnswers(prod, "new")).toBe(true), 20);
  await succeeds(prod.nestor("etcd", "backup", "-o", "backup.db"));
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
});

test("a member is not reset, and its drain gives up at the timeout", async () => {
  expect((await exits(2, prod.nestor("node", "reset", "new", "--yes"))).stderr).toContain("retire: true");
  const pod = { nodeSelector: { "kubernetes.io/hostname": "new" }, nodeName: null, terminationGracePeriodSeconds: 600 };
  await prod.kubectl("delete", "pdb", "web");
  await prod.kubectl("patch", "deployment", "web", "-p", JSON.stringify({ spec: { template: { spec: pod } } }));
  await prod.kubectl("rollout", "status", "deployment/web", "--timeout=60s");
  declare({ retire: true, kubernetes: { drain_timeout: "3s" } });
  expect((await exits(2, prod.nestor("node", "reset", "new", "--yes"))).stderr).toContain("still in the cluster");
  expect((await exits(1, prod.nestor("up", "--yes"))).stderr).toMatch(/raise kubernetes.drain_timeout/);
});

test("a server that was retired while it was down is reset when it is back", async () => {
  await prod.kubectl("delete", "deployment", "web");
  declare({ retire: true });
  await hosts.powerOff("new");
  await soon(async () => expect(await prod.readyNodes()).toEqual(["old"]));
  await up(prod);
  await hosts.powerOn("new");
  const traces = () =>
    hosts.exec("new", ["sh", "-c", "ls /etc/kubernetes/kubelet.conf /usr/bin/kubelet /etc/nestor/* 2>/dev/null; true"]);
  expect(await traces()).toContain("kubelet.conf");
  await succeeds(prod.nestor("node", "reset", "new", "--yes"));
  expect(await traces()).toBe("");
  expect(await prod.kubectl("get", "nodes", "-o", "name")).toBe("node/old");
  expect(Object.keys(prod.record()!.hosts)).toEqual(["old"]);
  expect((await succeeds(prod.nestor("node", "reset", "new", "--yes"))).stdout).toContain("nothing of a cluster left");
});
