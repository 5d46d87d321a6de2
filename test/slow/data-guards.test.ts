// One prod stack from its adoption on, with the real engine, an API server and a host that runs sshd. The tests run in order.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { hasLostState } from "../../adapters/engine/lost-state";
import { closeConnections } from "../../adapters/hosts/ssh";
import { removeLeftovers } from "../../adapters/kube/legacy-exposure";
import { requireRecord } from "../../adapters/stack/identity-record";
import { eventually } from "../../adapters/system/wait";
import { startApiServer, type ApiServer } from "../support/api-server";
import { statePath } from "../support/plans";
import { createProject, exits, succeeds } from "../support/project";
import { SSH_USER, SshHosts } from "../support/ssh-hosts";
import { topologyText } from "../support/topology";
import { toyProgram } from "../support/toy-phases";

jest.setTimeout(900_000);

const PROGRAM = `
import fs from "node:fs";
import { mountStack } from "./components/base/mount";
import { generatedSecret } from "./model/phase/placeholders";

const phase = (name, objects) => ({
  name,
  plan: () => ({ perimeter: {}, steps: [{ kind: "objects", objects }], gate: { checks: [], timeoutSeconds: 1 } }),
});
const metadata = { namespace: "postgres", name: "login" };
const login = { apiVersion: "v1", kind: "Secret", metadata, stringData: { password: generatedSecret("login") } };
const objects = JSON.parse(fs.readFileSync(__dirname + "/objects.json", "utf8"));
export = mountStack({ phases: [phase("bootstrap", []), phase("data", [login, ...objects])] });
`;

const GATEWAYS = "gateway.networking.k8s.io";
const KINDS = [
  [GATEWAYS, "HTTPRoute", "httproutes", "Namespaced"],
  [GATEWAYS, "Gateway", "gateways", "Namespaced"],
  ["cilium.io", "CiliumL2AnnouncementPolicy", "ciliuml2announcementpolicies", "Cluster"],
  ["cilium.io", "CiliumLoadBalancerIPPool", "ciliumloadbalancerippools", "Cluster"],
  ["barmancloud.cnpg.io", "ObjectStore", "objectstores", "Namespaced"],
  ["rabbitmq.com", "RabbitmqCluster", "rabbitmqclusters", "Namespaced"],
] as const;

function object(kind: (typeof KINDS)[number][1], place: string, spec = {}) {
  const [name, namespace] = place.split("/").reverse();
  return { apiVersion: `${KINDS.find((row) => row[1] === kind)![0]}/v1`, kind, metadata: { namespace, name }, spec };
}

const project = createProject({ index: PROGRAM });
const hosts = new SshHosts();
const env = { PULUMI_CONFIG_PASSPHRASE: "a passphrase" };
const stack = () => project.stack("site");
const inside = (file: string) => path.join(project.root, file);
const nestor = (line: string) => project.nestor(["-s", "site", ...line.split(" ")], { env });
const pulumi = (line: string) => project.pulumi([...line.split(" "), "--stack", "site"], { env });
const declare = (...objects: object[]) => project.write("objects.json", JSON.stringify(objects));
const store = (retentionPolicy: string) => object("ObjectStore", "postgres/pg-backup", { retentionPolicy });
const queue = object("RabbitmqCluster", "postgres/queue");
const read = (what: string, field: string) =>
  api.kubectl.run(["get", ...what.split(" "), "-n", "postgres", "-o", `jsonpath={${field}}`]);
const policy = () => read("objectstore pg-backup", ".spec.retentionPolicy");
const password = () => read("secret login", ".data.password");
const exposure = async () => {
  const kinds = KINDS.slice(0, 4).map(([, , plural]) => plural);
  return (await api.kubectl.run(["get", kinds.join(), "-A", "-o", "name"]))
    .replace(/\..*\//g, " ")
    .trim()
    .split("\n");
};
let api: ApiServer;

beforeAll(async () => {
  api = await startApiServer();
  await hosts.start("cp1", [{ device: "lan", address: "192.0.2.11" }]);
  await hosts.join({ device: "lan", address: "192.0.2.1" });
  const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "192.0.2.11" }];
  project.write("topologies/site.yaml", stringify({ ssh: { user: SSH_USER, key: hosts.key }, nodes }));
  project.write(".nestor/stacks/site/kubeconfig", fs.readFileSync(api.kubeconfig, "utf8"));
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  await api.apply(
    ...["postgres", "gitea", "mail"].map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } })),
    { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "kube-system", name: "kubeadm-config" } },
    ...KINDS.map(([group, kind, plural, scope]) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}`, annotations: { "api-approved.kubernetes.io": "unapproved, a test" } },
      spec: { group, names: { kind, plural }, scope, versions },
    })),
  );
  // New kinds are served a moment after they are defined.
  await eventually("the new kinds", 60, () =>
    api.apply(
      ...["gitea/gitea", "gitea/of-a-team"].map((place) => object("HTTPRoute", place)),
      ...["gitea/gitea", "mail/mailpit"].map((place) => object("Gateway", place)),
      object("CiliumL2AnnouncementPolicy", "default-l2"),
      object("CiliumLoadBalancerIPPool", "default-pool"),
      object("ObjectStore", "postgres/pg-backup", { retentionPolicy: "90d" }),
    ),
  );
  declare(store("7d"), queue);
});

afterAll(async () => {
  await closeConnections(stack());
  await Promise.all([hosts.stop(), api?.stop()]);
  project.remove();
});

test("adoption lists the original's leftovers, once", async () => {
  const { stdout } = await succeeds(nestor("stack adopt --take-over all --yes"));
  expect(stdout.match(/^leftover/gm)).toHaveLength(5);
  const listed = requireRecord(stack()).leftovers!;
  await api.kubectl.run(["delete", "gateway", "mailpit", "-n", "mail"]);
  await api.apply(object("Gateway", "mail/mailpit"), object("HTTPRoute", "mail/mailpit"));
  await succeeds(nestor("stack adopt --yes"));
  expect(requireRecord(stack()).leftovers).toEqual(listed);
  await removeLeftovers(
    api.kubectl,
    listed.filter(({ name }) => name === "mailpit"),
  );
  expect(await exposure()).toContain("gateway mailpit");
});

test("a take-over does not shorten a live retention", async () => {
  expect((await exits(2, nestor("up --yes"))).stderr).toContain("postgres-backups (from 90d to 7d)");
  expect(await policy()).toBe("90d");
});

test("up removes those leftovers and no other object", async () => {
  declare(store("90d"), queue);
  await succeeds(nestor("up --yes"));
  expect(await exposure()).toEqual(["httproute of-a-team", "httproute mailpit", "gateway mailpit"]);
});

test("a shorter retention is refused, under bare pulumi too, until it is asked for by name", async () => {
  declare(store("7d"), queue);
  expect((await pulumi("up --yes --skip-preview")).all).toContain("a shorter retention would delete");
  expect((await exits(2, nestor("up --yes --shorten-retention loki"))).stderr).toContain("postgres-backups");
  expect(await policy()).toBe("90d");
  const { stderr } = await succeeds(nestor("up --yes --shorten-retention postgres-backups"));
  expect([stderr, await policy()]).toEqual([expect.stringContaining("(from 90d to 7d) deletes older data"), "7d"]);
});

test("a kind that is not known goes only once the operator has deleted it", async () => {
  declare(store("7d"));
  expect((await pulumi("up --yes --skip-preview")).all).toContain("dropping RabbitmqCluster postgres/queue");
  await succeeds(nestor("kubectl delete rabbitmqcluster queue -n postgres"));
  await succeeds(nestor("preview"));
  await succeeds(nestor("up --yes"));
  expect(project.read(statePath("site"))).not.toContain("RabbitmqCluster");
});

test("a playbook runs under the stack's lock", async () => {
  const list = `cat ${inside(".nestor/state/.pulumi/locks/organization/nestor/site")}/* > ${inside("seen")}`;
  const tasks = [{ raw: list, delegate_to: "localhost" }];
  project.write("play.yaml", JSON.stringify([{ hosts: "control", gather_facts: false, tasks }]));
  const running = nestor("ansible play.yaml");
  await succeeds(running);
  expect(JSON.parse(project.read("seen"))).toMatchObject({ pid: running.pid });
});

test("a lost state is refused, and the command that is printed brings it back", async () => {
  const [before, copy] = [await password(), project.read(`${statePath("site")}.bak`)];
  fs.rmSync(inside(statePath("site")));
  for (const line of ["preview", "up --yes", "stack adopt --take-over all --yes", "stack move file://./other --yes"])
    expect((await exits(2, nestor(line))).stderr).toContain("has no state for it");
  expect(project.read(`${statePath("site")}.bak`)).toBe(copy);

  // This replaces the .bak, and runs no program that could refuse.
  await succeeds(project.pulumi(["stack", "init", "site"], { env }));
  const { all } = await pulumi("up --yes --skip-preview");
  expect(all).toContain("has no state for it");
  await execa("sh", ["-c", /cp \S+ \S+/.exec(all!)![0]]);
  expect((await succeeds(nestor("up --yes"))).stdout).toContain("nothing to do");
  expect(await password()).toBe(before);
});

test("with no copy left, taking every phase over keeps the live passwords", async () => {
  const before = await password();
  fs.rmSync(inside(".nestor/state/.pulumi"), { recursive: true });
  expect((await exits(2, nestor("stack adopt --yes"))).stderr).toContain("--take-over all");
  await succeeds(nestor("stack adopt --take-over all --yes"));
  await succeeds(nestor("up --yes"));
  expect([await password(), await policy(), requireRecord(stack()).mounted]).toEqual([before, "7d", true]);
});

test("a bench mounts again once all of it is rolled back, and is destroyed with no state", async () => {
  const toy = topologyText({ machines: { driver: "sandbox" }, disposable: true });
  const bench = createProject({ topologies: { toy }, index: toyProgram(true) });
  const run = (line: string) => bench.nestor([...line.split(" "), "-s", "toy", "--yes"]);
  try {
    for (const name of ["base", "base-extra", "top"]) bench.write(`drop-${name}`, "");
    await api.bind(bench.stack("toy"));
    for (const line of ["up", "rollback machines --cascade", "up"]) await succeeds(run(line));
    fs.rmSync(path.join(bench.root, ".nestor/state/.pulumi"), { recursive: true });
    expect((await exits(2, run("up"))).stderr).toContain("nestor destroy -s toy");
    await succeeds(run("destroy"));
    expect(hasLostState(bench.stack("toy"))).toBe(false);
  } finally {
    bench.remove();
  }
});
