import { everyPlan } from "../../cli/observe";
import { plansOf } from "../../components/catalogue";
import { topologyFileOf } from "../../model/verdicts/discovery/describe";
import { differencesOf } from "../../model/verdicts/discovery/fold";
import { signsOf, type Observation } from "../../model/verdicts/discovery/observation";
import { describeRef, refOf } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { fitReplicas, replicaCaps } from "../../model/phase/scaling";
import { applyEdits } from "../../model/topology-file/edit";
import { parseTopology } from "../../model/topology-file/parse";
import type { Role } from "../../model/topology/types";
import { topologyOf, topologyText } from "../support/topology";

const load = (text: string) => parseTopology(text, { stack: "t", file: "t.yaml", home: "/" }).topology;
const node = (name: string, ...roles: Role[]) => ({ name, roles, ready: true });
const cluster = (seen: Partial<Observation>) => ({
  nodes: [node("node1", "control")],
  layers: [],
  otherNamespaces: [],
  ...seen,
});

function refreshed(file: object, seen: Partial<Observation>, prune = false) {
  const text = topologyText(file);
  const edits = differencesOf(load(text), cluster(seen), prune).flatMap(({ edit }) => edit ?? []);
  const topology = load(applyEdits(text, edits));
  expect(differencesOf(topology, cluster(seen), prune).filter(({ edit }) => edit)).toEqual([]);
  return topology;
}

test("every layer has a sign, and no other phase creates it", () => {
  const variants = everyPlan().map(({ plans }) => plans);
  const makers = variants.flatMap((plans) =>
    [...plans].flatMap(([phase, plan]) =>
      ownObjects(plan).map((object) => ({ phase, made: describeRef(refOf(object)) })),
    ),
  );
  const signs = [...signsOf(variants)];
  expect(signs.filter(([, refs]) => refs.length === 0)).toEqual([]);
  for (const [layer, refs] of signs) {
    expect(makers.filter(({ phase, made }) => phase !== layer && refs.map(describeRef).includes(made))).toEqual([]);
  }
});

describe("refresh", () => {
  test("adds what is there, and keeps what is not yet", () => {
    expect(refreshed({ layers: ["obs"] }, { layers: ["portal"] }).layers).toEqual(["obs", "portal"]);
  });

  test("carries a profile over into the layers that replace it", () => {
    expect(refreshed({ catalog: { profile: "store" } }, { layers: ["portal"] }).layers).toEqual([
      "metrics",
      "store",
      "portal",
    ]);
  });

  test("prunes an alias to its phases that are there", () => {
    const layers = ["storage-simple", "registry", "buildkit"];
    expect(refreshed({ layers: ["store", "build"] }, { layers }, true).layers).toEqual(["store", "buildkit"]);
  });

  test("keeps what was there only as a pruned layer's need", () => {
    expect(refreshed({ layers: ["registry"] }, { layers: ["storage-simple"] }, true).layers).toEqual([
      "storage-simple",
    ]);
  });

  test("does not let a pruned list hand over to the profile", () => {
    expect(refreshed({ catalog: { profile: "obs" }, layers: ["portal"] }, {}, true).layers).toEqual(["base"]);
  });

  test("follows the backend, and drops the layers that it lacks", () => {
    const file = { storage: { backend: "ceph" }, layers: ["datalake", "metrics"] };
    const { storage, layers } = refreshed(file, { backend: "local-path", layers: ["storage-simple"] });
    expect([storage.backend, layers]).toEqual(["local-path", ["metrics", "storage-simple"]]);
  });

  test("takes a newer version, and keeps a pending upgrade or hardening unless it prunes", () => {
    const file = { kubernetes: { version: "1.33.9" }, hardening: { enabled: true } };
    const behind = { kubernetesVersion: "1.32.3", hardened: false };
    expect(refreshed(file, { kubernetesVersion: "1.33.10" }).kubernetesVersion).toBe("1.33.10");
    expect(refreshed(file, behind)).toMatchObject({ kubernetesVersion: "1.33.9", hardening: { enabled: true } });
    expect(refreshed(file, behind, true)).toMatchObject({ kubernetesVersion: "1.32.3", hardening: { enabled: false } });
    expect(refreshed(file, {}, true).hardening.enabled).toBe(true);
  });

  test("takes the cluster's settings and marks, and drops the file's own only when it prunes", () => {
    const nodes = [
      { name: "node1", roles: ["control"], labels: { zone: "a", rack: "1" }, taints: ["gpu=a:NoSchedule"] },
    ];
    const file = {
      nodes,
      kubernetes: { api_server: { args: { v: "2" } }, kubelet: { maxPods: 50 } },
      network: { mtu: 1400 },
    };
    const seen = {
      nodes: [{ ...node("node1", "control"), labels: { zone: "b" }, taints: ["gpu=b:NoSchedule"] }],
      settings: { "kubernetes.api_server.args": { "event-ttl": "2h" }, "kubernetes.kubelet": { maxPods: 200 } },
    };
    const summary = ({ nodes: [first], tuning }: ReturnType<typeof load>) => [
      first!.labels,
      first!.taints[0]!.value,
      tuning.flags.apiServer,
      tuning.kubelet,
      tuning.mtu,
    ];
    const flags = { "event-ttl": ["2h"] };
    expect(summary(refreshed(file, seen))).toEqual([
      { zone: "b", rack: "1" },
      "b",
      { ...flags, v: ["2"] },
      { maxPods: 200 },
      1400,
    ]);
    expect(summary(refreshed(file, seen, true))).toEqual([{ zone: "b" }, "b", flags, { maxPods: 200 }, undefined]);
  });

  test("adds a node that joined, and never drops one", () => {
    const { nodes } = refreshed({}, { nodes: [node("late", "worker")] }, true);
    expect(nodes.map(({ name }) => name)).toEqual(["node1", "late"]);
  });
});

test("a stranger's control plane is described as prod, behind its own balancer", () => {
  const seen = cluster({ nodes: ["a", "b", "c"].map((name) => node(name, "control")), endpoint: "192.0.2.9" });
  const { kind, network } = topologyOf(JSON.parse(JSON.stringify(topologyFileOf(seen))));
  expect([kind, network.balancer]).toEqual(["prod", { mode: "external", vip: "192.0.2.9" }]);
});

describe("scale", () => {
  test.each([
    [{ name: "portal" }, 2, 2],
    [{ name: "portal" }, 9, 3],
    [{ name: "mailpit" }, 9, 2],
    [{ name: "registry", exclusiveClaim: "data" }, 9, 1],
    [{ name: "portal", managedByArgo: true }, 2, 7],
  ])("%j on %d nodes gets %d", (brick, nodes, replicas) => {
    expect(fitReplicas({ replicas: 7, managedByArgo: false, ...brick }, nodes).replicas).toBe(replicas);
  });

  test("every brick in the table reads its count from the file", () => {
    const replicas = Object.fromEntries([...replicaCaps().keys()].map((name) => [name, 2]));
    const nodes = [node("a", "control"), node("b", "worker")].map(({ name, roles }) => ({ name, roles }));
    const objects = [...plansOf(topologyOf({ nodes, layers: ["atlas", "build"], replicas })).values()].flatMap(
      ownObjects,
    );
    const counts = objects
      .filter(({ kind }) => kind === "Deployment")
      .map(({ metadata, spec }) => [metadata.name, (spec as { replicas: number }).replicas]);
    expect(Object.fromEntries(counts)).toMatchObject(replicas);
  });
});
