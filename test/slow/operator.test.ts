// A week on a prod stack of one server, by the commands that an operator has. The cases run in order.
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { clusterOf } from "../../adapters/kube/credentials";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { plansOf } from "../../components/catalogue";
import { imagesOf } from "../../model/phase/plan-contents";
import { unpackedDebian } from "../../offline/assembled/debian";
import { soon } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { pushImage } from "../support/push-image";

jest.setTimeout(900_000);

const project = createProject();
const prod = benchOf(project, "prod", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
const nestor = (line: string) => prod.nestor(...line.split(" "));
const cluster = () => clusterOf(project.stack("prod"));
const kubectl = async (line: string) => (await cluster()).run(line.split(" "));
const podOf = (namespace: string) => kubectl(`-n ${namespace} get pods -o jsonpath={..metadata.uid}/{..restartCount}`);
const greeting = () => kubectl("-n web get deployment web -o jsonpath={..env[0].value}");
let hosts: Hosts;
let supply: object = {};

function workload(kind: string, name: string, container: object, spec = {}) {
  const labels = { app: name };
  const containers = [{ name, image: "busybox:1.37", command: ["sleep", "86400"], ...container }];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: 1, containers } };
  const workload = { apiVersion: "apps/v1", kind, metadata: { name } };
  project.write(
    `topologies/addons/${name}.yaml`,
    stringify({ ...workload, spec: { selector: { matchLabels: labels }, template, ...spec } }),
  );
}

const web = (value: string) => workload("Deployment", "web", { env: [{ name: "GREETING", value }] });

function notes(container = {}) {
  const claim = { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const usual = {
    volumeMounts: [{ name: "data", mountPath: "/data" }],
    readinessProbe: { exec: { command: ["true"] }, periodSeconds: 2 },
  };
  const spec = { serviceName: "notes", volumeClaimTemplates: [{ metadata: { name: "data" }, spec: claim }] };
  workload("StatefulSet", "notes", { ...usual, ...container }, spec);
}

function declare(ofNotes = {}, more = {}) {
  const addons = [
    { name: "web", manifests: "addons/web.yaml" },
    { name: "notes", needs: ["store"], manifests: "addons/notes.yaml", timeout: "90s", ...ofNotes },
  ];
  const nodes = [{ name: "srv1", roles: ["control", "worker"], address: hosts.addresses.srv1 }];
  const site = { target_kind: "prod", ssh: { user: hosts.user, key: hosts.key }, nodes, ...supply };
  project.write("topologies/prod.yaml", stringify({ ...site, layers: ["store", "registry"], addons, ...more }));
}

/** The kubelet pulls from the registry each time, whatever the node has. */
async function runImage(pod: string) {
  await kubectl(
    `run ${pod} --image=registry:80/greeter:1 --image-pull-policy=Always --restart=Never --command -- /busybox cat /greeting`,
  );
  await soon(async () => expect((await kubectl(`logs ${pod}`)).trim()).toBe("still here"), 90);
}

beforeAll(async () => {
  hosts = await startHosts(["srv1"]);
  supply = { machines: { supply: "bundle" } };
  declare();
  supply = await hosts.supply([...plansOf(project.stack("prod").topology).values()].flatMap(imagesOf));
  web("hello");
  notes();
  declare();
  await succeeds(nestor("up --yes"));
  await kubectl("-n notes exec notes-0 -- touch /data/monday");
});

afterAll(async () => {
  await closeConnections(project.stack("prod")).finally(() => hosts?.stop());
  project.remove();
});

test("a change is reviewed as Markdown, and one of its two phases is applied", async () => {
  const pod = await podOf("notes");
  web("bonjour");
  notes({ image: "registry:80/greeter:1", command: ["/busybox", "false"] });
  const { stdout } = await succeeds(nestor("preview --format markdown"));
  expect(stdout).toMatch(/#### web\n\n```diff\n.*restart.*\n.*GREETING.*hello.*bonjour/);
  expect(stdout).toMatch(/#### notes[^]*busybox:1\.37.*registry:80\/greeter:1/);
  await succeeds(nestor("up --yes --only web"));
  expect([await greeting(), await podOf("notes")]).toEqual(["bonjour", pod]);
});

test("a crashing image is shipped, and reverted", async () => {
  const busybox = fs.readFileSync(path.join(await unpackedDebian(() => undefined), "usr/bin/busybox"));
  await withForwardedPort(await cluster(), { namespace: "registry", target: "service/registry", port: 80 }, (port) =>
    pushImage(`http://127.0.0.1:${port}`, "greeter", "1", { busybox, greeting: "still here" }),
  );
  const { stderr } = await exits(1, nestor("up --yes"));
  expect(stderr).toMatch(/notes-0[^]*`nestor revert notes -s prod`/);
  const { stdout } = await succeeds(nestor("revert notes --yes"));
  notes();
  expect(stdout).toContain("The file still differs");
  expect(await kubectl("-n notes exec notes-0 -- ls /data")).toContain("monday");
});

test("an emergency edit is held across an up, which renames an add-on with no restart", async () => {
  const pod = await podOf("notes");
  await succeeds(nestor("hold web --for 24h --reason incident"));
  await succeeds(nestor("kubectl -n web set env deployment/web GREETING=hotfix"));
  declare({ name: "wiki", formerly: "notes" });
  await succeeds(nestor("up --yes"));
  expect([await greeting(), await podOf("notes")]).toEqual(["hotfix", pod]);
  expect(await kubectl("get namespaces -l nestor/phase=wiki -o name")).toContain("namespace/notes");
  expect((await nestor("status")).stdout).toMatch(/web is held until .*: incident/);
  await succeeds(nestor("hold web --release"));
});

test("the registry is retired, declared again, and serves the image that it held", async () => {
  const wiki = { name: "wiki", formerly: "notes" };
  declare(wiki, { layers: ["store"] });
  expect((await exits(2, nestor("up --yes"))).stderr).toContain("`retire: [registry]`");
  declare(wiki, { layers: ["store"], retire: ["registry"] });
  expect((await succeeds(nestor("up --yes"))).stderr).toMatch(/keep persistentvolumeclaim registry\/registry-pvc/i);
  expect(await greeting()).toBe("bonjour");
  await soon(async () => expect(await kubectl("-n registry get deployments,services,pods -o name")).toBe(""), 90);
  expect(await hosts.exec("srv1", ["cat", "/etc/hosts"])).not.toMatch(/\sregistry$/m);

  declare(wiki);
  await succeeds(nestor("up --yes"));
  await runImage("reader");
  await succeeds(nestor("preview --detailed-exitcode"));
});
