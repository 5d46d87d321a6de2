// What others have made, beside a mounted add-on, with the real engine and API server. The tests run in order.
import fs from "node:fs";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { SSH_USER, SshHosts } from "../support/ssh-hosts";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: [{
    name: "bootstrap", plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) }] });`;

const project = createProject({ index: PROGRAM });
const hosts = new SshHosts();
const nestor = (line: string) =>
  project.nestor(["-s", "site", ...line.split(" ")], { env: { PULUMI_CONFIG_PASSPHRASE: "a passphrase" } });
const note = (name: string, by: string, namespace = "team") => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
  data: { by },
});
const account = { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "team", name: "default" } };
const declare = (...items: object[]) =>
  project.write("topologies/team/all.json", JSON.stringify({ apiVersion: "v1", kind: "List", items }));
const authorOf = async (name: string) =>
  (await api.kubectl.get<any>({ resource: "configmap", namespace: "team", name }))?.data.by;
let api: ApiServer;

beforeAll(async () => {
  api = await startApiServer();
  await hosts.start("cp1", [{ device: "lan", address: "192.0.2.11" }]);
  await hosts.join({ device: "lan", address: "192.0.2.1" });
  const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "192.0.2.11" }];
  const addons = [{ name: "team", manifests: "team" }];
  project.write("topologies/site.yaml", stringify({ ssh: { user: SSH_USER, key: hosts.key }, nodes, addons }));
  project.write(".nestor/stacks/site/kubeconfig", fs.readFileSync(api.kubeconfig, "utf8"));
  project.write("topologies/team/forgotten.txt", "");
  declare(note("first", "nestor"));
  await api.apply(note("kubeadm-config", "kubeadm", "kube-system"));
  await succeeds(nestor("stack adopt --yes"));
});

afterAll(async () => {
  await closeConnections(project.stack("site"));
  await Promise.all([hosts.stop(), api?.stop()]);
  project.remove();
});

test("a run that shows no plan names the file that it does not mount", async () => {
  expect((await succeeds(nestor("up --yes"))).stderr).toMatch(/warning: .*these are not: forgotten\.txt/);
});

test("another's object in the phase's own namespace is not taken over", async () => {
  await api.apply(note("second", "a colleague"), account);
  declare(note("first", "nestor"), note("second", "nestor"), account);
  const { stderr } = await exits(2, nestor("up --yes"));
  expect(stderr).toContain("what nestor did not create: configmap team/second. Remove");
  expect(await authorOf("second")).toBe("a colleague");
});

test("until it is handed over", async () => {
  expect((await succeeds(nestor("stack adopt --take-over team --yes"))).stdout).toContain("configmap team/second");
  await succeeds(nestor("up --yes"));
  expect(await authorOf("second")).toBe("nestor");
});
