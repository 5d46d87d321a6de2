// A server as the original leaves it, with data, is taken over. The tests run in order.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { clusterOf } from "../../adapters/kube/credentials";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { GiteaApi } from "../../adapters/kube/gitea/api";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { digestInRegistry } from "../../components/phases/buildkit/builds";
import { taggedImage } from "../../model/upstream/images";
import { soon, up } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { deployKeeper, inKeeper } from "../support/keeper";
import { benchOf } from "../support/mounted";
import * as original from "../support/original";
import { installPostgres, postgresContainer } from "../support/postgres-pod";
import { createProject, succeeds } from "../support/project";
import { pushImage } from "../support/push-image";

jest.setTimeout(600_000);

const PROGRAM = `import fs from "node:fs";
import { mountStack } from "./components/base/mount";
import { forge } from "./test/support/take-over-phases";
export = mountStack({ phases: fs.existsSync("admin.conf") ? [forge] : [] });
`;
const WORD = randomUUID();

const project = createProject({ index: PROGRAM });
const env = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" };
const [builder, site] = ["builder", "site"].map((name) => benchOf(project, name, env)) as [any, any];
let hosts: Hosts;
let kubectl: Kubectl;
let before: Awaited<ReturnType<typeof observed>>;
let plan: string;

const inGitea = <T>(work: (api: GiteaApi) => Promise<T>) =>
  withForwardedPort(kubectl, { namespace: "gitea", target: "service/gitea-http", port: 80 }, (port) =>
    work(new GiteaApi(`http://127.0.0.1:${port}`, original.GITEA_LOGIN)),
  );

async function observed() {
  const uids = async (kind: string) =>
    (await kubectl.list<any>(kind)).map(({ metadata }) => `${metadata.namespace}/${metadata.name} ${metadata.uid}`);
  const pods = (await kubectl.list<any>("pods")).filter(
    ({ metadata }) => !metadata.deletionTimestamp && !metadata.name.startsWith("helper-pod"),
  );
  return {
    claims: await uids("pvc"),
    nodes: await uids("nodes"),
    pods: pods.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
  };
}

beforeAll(async () => {
  hosts = await startHosts(["server"]);
  const supply = await hosts.supply(
    (["busybox", "local-path-provisioner", "registry", "gitea"] as const).map((id) => taggedImage(id)),
  );
  const nodes = [{ name: "server", roles: ["control", "worker"], address: hosts.addresses.server }];
  const file = { ...supply, ssh: { user: hosts.user, key: hosts.key }, nodes };
  project.write("topologies/builder.yaml", stringify({ ...file, layers: [] }));
  project.write("topologies/site.yaml", stringify({ ...file, layers: ["registry"], kubeconfig: "admin.conf" }));
  // Another stack runs kubeadm in the original's place, and then loses every mark of its own.
  await up(builder);
  const { topology, folder } = project.stack("builder");
  kubectl = await clusterOf(project.stack("builder"));
  await kubectl.run(["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", "nestor-baseline"]);
  await original.leave(kubectl, "kubectl", original.localPath(topology));
  await original.leave(kubectl, "ansible", [...original.registry(topology), ...original.gitea(topology)]);
  await original.leave(kubectl, "kubectl", [original.giteaLogin()]);
  await installPostgres(builder, "server");
  await deployKeeper(builder, "db", "server", await postgresContainer());
  for (const name of ["registry", "gitea"])
    await kubectl.run(["rollout", "status", `deployment/${name}`, "-n", name, "--timeout=180s"]);

  const { username, password } = original.GITEA_LOGIN;
  const user = [
    `--username=${username}`,
    `--password=${password}`,
    "--email=a@example.org",
    "--admin",
    "--must-change-password=false",
  ];
  await kubectl.run([
    "exec",
    "-n",
    "gitea",
    "deployment/gitea",
    "--",
    "gitea",
    "--config=/etc/gitea/app.ini",
    "admin",
    "user",
    "create",
    ...user,
  ]);
  await inGitea(async (api) => {
    await api.send("POST", "/user/repos", { name: "notes", auto_init: true });
    await api.send("POST", `/repos/${username}/notes/contents/word`, { content: btoa(WORD) });
  });
  await withForwardedPort(kubectl, { namespace: "registry", target: "service/registry", port: 80 }, (port) =>
    pushImage(`http://127.0.0.1:${port}`, "greeter", "1", { greeting: WORD }),
  );
  await soon(() =>
    inKeeper(builder, "db", `psql -c "create table words as select '${WORD}' as word" && echo ${WORD} >/data/word`),
  );
  fs.copyFileSync(path.join(folder, "kubeconfig"), path.join(project.root, "admin.conf"));
  await hosts.exec("server", [
    "rm",
    "/etc/nestor/stack",
    "/etc/kubernetes/nestor-origin",
    "/var/log/cluster-bootstrap.log",
  ]);
  before = await observed();
});

afterAll(async () => {
  await hosts?.stop();
  project.remove();
});

test("adopt and preview restart nothing, and the plan lists each object", async () => {
  await succeeds(site.nestor("stack", "adopt", "--take-over", "all", "--yes"));
  plan = (await succeeds(site.nestor("preview"))).stdout;
  expect(plan).toMatch(/adopt persistentvolumeclaim registry\/registry-pvc/);
  expect(plan).toMatch(/keep persistentvolumeclaim gitea\/gitea-data spec\.resources\.requests\.storage: "20Gi"/);
  expect(plan).toMatch(/leave serviceaccount local-path-storage\/local-path-provisioner-service-account/);
  expect(await observed()).toEqual(before);
});

test("up keeps every claim and the node, and restarts only what the plan said", async () => {
  await up(site);
  const after = await observed();
  expect([after.claims, after.nodes]).toEqual([before.claims, before.nodes]);
  const restarted = before.pods.filter((pod) => !after.pods.includes(pod)).map((pod) => pod.replace(/(-\w+){2}$/, ""));
  const announced = [...plan.matchAll(/change deployment (\S+): .*its pods restart/g)].map(([, name]) => name);
  expect(restarted.sort()).toEqual(announced.sort());
  expect(announced).toHaveLength(3);
  expect(await hosts.exec("server", ["cat", "/var/log/cluster-bootstrap.log"])).not.toMatch(
    /\b(init|join|reset)\.yaml/,
  );
});

test("the repository, the image, the row and the file are still there, under the old password", async () => {
  const file = await inGitea((api) =>
    api.send<any>("GET", `/repos/${original.GITEA_LOGIN.username}/notes/contents/word`),
  );
  expect(atob(file.content)).toBe(WORD);
  expect(await digestInRegistry(kubectl, { name: "greeter", tag: "1" })).toMatch(/^sha256:/);
  expect(await inKeeper(site, "db", "psql -Atc 'select word from words'; cat /data/word")).toBe(`${WORD}\n${WORD}`);
});

test("a second up changes nothing", async () => {
  const settled = await observed();
  await succeeds(site.nestor("preview", "--detailed-exitcode"));
  expect((await up(site)).stdout).toContain("nothing to do");
  expect(await observed()).toEqual(settled);
});
