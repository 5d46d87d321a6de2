import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { judge } from "../../adapters/verdicts/checks";
import { awaitGate } from "../../adapters/verdicts/checks/gate";
import { kubectlOn } from "../../adapters/kube/credentials";
import { REQUESTS_AT_ONCE } from "../../adapters/kube/connection";
import type { Stack } from "../../adapters/stack";
import { isHealthy } from "../../components/bricks/waits";
import type { Check, Verdict } from "../../model/phase/checks";
import { hasSharedCrds, startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { given } from "../support/skip";
import { topologyText } from "../support/topology";

const namespace = "apps";
const ref = (resource: string, name: string) => ({ resource, namespace, name });
const pod = { containers: [{ name: "main", image: "example" }] };
const object = (apiVersion: string, kind: string, name: string, body: object = {}, metadata: object = {}) => ({
  apiVersion,
  kind,
  metadata: { name, namespace, ...metadata },
  ...body,
});
const workload = (kind: string, name: string, labels = { app: name }, inNamespace = namespace) =>
  object(
    "apps/v1",
    kind,
    name,
    { spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } } },
    { labels, namespace: inNamespace },
  );

let server: ApiServer;
let project: Project;
let stack: Stack;

const look = async (...checks: Check[]) => (await judge(stack, checks)).map((it) => `${it.status}: ${it.detail}`);
const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const audit = async (code: number, ...args: string[]) =>
  JSON.parse((await exits(code, project.nestor([...args, "-s", "site", "--json"]))).stdout).checks as Verdict[];

beforeAll(async () => {
  server = await startApiServer();
  const site = topologyText({ machines: { driver: "existing" }, network: { cni: "bridge" }, layers: ["metrics"] });
  project = createProject({ topologies: { site, unbound: site } });
  stack = project.stack("site");
  await server.bind(stack);
  await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
}, 180_000);

afterAll(async () => {
  await server?.stop();
  project?.remove();
});

test("nodes must be there, Ready and at the wanted version", async () => {
  const check: Check = { kind: "nodes-ready", nodes: ["node1"], version: "1.34.3" };
  expect(await look(check)).toEqual(["fail: node1 is not in the cluster"]);
  await server.addNode("node1", { ready: false });
  expect(await look(check)).toEqual(matching(/^fail: node1 is not Ready/));
  await server.addNode("node1");
  expect(await look(check, { ...check, version: "1.34.9" })).toEqual([
    "ok: 1 of 1 nodes Ready",
    "fail: node1 runs kubelet 1.34.3, not 1.34.9",
  ]);
});

test("a rollout holds once each kind of workload reports it, and ends with the next change", async () => {
  const refs = ["deployment.apps", "statefulset.apps", "daemonset.apps", "job.batch"].map((kind) => ref(kind, "web"));
  const checks = refs.map((target): Check => ({ kind: "rollout", object: target }));
  await server.apply(
    ...["Deployment", "StatefulSet", "DaemonSet"].map((kind) => workload(kind, "web")),
    object("batch/v1", "Job", "web", { spec: { template: { spec: { ...pod, restartPolicy: "Never" } } } }),
  );
  expect(await look(...checks)).toEqual(matching(/^fail: deploy/, /^fail: stateful/, /^fail: daemon/, /^fail: job/));
  await Promise.all(refs.map((target) => server.markRolledOut(target)));
  expect(await look(...checks)).toEqual(matching(/^ok/, /^ok/, /^ok/, /^ok/));
  await server.kubectl.run(["set", "env", "-n", namespace, "deployment/web", "A=b"]);
  expect(await look(checks[0]!)).toEqual(matching(/^fail: .* has not seen yet/));
});

test("objects are found by any name of their kind, and an unknown kind has none", async () => {
  await server.apply(
    object("v1", "ConfigMap", "same", { data: { mode: "on" } }),
    object("v1", "Secret", "same", { stringData: { key: "hunter2" } }),
  );
  await server.writeStatus(ref("deployment.apps", "web"), { conditions: [{ type: "Available", status: "True" }] });
  const known: Check[] = [
    { kind: "exists", object: { resource: "namespace", name: namespace } },
    { kind: "exists", object: ref("service", "same") },
    { kind: "field", object: ref("configmap", "same"), path: ["data", "mode"], equals: "on" },
    { kind: "field", object: ref("configmap", "same"), path: ["data", "key"] },
    { kind: "field", object: ref("secret", "same"), path: ["data", "key"], equals: "other" },
    { kind: "condition", object: ref("deployment.apps", "web"), type: "Available" },
    { kind: "condition", object: ref("deployment.apps", "web"), type: "Progressing" },
  ];
  const expected = [
    "ok: namespace apps exists",
    "fail: service apps/same does not exist",
    'ok: configmap apps/same has data.mode "on"',
    "fail: configmap apps/same has no data.key",
    "fail: secret apps/same has another data.key",
    "ok: deployment apps/web is Available",
    "fail: deployment apps/web does not report Progressing yet",
  ];
  expect(await look(...known)).toEqual(expected);
  const odd: Check[] = ["widget.example.org", "cm"].map((kind) => ({ kind: "exists", object: ref(kind, "same") }));
  expect(await look(...known, ...odd)).toEqual([...expected, ...matching(/^fail: .* not exist/, /^ok/)]);
});

test("the default storage class must be the only one", async () => {
  const check: Check = { kind: "default-storage-class", name: "fast" };
  const addDefault = (name: string) =>
    server.apply({
      apiVersion: "storage.k8s.io/v1",
      kind: "StorageClass",
      metadata: { name, annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
      provisioner: "example.org/disks",
    });
  await addDefault("fast");
  expect(await look(check)).toEqual(matching(/^ok/));
  await addDefault("slow");
  expect(await look(check)).toEqual(matching(/^fail: .* fast and slow/));
});

test("an API list must be served, and not be empty", async () => {
  const paths = ["/api/v1/nodes", "/api/v1/persistentvolumes", "/apis/metrics.k8s.io/v1beta1/nodes"];
  expect(await look(...paths.map((path): Check => ({ kind: "api-list", path })))).toEqual(
    matching(/^ok/, /^fail: .* lists nothing/, /^fail: .* is not served/),
  );
});

given(
  hasSharedCrds,
  "the CRDs in ../shared/crds",
  test,
)("Ceph is not healthy without its OSDs, and may be degraded only once it has pools", async () => {
  const check: Check = { kind: "ceph-healthy", osds: 1 };
  const cluster = { resource: "cephcluster.ceph.rook.io", namespace: "rook-ceph", name: "rook-ceph" };
  expect(await look(check)).toEqual(matching(/^fail: .* does not exist/));
  await server.loadCrds("rook");
  await server.apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "rook-ceph" } },
    object("ceph.rook.io/v1", "CephCluster", "rook-ceph", { spec: {} }, { namespace: "rook-ceph" }),
    workload("Deployment", "osd-0", { app: "rook-ceph-osd" }, "rook-ceph"),
  );
  await server.writeStatus(cluster, { phase: "Ready", ceph: { health: "HEALTH_OK" } });
  expect(await look(check)).toEqual(matching(/^fail: .* 0 OSDs up, not 1/));
  await server.markRolledOut({ resource: "deployment.apps", namespace: "rook-ceph", name: "osd-0" });
  expect(await look(check)).toEqual(matching(/^ok: .* HEALTH_OK with 1 OSDs/));

  const gate: Check = { kind: "ceph-serving", osds: 2 };
  const report = (code: string) =>
    server.writeStatus(cluster, {
      ceph: { health: "HEALTH_WARN", details: { [code]: { message: "seen", severity: "HEALTH_WARN" } } },
      conditions: [{ type: "Progressing", status: "True", reason: "ClusterProgressing", message: "Processing OSD 1" }],
    });
  await report("OSD_DOWN");
  await expect(awaitGate(stack, { checks: [gate], timeoutSeconds: 0 })).rejects.toThrow(
    /OSD_DOWN: seen.*\n {2}CephCluster rook-ceph has Progressing=True: ClusterProgressing: Processing OSD 1/,
  );
  await server.apply(object("ceph.rook.io/v1", "CephBlockPool", "a", { spec: {} }, { namespace: "rook-ceph" }));
  expect(await judge(stack, [gate, check])).toMatchObject([{ status: "ok", degraded: true }, { status: "fail" }]);
  await report("PG_AVAILABILITY");
  expect(await look(gate)).toEqual(matching(/^fail: .*PG_AVAILABILITY/));
});

test("a UI is asked at its observed node port, or at its host port", async () => {
  const ui = http.createServer((request, response) => {
    if (request.url !== "/never") response.writeHead(Number(request.url?.slice(1))).end();
  });
  await once(ui.listen(31_417, "127.0.0.1"), "listening");
  const { port } = ui.address() as AddressInfo;
  const byService = { kind: "http", namespace, via: { service: "ui" }, scheme: "http", path: "/302" } as const;
  const byPod = { ...byService, via: { podSelector: "app=ui", hostPort: port } };
  try {
    expect(await look(byService, byPod)).toEqual(matching(/^fail: service .* not exist/, /^fail: no ready pod/));
    const containers = [{ ...pod.containers[0], ports: [{ containerPort: 80, hostPort: port }] }];
    await server.apply(
      object("v1", "Service", "ui", { spec: { type: "NodePort", ports: [{ port: 80, nodePort: port }] } }),
      object("v1", "Pod", "ui", { spec: { nodeName: "node1", containers } }, { labels: { app: "ui" } }),
    );
    await server.writeStatus(ref("pod", "ui"), { conditions: [{ type: "Ready", status: "True" }] });
    const answers = `ok: http://127.0.0.1:${port}/302 answers 302`;
    expect(await look(byService, byPod, { ...byService, path: "/502" })).toEqual([
      answers,
      answers,
      `fail: http://127.0.0.1:${port}/502 answers 502`,
    ]);
    expect(await look({ ...byService, path: "/never" })).toEqual(matching(/^skip: .* no answer in time/));
  } finally {
    await once(ui.close(), "close");
  }
  expect(await look(byService)).toEqual(matching(/^fail: .* does not answer: .*ECONNREFUSED/));
});

test("however many reads are asked for, only a few are under way at a time", async () => {
  let [open, most] = [0, 0];
  const slow = http.createServer((_, response) => {
    most = Math.max(most, ++open);
    setTimeout(() => (open--, response.end("{}")), 100);
  });
  await once(slow.listen(0, "127.0.0.1"), "listening");
  const cluster = { server: `http://127.0.0.1:${(slow.address() as AddressInfo).port}` };
  const client = kubectlOn(stack, { credentials: { cluster, user: {} } });
  const reads = Array.from({ length: REQUESTS_AT_ONCE * 2 }, (_, index) => client.raw(`/${index}`));
  await Promise.all(reads).finally(() => slow.close());
  expect(most).toBeGreaterThan(1);
  expect(most).toBeLessThanOrEqual(REQUESTS_AT_ONCE);
});

test("a gate returns once its checks hold", async () => {
  const checks: Check[] = [{ kind: "exists", object: ref("configmap", "late") }];
  const heard: string[] = [];
  await awaitGate(
    stack,
    { checks, timeoutSeconds: 50 },
    {
      progress: (text) => {
        heard.push(text);
        void server.apply(object("v1", "ConfigMap", "late"));
      },
    },
  );
  expect(heard).toEqual(["waiting: configmap apps/late does not exist"]);
});

test("a gate on an object is told of its change, and does not ask meanwhile", async () => {
  const reads = async () => {
    const counts = (await server.kubectl.raw("/metrics")).match(
      /^apiserver_request_total.*"limitranges".*verb="GET".*/gm,
    );
    return (counts ?? []).reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0);
  };
  const limits = (step: string) => object("v1", "LimitRange", "watched", {}, { labels: { step } });
  await server.apply(limits("one"));
  const before = await reads();
  const check: Check = {
    kind: "field",
    object: ref("limitrange", "watched"),
    path: ["metadata", "labels", "step"],
    equals: "two",
  };
  const gate = awaitGate(stack, { checks: [check], timeoutSeconds: 50 });
  // Long enough for a poll to ask eight times.
  await sleep(5000);
  const meanwhile = (await reads()) - before;
  await server.apply(limits("two"));
  await gate;
  expect(meanwhile).toBeLessThanOrEqual(4);
});

test("a gate that runs out of time says what it last saw", async () => {
  const waiting = { reason: "ImagePullBackOff", message: "no such image" };
  const container = { name: "main", image: "example", imageID: "", ready: false, restartCount: 0, state: { waiting } };
  const involvedObject = { kind: "Pod", namespace, name: "web-1" };
  await server.apply(
    object("v1", "Pod", "web-1", { spec: pod }),
    object("v1", "Event", "e", { type: "Warning", reason: "Failed", message: "pull denied", involvedObject }),
  );
  await server.writeStatus(ref("pod", "web-1"), { containerStatuses: [container] });
  const checks: Check[] = [{ kind: "rollout", object: ref("deployment.apps", "web") }];
  await expect(awaitGate(stack, { checks, timeoutSeconds: 0 })).rejects.toThrow(
    /deployment apps\/web .*\n.*web-1 is Pending: main: ImagePullBackOff: no such image\n.*Failed: pull denied/,
  );
});

test("a custom object whose CRD shows Ready is waited for, and one whose CRD does not only has to exist", async () => {
  const crd = (kind: string, additionalPrinterColumns?: object[]) => {
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const versions = [{ name: "v1", served: true, storage: true, schema, additionalPrinterColumns }];
    const names = { kind, plural: `${kind.toLowerCase()}s` };
    const spec = { group: "example.org", scope: "Namespaced", names, versions };
    return object(
      "apiextensions.k8s.io/v1",
      "CustomResourceDefinition",
      `${names.plural}.example.org`,
      { spec },
      { namespace: undefined },
    );
  };
  const jsonPath = '.status.conditions[?(@.type=="Ready")].status';
  const crds = [crd("Cert", [{ name: "Ready", type: "string", jsonPath }]), crd("Rule")];
  await server.apply(...crds);
  await awaitGate(stack, { checks: crds.map((one) => isHealthy(one)), timeoutSeconds: 30 });
  const objects = ["Cert", "Rule"].map((kind) => object("example.org/v1", kind, "a"));
  await soon(() => server.apply(...objects), 20);
  const checks = objects.map((one) => isHealthy(one));
  expect(await look(...checks)).toEqual(["fail: cert apps/a does not report Ready yet", "ok: rule apps/a exists"]);
  await server.writeStatus(ref("cert.example.org", "a"), { conditions: [{ type: "Ready", status: "True" }] });
  expect(await look(...checks)).toEqual(matching(/^ok: .* is Ready/, /^ok/));
});

test("a gate does not wait for a Job that has failed", async () => {
  const job = object("batch/v1", "Job", "bad", { spec: { template: { spec: { ...pod, restartPolicy: "Never" } } } });
  await server.apply(job);
  const conditions = ["FailureTarget", "Failed"].map((type) => ({ type, status: "True", message: "backoff limit" }));
  await server.writeStatus(ref("job.batch", "bad"), { startTime: new Date().toISOString(), failed: 1, conditions });
  await expect(awaitGate(stack, { checks: [isHealthy(job)], timeoutSeconds: 3600 })).rejects.toThrow(
    /waiting will not help.*\n.*job apps\/bad has failed: backoff limit/,
  );
});

test("audit state names exposure drift and a failing phase, each with a remedy", async () => {
  const before = await audit(1, "audit");
  expect(before.filter(({ status }) => status === "fail").every(({ detail }) => /Remedy: /.test(detail))).toBe(true);
  expect(before).toEqual(
    expect.arrayContaining([
      { id: "identity/cluster", status: "ok", detail: expect.any(String) },
      { id: "host/node1", status: "skip", detail: expect.stringContaining("not bound") },
      { id: "cluster/exposure", status: "fail", detail: expect.stringMatching(/ui is a NodePort.*ui has hostPort/) },
      { id: expect.stringMatching(/^phase\/metrics-server\//), status: "fail", detail: expect.any(String) },
    ]),
  );
  await server.kubectl.run(["label", "-n", namespace, "service/ui", "pod/ui", "nestor/exposed=ui"]);
  expect((await audit(1, "audit", "state")).find(({ id }) => id === "cluster/exposure")?.status).toBe("ok");
});

test("on prod, a disruptive scenario is listed as unfit and refused", async () => {
  const { stdout } = await succeeds(project.nestor(["test", "scenarios", "-s", "site", "--json"]));
  expect(JSON.parse(stdout).scenarios).toContainEqual(expect.objectContaining({ name: "node-loss", fits: false }));
  const refused = await exits(2, project.nestor(["test", "scenarios", "node-loss", "-s", "site", "--yes"]));
  expect(refused.stderr).toContain("the stack is prod");
});

test("a stack that is bound to nothing gets only skips", async () => {
  const checks: Check[] = [{ kind: "dns" }, { kind: "on-nodes", description: "true", command: ["true"] }];
  expect((await judge(project.stack("unbound"), checks)).map(({ status }) => status)).toEqual(["skip", "skip"]);
});

test("an API that answers nothing gets no ok, from a check, an audit or a trial", async () => {
  server.freeze();
  const reports = await Promise.all([
    judge(stack, [{ kind: "exists", object: ref("configmap", "same") }, { kind: "dns" }]),
    audit(1, "audit", "state"),
    audit(1, "audit", "security"),
    audit(1, "test", "smoke"),
  ]);
  for (const report of reports) {
    // The topology alone decides these.
    const ofTheCluster = report.filter(({ id }) => !["backup/place", "alerts/receivers"].includes(id));
    expect([...new Set(ofTheCluster.map(({ status }) => status))]).toEqual(["skip"]);
  }
});
