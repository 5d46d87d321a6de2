// What `up` does about a site's settings, and in what order.
import { stringify } from "yaml";
import { phase as bootstrap } from "../../components/phases/bootstrap";
import { ciliumSettings } from "../../model/cluster/cilium";
import { componentSection, namesLocalFile, siteFlagsIn } from "../../model/cluster/component-flags";
import { pendingTweaks } from "../../model/cluster/kubeadm-tweaks";
import { nextMove } from "../../model/cluster/moves";
import { remarking } from "../../model/cluster/node-marks";
import { filesOfPart, KUBELET_PATCH, newcomerFiles, hashOf } from "../../model/cluster/node-settings";
import { refuseUnsafeGoal } from "../../model/cluster/plan";
import { settingChange } from "../../model/cluster/setting-changes";
import { settingsDiff } from "../../model/cluster/settings-diff";
import { wantedConfiguration } from "../../model/cluster/stored-settings";
import { unmetSettings } from "../../model/cluster/unmet-settings";
import { digestOf } from "../../model/common/digest";
import { settingsByKey } from "../../model/topology/tuning";
import { BLANK, topologyWith, viewOf, type Scene } from "../support/cluster-view";

const HA = ["cp1", "cp2", "cp3", "node1"];
const file = { kubernetes: { version: "1.34.3", api_server: { args: { "event-ttl": "2h" } } } };
const manifest = (...flags: string[]) =>
  stringify({ spec: { containers: [{ command: ["kube-apiserver", ...flags] }] } });
const having = (hash: string | undefined, ...flags: string[]) => ({
  tuned: {
    ...BLANK.tuned,
    lastApplied: hash ? { apiServer: hash } : {},
    manifests: { "kube-apiserver": manifest(...flags) },
  },
});
const done = having(hashOf(viewOf({ running: HA, file }), "apiServer"), "--event-ttl=2h");

test("a file with none of the keys leaves the plan, and what was edited by hand, alone", () => {
  const view = viewOf({ running: HA, nodes: { cp1: having(undefined, "--event-ttl=9h") } });
  expect([nextMove(view), unmetSettings(view), wantedConfiguration(view)]).toEqual([undefined, [], view.configuration]);
  expect(JSON.stringify(bootstrap.plan(view.topology))).not.toContain("settings");
  expect(JSON.stringify(bootstrap.plan(topologyWith(HA, file)))).toContain('{"kind":"settings"}');
});

test("a flag goes to one control node after another, is stored last, and all before a join", () => {
  const move = (nodes: Scene["nodes"]) => nextMove(viewOf({ running: HA, wanted: [...HA, "node2"], file, nodes }));
  expect(move({})).toEqual({ kind: "tune", node: "cp1", part: "apiServer" });
  expect(move({ cp1: done })).toEqual({ kind: "tune", node: "cp2", part: "apiServer" });
  expect(move({ cp1: done, cp2: done, cp3: done })).toEqual({ kind: "store-settings" });
});

test("the VIP is handed over only where another node can take it", () => {
  const handsOver = (running: string[]) =>
    (settingChange(viewOf({ running, file }), "cp1", "apiServer") as any).hand_over;
  expect([handsOver(HA), handsOver(["cp1"])]).toEqual([true, false]);
});

test("the plan gives a flag's values, and says that its program restarts", () => {
  const view = viewOf({ running: ["cp1"], file, nodes: { cp1: having("earlier", "--event-ttl=9h") } });
  expect(settingsDiff(view)).toMatchObject([
    { name: "site", fields: [{ path: "kubernetes.api_server.args.event-ttl", from: null, to: "2h" }] },
    { name: "cp1/kube-apiserver", restarts: true, fields: [{ path: "--event-ttl", from: "9h", to: "2h" }] },
  ]);
});

test("a flag that drifted, and one that left the file, are both found", () => {
  const drifted = having(done.tuned.lastApplied.apiServer, "--event-ttl=2h", "--event-ttl=1m");
  expect(unmetSettings(viewOf({ running: ["cp1"], file, nodes: { cp1: drifted } }))).toEqual([
    "cp1 differs from kubernetes.api_server.args in --event-ttl",
  ]);
  expect(nextMove(viewOf({ running: ["cp1"], nodes: { cp1: done } }))).toMatchObject({ kind: "tune", node: "cp1" });
});

test("a site's gates and plugins add to nestor's, other flags take their place, and all read back", () => {
  const args = { "feature-gates": "A=true", "audit-log-maxage": "7", "oidc-groups-prefix": "$$x $y" };
  const { tuning } = topologyWith(["cp1"], {
    kubernetes: {
      scheduler: { args: { v: "3" } },
      api_server: { args: { ...args, "oidc-issuer-url": "https://a", "oidc-client-id": "a" } },
    },
  });
  const section = componentSection(tuning, "apiServer");
  const valuesOf = (flag: string) => section.extraArgs!.filter(({ name }) => name === flag).map(({ value }) => value);
  expect(Object.keys(args).map(valuesOf)).toEqual([["ImageVolume=true", "A=true"], ["7"], ["$$$$x $y"]]);
  expect(siteFlagsIn(section, "apiServer")).toEqual(tuning.flags.apiServer);
});

test("only what nestor put on a node is taken off it", () => {
  const theirs = { key: "theirs", effect: "NoSchedule" };
  const annotations = { "nestor/marks": JSON.stringify({ labels: ["zone"], taints: ["gpu:NoSchedule"] }) };
  const live = {
    metadata: { name: "a", resourceVersion: "7", labels: { zone: "a", theirs: "x" }, annotations },
    spec: { taints: [theirs, { key: "gpu", effect: "NoSchedule" }] },
  };
  expect(remarking(live, { labels: {}, taints: [] })?.patch).toEqual({
    metadata: { resourceVersion: "7", labels: { zone: null }, annotations: { "nestor/marks": null } },
    spec: { taints: [theirs] },
  });
  expect(remarking({ ...live, metadata: { name: "a" } }, { labels: {}, taints: [] })).toBeUndefined();
});

test("workers upgrade in batches after the control nodes, and one that takes pods always stays", () => {
  const running = ["cp1", "node1", "node2", "node3"];
  const move = (behind: string[], settings: object, more = {}) => {
    const file = { ...more, kubernetes: { version: "1.34.3", ...settings } };
    const live = Object.fromEntries(behind.map((name) => [name, { kubeletVersion: "1.33.4" }]));
    return nextMove(
      viewOf({ running, file, live, api: { recorded: settingsByKey(topologyWith(running, file).tuning) } }),
    );
  };
  const workers = running.slice(1);
  expect(move(running, { parallel_upgrades: 2 })).toMatchObject({ kind: "upgrade", node: "cp1" });
  expect(move(workers, {})).toMatchObject({ kind: "upgrade", node: "node1" });
  expect(move(workers, { parallel_upgrades: 9 })).toEqual({ kind: "upgrade-workers", nodes: workers });
  expect(move(workers, { parallel_upgrades: 9, dedicated_control_nodes: true })).toMatchObject({
    nodes: ["node1", "node2"],
  });
  const onCeph = { storage: { backend: "ceph" }, ceph: { data_device_glob: "/dev/vd[b-c]" } };
  expect(move(workers, { parallel_upgrades: 9 }, onCeph)).toMatchObject({ kind: "upgrade", node: "node1" });
});

test("another domain is refused on a running cluster", () => {
  const view = viewOf({ running: ["cp1"], file: { network: { cluster_domain: "example.org" } } });
  expect(() => refuseUnsafeGoal(view)).toThrow(/cluster_domain can't change/);
});

test("with one untainted node, neither DNS nor Cilium's operator waits for a second", () => {
  const nodes = [
    { name: "cp1", roles: ["control"] },
    { name: "node1", roles: ["worker"], taints: ["gpu:NoSchedule"] },
  ];
  const { topology, settings } = viewOf({ running: ["cp1", "node1"], file: { nodes } });
  const coredns = {
    apiVersion: "",
    kind: "",
    metadata: { name: "" },
    spec: { template: { spec: { containers: [] } } },
  };
  expect(pendingTweaks({ nodes: [], coredns }, settings, topology.nodes)).toEqual([]);
  expect(pendingTweaks({ nodes: [], coredns }, settings, topologyWith(["cp1", "node1"]).nodes)).toHaveLength(1);
  expect(ciliumSettings(topology, settings).operators).toBe(1);
});

test("the kubelet's CPU policy is judged on what the members run, so a new cluster may have any", () => {
  const file = { kubernetes: { kubelet: { cpuManagerPolicy: "static", reservedSystemCPUs: "0" } } };
  const judge = (kubelet: string) => () =>
    refuseUnsafeGoal(viewOf({ running: ["cp1"], file, nodes: { cp1: { tuned: { ...BLANK.tuned, kubelet } } } }));
  expect(judge("maxPods: 110")).toThrow(/cpuManagerPolicy can't change/);
  expect(judge("cpuManagerPolicy: static")).not.toThrow();
});

test("a volume that was added by hand stays, and a flag that reads from it is not dropped in silence", () => {
  const apiServer = {
    extraArgs: [{ name: "oidc-ca-file", value: "/srv/sso/ca.pem" }],
    extraVolumes: [{ name: "sso" }],
  };
  const view = viewOf({ running: ["cp1"], file });
  const edited = { ...view, configuration: { ...view.configuration, apiServer } };
  expect(wantedConfiguration(edited).apiServer?.extraVolumes).toContainEqual({ name: "sso" });
  expect(() => refuseUnsafeGoal(edited)).toThrow("would drop --oidc-ca-file=/srv/sso/ca.pem");
});

test.each([
  ["runtime-config", "api/all=true", false],
  ["authentication-config", "auth.yaml", true],
  ["admission-control-config-file", "/etc/kubernetes/admission.yaml", true],
  ["oidc-ca-file", "/etc/kubernetes/pki/ca.crt", false],
])("%s=%s names a file of this machine: %s", (flag, value, does) => expect(namesLocalFile(flag, value)).toBe(does));

describe("the kubelet's thresholds of eviction", () => {
  const one = { evictionHard: { "memory.available": "1Gi" } };
  const all = {
    evictionHard: {
      "imagefs.inodesFree": "5%",
      "imagefs.available": "15%",
      "nodefs.inodesFree": "5%",
      "nodefs.available": "10%",
      "memory.available": "1Gi",
    },
  };
  const viewWith = (kubelet: object, cp1: object = {}) =>
    viewOf({ running: ["cp1"], file: { kubernetes: { version: "1.34.3", kubelet } }, nodes: { cp1 } });
  const patchOf = (kubelet: object, cp1?: object) =>
    JSON.parse(filesOfPart(viewWith(kubelet, cp1), "kubelet")[KUBELET_PATCH]!);
  const runningAsTyped = (kubelet: object) =>
    viewWith(kubelet, {
      tuned: { ...BLANK.tuned, lastApplied: { kubelet: digestOf(kubelet) }, kubelet: stringify(kubelet) },
    });

  test("stay as they were when one is set, on members and newcomers", () => {
    expect(patchOf(one)).toEqual(all);
    expect(JSON.parse(newcomerFiles(viewWith(one), false)[KUBELET_PATCH]!)).toEqual(all);
  });

  test("are left to a site that says whether to merge them, and to a container's own", () => {
    const alone = { ...one, mergeDefaultEvictionSettings: false };
    expect([patchOf(alone), patchOf(one, { container: true })]).toEqual([alone, one]);
  });

  test("restart a kubelet that lacks them, and no other", () => {
    expect(nextMove(runningAsTyped(one))).toEqual({ kind: "tune", node: "cp1", part: "kubelet" });
    for (const kubelet of [all, { maxPods: 200 }]) expect(nextMove(runningAsTyped(kubelet))?.kind).not.toBe("tune");
  });
});

test.each([
  ["-ttl,-cronjob", ["*", "-ttl,-cronjob"]],
  ["*,-ttl", ["*,-ttl"]],
  ["deployment,replicaset", ["deployment,replicaset"]],
])("controllers: %s turns off no more than it says", (controllers, values) => {
  const { tuning } = topologyWith(["cp1"], { kubernetes: { controller_manager: { args: { controllers } } } });
  const given = componentSection(tuning, "controllerManager").extraArgs!.filter(({ name }) => name === "controllers");
  expect(given.map(({ value }) => value)).toEqual(values);
});
