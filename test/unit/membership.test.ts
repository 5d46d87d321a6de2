import { phase } from "../../components/phases/bootstrap";
import { nextMove } from "../../model/cluster/moves";
import { controlMembers, nodeToInit, refuseForeignMembers, stoppedMembers } from "../../model/cluster/hosts";
import { ciliumSettings, ciliumHash, ciliumValues } from "../../model/cluster/cilium";
import { refuseUnreachableGoal } from "../../model/cluster/unreachable-goals";
import { BLANK, topologyWith, viewOf, type Scene } from "../support/cluster-view";

const SMALL = ["cp1", "node1", "node2"];
const HA = ["cp1", "cp2", "cp3"];
const UNBOUND = { fingerprint: undefined };
const move = (scene: Scene) => nextMove(viewOf(scene));

describe("creating a cluster", () => {
  test("starts on the same node whatever the order of the file, or on the one that was cut short", () => {
    expect(nodeToInit(viewOf({ running: [], wanted: ["cp3", "cp1", "cp2"] }))).toBe("cp1");
    const nodes = { cp2: { unfinished: "init", control: true } };
    expect(nodeToInit(viewOf({ running: [], wanted: HA, nodes }))).toBe("cp2");
  });

  test.each<[string, Scene]>([
    ["the record has a fingerprint", { running: [], wanted: SMALL, record: { fingerprint: "lost" } }],
    ["the stack is adopted", { running: [], wanted: SMALL, record: { adopted: true } }],
    ["an init ended just before a kill", { running: ["cp2"], wanted: HA, record: UNBOUND }],
    ["only a worker holds a cluster", { running: SMALL, record: UNBOUND, nodes: { cp1: BLANK } }],
  ])("never happens when %s", (_, scene) => expect(nodeToInit(viewOf(scene))).toBeUndefined());

  test("waits for every control node", () => {
    expect(() => nodeToInit(viewOf({ running: [], wanted: HA, nodes: { cp3: null } }))).toThrow(/cp3 does not answer/);
  });

  test("needs a kubeadm that reads our configuration", () => {
    const file = { kubernetes: { version: "1.30.3" } };
    expect(() => nodeToInit(viewOf({ running: [], wanted: SMALL, file }))).toThrow(/1\.31 or later/);
  });

  test.each<[RegExp, Scene]>([
    [/node1: in a cluster that is not/, { running: SMALL, nodes: { node1: { authority: "another" } } }],
    [/cp1: in a cluster that is not/, { running: ["cp1"], record: UNBOUND, nodes: { cp1: { origin: "" } } }],
    [/cp1 holds a control plane's data/, { running: ["cp1"], nodes: { cp1: { member: false } } }],
  ])("refuses a stranger: %s", (message, scene) => expect(() => refuseForeignMembers(viewOf(scene))).toThrow(message));
});

describe("the next move", () => {
  const newer = { kubernetes: { version: "1.34.9" } };
  const done = { kubeletVersion: "1.34.9" };
  const promoted = [
    { name: "cp1", roles: ["control"] },
    { name: "cp2", roles: ["control"] },
    { name: "node1", roles: ["control"] },
  ];

  test.each<[string, Scene, object | undefined]>([
    ["a sound cluster", { running: SMALL }, undefined],
    ["a reordered file", { running: HA, wanted: ["cp3", "cp1", "cp2"] }, undefined],
    ["new workers", { running: ["cp1"], wanted: SMALL }, { kind: "join-workers", nodes: ["node1", "node2"] }],
    [
      "a worker while cp1 is dead",
      { running: HA, wanted: [...HA, "node1"], nodes: { cp1: null } },
      { kind: "join-workers" },
    ],
    [
      "one control node to three",
      { running: ["cp1", "node1"], wanted: [...HA, "node1"] },
      { kind: "configure", nodes: ["cp1", "node1"] },
    ],
    ["a recreated machine", { running: HA, nodes: { cp2: BLANK } }, { kind: "forget-stale", node: "cp2" }],
    [
      "a forgotten machine",
      { running: HA, nodes: { cp2: BLANK }, live: { cp2: null } },
      { kind: "join-control", node: "cp2" },
    ],
    ["a Node deleted by hand", { running: SMALL, live: { node2: null } }, { kind: "register", nodes: ["node2"] }],
    [
      "a restart that is owed",
      { running: SMALL, nodes: { node1: { unapplied: true } } },
      { kind: "configure", nodes: ["node1"] },
    ],
    [
      "a snapshot timer that is set to another time",
      { running: SMALL, nodes: { cp1: { snapshotTime: "hourly" } } },
      { kind: "snapshots", nodes: ["cp1"] },
    ],
    [
      "routes that nothing keeps",
      {
        running: ["cp1"],
        nodes: {
          cp1: {
            running: ["containerd", "kubelet", "nestor-bridge", "etcd-snapshot.timer", "nestor-certificates.timer"],
          },
        },
      },
      { kind: "bridge", tables: { cp1: "10.244.1.0/24 local 192.0.2.1\n" } },
    ],
    ["no snapshot yet", { running: SMALL, nodes: { cp1: { snapshots: 0 } } }, { kind: "snapshots", nodes: ["cp1"] }],
    [
      "a swapped worker",
      { running: ["cp1", "node1"], wanted: ["cp1", "node2"] },
      { kind: "join-workers", nodes: ["node2"] },
    ],
    ["a dropped worker", { running: SMALL, wanted: ["cp1", "node1"] }, { kind: "leave", node: "node2", rejoin: false }],
    [
      "three to one, with one dead",
      { running: HA, wanted: ["cp1"], nodes: { cp3: null } },
      { kind: "leave", node: "cp3" },
    ],
    [
      "a demoted node",
      { running: SMALL, nodes: { node1: { control: true } } },
      { kind: "leave", node: "node1", rejoin: true },
    ],
    [
      "a new role",
      { running: ["cp1", "cp2", "node1"], file: { nodes: promoted } },
      { kind: "configure", nodes: ["cp1", "cp2"] },
    ],
    [
      "a drain that was cut short",
      { running: SMALL, live: { node1: { drained: true } } },
      { kind: "uncordon", node: "node1" },
    ],
    [
      "a removal that was cut short after etcd, then taken back",
      { running: HA, live: { cp2: { drained: true } }, api: { expelled: ["cp2"] } },
      { kind: "leave", node: "cp2", rejoin: true },
    ],
    ["a new version", { running: ["node1", "cp1"], file: newer }, { kind: "upgrade", node: "cp1", first: true }],
    [
      "an upgrade cut short",
      { running: SMALL, file: newer, api: { version: "1.34.9" }, live: { cp1: done, node1: { drained: true } } },
      { kind: "upgrade", node: "node1", first: false },
    ],
  ])("for %s", (_, scene, expected) => {
    if (expected) expect(move(scene)).toMatchObject(expected);
    else expect(move(scene)).toBeUndefined();
  });

  test("fixes the routes of only the node that lost them", () => {
    expect(move({ running: ["cp1", "node1"], nodes: { node1: { routes: {} } } })).toEqual({
      kind: "bridge",
      tables: { node1: "10.244.1.0/24 192.0.2.1\n10.244.11.0/24 local 192.0.2.11\n" },
    });
  });

  test("installs Cilium until its hash is on the cluster, always with its own pool", () => {
    const scene = { running: SMALL, file: { network: { cni: "cilium" } } };
    const view = viewOf(scene);
    const hash = ciliumHash(view);
    expect(ciliumValues(ciliumSettings(view.topology, view.settings))).toMatchObject({
      ipam: { operator: { clusterPoolIPv4PodCIDRList: ["10.244.0.0/16"] } },
      encryption: { enabled: true },
    });
    expect(move({ ...scene, api: { ciliumHash: "" } })).toMatchObject({ kind: "cilium" });
    expect(move({ ...scene, api: { ciliumHash: hash } })).toBeUndefined();
  });

  test("supplies members one at a time before any upgrade", () => {
    const nodes = { node1: { supply: "" }, node2: { supply: "" } };
    expect(move({ running: SMALL, file: newer, nodes })).toEqual({ kind: "supply", node: "node1" });
  });

  test("gives Cilium the MTU of the nodes' own network, not that of a VPN", () => {
    const nodes = { cp1: { mtus: { "192.0.2.1": 9000, "100.64.0.1": 1280 } }, node1: { mtus: { "192.0.2.11": 1500 } } };
    const view = viewOf({ running: ["cp1", "node1"], nodes });
    expect(ciliumValues(ciliumSettings(view.topology, view.settings, view.nodes)).MTU).toBe(1500);
  });

  test("gives a bridge its policy enforcer", () => {
    expect(move({ running: SMALL, api: { enforcerHash: undefined } })).toEqual({ kind: "policies" });
  });

  test("starts no upgrade while a node is unreachable", () => {
    expect(() => move({ running: SMALL, file: newer, nodes: { node2: null } })).toThrow(/node2 does not answer/);
  });

  test("moves an adopted cluster's members to a new VIP, but not those that something else balances", () => {
    const adopted = (node: object) => ({ record: { adopted: true }, nodes: { cp1: node, cp2: node, node1: node } });
    const growing = { running: ["cp1", "node1"], wanted: [...HA, "node1"] };
    expect(move({ ...growing, ...adopted({ origin: "" }) })).toEqual({ kind: "configure", nodes: ["cp1", "node1"] });
    expect(move({ running: ["cp1", "cp2"], ...adopted({ origin: "", balancer: "" }) })).toBeUndefined();
  });
});

test("a stopped kubelet is started, and a dead first node is not acted through", () => {
  const view = viewOf({ running: HA, nodes: { cp1: null, cp3: { running: ["containerd", "keepalived"] } } });
  expect(stoppedMembers(view)).toEqual([{ node: "cp3", services: ["kubelet"] }]);
  expect(controlMembers(view)).toEqual(["cp2", "cp3"]);
});

test.each<[RegExp, Scene]>([
  [/network.pod_cidr can't change/, { running: SMALL, file: { network: { pod_cidr: "10.200.0.0/16" } } }],
  [/network.cni can't change/, { running: SMALL, file: { network: { cni: "cilium" } } }],
  [/keeps none of the cluster's control nodes \(cp1\)/, { running: ["cp1"], wanted: ["cp2"] }],
  [
    /cp2 can't join.*endpoint is one node/,
    { running: ["cp1"], wanted: HA, record: { adopted: true }, api: { endpoint: "192.0.2.1:6443" } },
  ],
  [/cp2 can't join/, { running: ["cp1"], wanted: HA, record: { adopted: true }, api: { hasEndpoint: false } }],
  [/cp2 has left etcd/, { running: HA, record: { adopted: true }, api: { expelled: ["cp2"] } }],
  [
    /Put network.control_plane_lb back, with vip 192.0.2.99/,
    {
      running: SMALL,
      record: { adopted: true },
      nodes: { cp1: { balancer: "192.0.2.99 auto 192.0.2.1" }, node1: { apiAddress: "192.0.2.99" } },
    },
  ],
  [/node1 has another role/, { running: SMALL, record: { adopted: true }, nodes: { node1: { control: true } } }],
])("an edit that can't be carried out is refused: %s", (message, scene) => {
  expect(() => refuseUnreachableGoal(viewOf(scene))).toThrow(message);
});

test("the phase's plan ignores the order of the nodes, and follows the version", () => {
  const plan = phase.plan(topologyWith(SMALL));
  expect(phase.plan(topologyWith(SMALL.toReversed()))).toEqual(plan);
  expect(phase.plan(topologyWith(SMALL, { kubernetes: { version: "1.34.9" } }))).not.toEqual(plan);
});
