// Pod Security, with the real engine and API server. Each case starts from what the one before left.
import { describeDefaultLevel, enforceDefaultLevel } from "../../adapters/kube/pod-security";
import { beyondBaseline, ENFORCE } from "../../model/cluster/pod-security";
import { ApiClient } from "../support/api-client";
import { startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";
import { PROGRAM_WITHOUT_NODES, Workloads } from "../support/workloads";

jest.setTimeout(300_000);

const project = createProject({ index: PROGRAM_WITHOUT_NODES });
const nestor = (...args: string[]) => project.nestor([...args, "-s", "lab"]);
const up = () => new Workloads(server).during(succeeds(nestor("up", "--yes")));
const levelOf = async (name: string) =>
  (await server.kubectl.get({ resource: "namespace", name }))?.metadata.labels?.[ENFORCE];
const namespace = (name: string, labels = {}) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name, labels } });
const specOf = (spec = {}, container = {}) => ({ containers: [{ name: "a", image: "a", ...container }], ...spec });
const pod = (namespace: string, spec: object) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { namespace, name: "a" },
  spec,
});
const HOST_PATH = { volumes: [{ name: "logs", hostPath: { path: "/var/log" } }] };
let server: ApiServer;
let api: ApiClient;

function daemons(name: string, spec: object, namespace?: string) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: specOf(spec) };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace },
    spec: { selector: { matchLabels: labels }, template },
  };
}

function declare(spec: object, keys = {}) {
  project.write("topologies/addons/agent.yaml", JSON.stringify(daemons("agent", spec)));
  project.write(
    "topologies/lab.yaml",
    topologyText({ addons: [{ name: "agent", manifests: "addons/agent.yaml", ...keys }] }),
  );
}

async function refusalOf(object: object): Promise<string | undefined> {
  const { code, body } = await api.create(object, "?dryRun=All");
  if (![201, 403].includes(code)) throw new Error(body.message);
  return body.message;
}

beforeAll(async () => {
  server = await startApiServer();
  api = new ApiClient(server);
  declare({});
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
});

afterAll(async () => {
  api?.close();
  await server?.stop();
  project.remove();
});

test("the default names what it would stop, and leaves that namespace open", async () => {
  await server.apply(namespace("team"), namespace("idle"), namespace("judge", { [ENFORCE]: "baseline" }));
  await server.apply(
    daemons("shipper", HOST_PATH, "team"),
    daemons("proxy", HOST_PATH, "kube-system"),
    daemons("web", {}, "idle"),
  );
  await server.apply(pod("idle", specOf(HOST_PATH)));
  await server.writeStatus({ resource: "pod", namespace: "idle", name: "a" }, { phase: "Succeeded" });
  await server.apply(namespace("volumes"), daemons("provisioner", { serviceAccountName: "maker" }, "volumes"));
  await server.kubectl.run("-n volumes create role maker --verb=create --resource=pods".split(" "));
  await server.kubectl.run(
    "-n volumes create rolebinding maker --role=maker --serviceaccount=volumes:maker".split(" "),
  );
  await server.apply({ ...daemons("bare", { hostPID: true }, "team"), kind: "ReplicaSet" });
  expect(await describeDefaultLevel(server.kubectl)).toEqual([
    "Pod Security baseline now holds in default, idle, kube-node-lease, kube-public, any new namespace that names no level",
    "the namespace team is labelled privileged, as baseline could stop daemonset team/shipper (volumes.hostPath.path), replicaset team/bare (hostPID)",
    "the namespace volumes is labelled privileged, as baseline could stop the pods that daemonset volumes/provisioner starts",
  ]);
  await enforceDefaultLevel(server.kubectl);
  await server.kubectl.delete({ resource: "pod", namespace: "idle", name: "a" });
  await soon(async () =>
    expect(await refusalOf(pod("idle", specOf(HOST_PATH)))).toContain("`pod_security: privileged`"),
  );
  for (const open of ["team", "volumes", "kube-system"])
    expect(await refusalOf(pod(open, specOf(HOST_PATH)))).toBeUndefined();

  // A workload that comes later opens nothing.
  await server.apply(daemons("late", HOST_PATH, "idle"));
  await enforceDefaultLevel(server.kubectl);
  expect([await levelOf("idle"), await describeDefaultLevel(server.kubectl)]).toEqual([undefined, []]);
});

const context = (securityContext: object) => specOf({}, { securityContext });

test.each<[boolean, object]>([
  [false, specOf({ hostNetwork: false, volumes: [{ name: "a", emptyDir: {} }] }, { ports: [{ containerPort: 80 }] })],
  [false, context({ privileged: false, runAsUser: 0, capabilities: { add: ["CHOWN", "NET_BIND_SERVICE"] } })],
  [
    false,
    context({ seccompProfile: { type: "RuntimeDefault" }, seLinuxOptions: { type: "container_t", level: "s0" } }),
  ],
  [false, specOf({ securityContext: { sysctls: [{ name: "net.ipv4.tcp_rmem", value: "1 2 3" }] } })],
  [false, specOf({}, { livenessProbe: { httpGet: { port: 80 } } })],
  ...["hostNetwork", "hostPID", "hostIPC"].map((field): [boolean, object] => [true, specOf({ [field]: true })]),
  [true, specOf(HOST_PATH)],
  [true, specOf({}, { ports: [{ containerPort: 80, hostPort: 80 }] })],
  [true, context({ privileged: true })],
  [true, specOf({ initContainers: [{ name: "b", image: "b", securityContext: { privileged: true } }] })],
  [true, context({ capabilities: { add: ["CHOWN", "NET_RAW"] } })],
  [true, context({ seccompProfile: { type: "Unconfined" } })],
  [true, specOf({ securityContext: { appArmorProfile: { type: "Unconfined" } } })],
  [true, context({ seLinuxOptions: { type: "spc_t" } })],
  [true, context({ seLinuxOptions: { user: "system_u" } })],
  [true, specOf({ securityContext: { sysctls: [{ name: "net.core.somaxconn", value: "1" }] } })],
  [true, specOf({}, { readinessProbe: { tcpSocket: { host: "example.org", port: 80 } } })],
])("Kubernetes' own baseline, the default and the plan agree (%#)", async (isRefused, spec) => {
  const refusals = [
    await refusalOf(pod("judge", spec)),
    await refusalOf(pod("default", spec)),
    beyondBaseline(pod("", spec))[0],
  ];
  expect(refusals.map(Boolean)).toEqual([isRefused, isRefused, isRefused]);
});

test("they also agree on AppArmor's older annotation", async () => {
  const annotations = { "container.apparmor.security.beta.kubernetes.io/a": "unconfined" };
  const unconfined = (namespace: string) => ({
    ...pod(namespace, specOf()),
    metadata: { namespace, name: "a", annotations },
  });
  const refusals = [
    await refusalOf(unconfined("judge")),
    await refusalOf(unconfined("default")),
    beyondBaseline(unconfined(""))[0],
  ];
  expect(refusals.map(Boolean)).toEqual([true, true, true]);
});

test("an add-on that needs more in a namespace that is not its own is refused", async () => {
  declare(HOST_PATH, { namespace: "default" });
  expect((await exits(2, nestor("up", "--yes"))).stderr).toContain("a namespace of its own, with `pod_security");
});

test("a new add-on that needs more is refused before any change, until it sets the key", async () => {
  declare(HOST_PATH);
  expect((await exits(2, nestor("up", "--yes"))).stderr).toMatch(
    /daemonset agent\/agent \(volumes.hostPath.path\).*`pod_security: privileged`/,
  );
  expect(await server.kubectl.get({ resource: "namespace", name: "agent" })).toBeUndefined();
  declare(HOST_PATH, { pod_security: "privileged" });
  await up();
  expect(await levelOf("agent")).toBe("privileged");
});

test("one that runs stays open with no key, and the plan names all that baseline would stop", async () => {
  await server.apply(pod("agent", specOf({ hostPID: true })));
  declare(HOST_PATH);
  const { stdout } = await succeeds(nestor("preview", "--detailed-exitcode"));
  expect(stdout).toMatch(
    /agent stays privileged.*daemonset agent\/agent .*pod agent\/a \(hostPID\).*`pod_security: privileged`/,
  );
});

test("once nothing needs more, it goes to baseline in one run", async () => {
  await server.kubectl.delete({ resource: "pod", namespace: "agent", name: "a" });
  declare({});
  expect((await up()).stderr).toMatch(/enforce.*"privileged" → "baseline"/);
  expect(await levelOf("agent")).toBe("baseline");
  await succeeds(nestor("preview", "--detailed-exitcode"));
});

test("the key is refused on an add-on that creates no namespace", async () => {
  declare({}, { namespace: "default", pod_security: "privileged" });
  expect((await exits(1, nestor("stack", "validate"))).stderr).toContain("creates no namespace");
});
