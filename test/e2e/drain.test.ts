import { drain } from "../../adapters/cluster/drain";
import { whyOsdsAreNeeded } from "../../adapters/kube/ceph";
import { poll } from "../../adapters/system/wait";
import { startApiServer } from "../support/api-server";
import { topologyOf } from "../support/topology";

jest.setTimeout(120_000);

let server: Awaited<ReturnType<typeof startApiServer>>;
const said: string[] = [];
const stack = { topology: topologyOf({ kubernetes: { drain_timeout: "2s" } }) };
const session = () => ({ stack, kubectl: server.kubectl, log() {}, progress: (text) => said.push(text) }) as never;
const isCordoned = async (node: string) =>
  (await server.kubectl.run(["get", "node", node])).includes("SchedulingDisabled");
// No kubelet ends such a pod.
const podOn = (nodeName: string, metadata: object) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata,
  spec: { nodeName, containers: [{ name: "slow", image: "none" }] },
});

beforeAll(async () => {
  server = await startApiServer();
});
afterAll(() => server?.stop());

test("a drain gives up at kubernetes.drain_timeout, names that key, and lets the node take pods again", async () => {
  await server.addNode("node1");
  await server.apply(podOn("node1", { name: "slow", namespace: "default" }));
  await expect(drain(session(), "node1", { force: true })).rejects.toThrow(/raise kubernetes.drain_timeout[^]*slow/);
  expect(await isCordoned("node1")).toBe(false);
});

test("a node is not cordoned until Rook's budget for the monitors opens, which holds no other node back", async () => {
  const [namespace, labels] = ["rook-ceph", { app: "rook-ceph-mon" }];
  const metadata = { namespace, name: "rook-ceph-mon-pdb" };
  const budget = { resource: "poddisruptionbudget.policy", ...metadata };
  for (const node of ["node2", "node3"]) await server.addNode(node);
  await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  await server.apply(podOn("node2", { namespace, name: "mon-a", labels }), {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata,
    spec: { maxUnavailable: 0, selector: { matchLabels: labels } },
  });
  await server.writeStatus({ resource: "pod", namespace, name: "mon-a" }, { phase: "Running" });
  await server.writeStatus(budget, { disruptionsAllowed: 0, currentHealthy: 3, desiredHealthy: 3, expectedPods: 3 });

  const outcome = drain(session(), "node2").catch(String);
  await drain(session(), "node3");
  await poll(
    { seconds: 30, pauseMs: 50 },
    () => said.join(),
    (text) => text.includes("waiting"),
  );
  expect(said).toContainEqual(expect.stringMatching(/Ceph can spare node2: the budget rook-ceph-mon-pdb/));
  expect([await isCordoned("node2"), await isCordoned("node3")]).toEqual([false, true]);
  await server.writeStatus(budget, { disruptionsAllowed: 1 });
  // kubectl refuses a pod that has no controller, which shows that the drain began.
  expect(await outcome).toMatch(/kubectl said:[^]*mon-a/);
});

test("Ceph is asked about a node with OSDs, unless a run that was cut short has drained it already", async () => {
  const [namespace, labels] = ["rook-ceph", { app: "rook-ceph-osd" }];
  const deployment = (name: string, labels: object) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { namespace, name, labels },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: { nodeSelector: { "kubernetes.io/hostname": "node4" }, containers: [{ name, image: "none" }] },
      },
    },
  });
  await server.addNode("node4");
  await server.apply({ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } });
  await server.apply(deployment("rook-ceph-tools", { app: "tools" }), deployment("rook-ceph-osd-0", labels));
  // The toolbox has no node, so each question to Ceph fails, which is a reason to wait.
  await server.apply(podOn("", { namespace, name: "tools", labels: { app: "tools" } }));
  const isAsked = async () => (await whyOsdsAreNeeded(server.kubectl, "node4")) !== undefined;
  expect(await isAsked()).toBe(true);
  await server.kubectl.run(["cordon", "node4"]);
  expect(await isAsked()).toBe(false);
  await server.apply(podOn("node4", { namespace, name: "osd-0", labels }));
  await server.writeStatus({ resource: "pod", namespace, name: "osd-0" }, { phase: "Running" });
  expect(await isAsked()).toBe(true);
});
