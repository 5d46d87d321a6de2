// What sets a cluster that another tool made apart from one of nestor's own.
import { whyForeign } from "../../model/cluster/adopted";
import { keepingCilium, keepingClusterName, recordedCilium } from "../../model/cluster/cilium";
import { componentSection } from "../../model/cluster/component-flags";
import { describeImpact, describeNetwork, fatesOf } from "../../model/cluster/impact";
import { patchFiles } from "../../model/cluster/kubeadm-config";
import { nextMove } from "../../model/cluster/moves";
import { refuseUnsafeGoal } from "../../model/cluster/plan";
import { CILIUM_VERSION } from "../../model/upstream/images/cluster";
import { topologyWith, viewOf, type Scene } from "../support/cluster-view";

const RUNNING = ["cp1", "node1"];
const THEIRS = { origin: "", supply: "", containerdVersion: "2.2.5" };
const adopted = (scene: Partial<Scene>) => viewOf({ running: RUNNING, record: { adopted: true }, ...scene });
const flags = (values: object) => Object.entries(values).map(([name, value]) => ({ name, value }));
const agent = (image: string, labels = {}) => ({
  metadata: { labels },
  spec: { template: { spec: { containers: [{ name: "cilium-agent", image }] } } },
});
const ORIGINAL: any = {
  configuration: { controlPlaneEndpoint: "cluster-api:6443" },
  cilium: agent("quay.io/cilium/cilium:v1.19.4@sha256:2eb6"),
  ciliumConfig: { "kube-proxy-replacement": "true", "cluster-pool-ipv4-cidr": "10.244.0.0/16" },
};
const onCilium = (network: object, api: object, nodes = {}): Partial<Scene> => ({
  file: { network: { cni: "cilium", ...network } },
  api: { ciliumHash: "", ciliumVersion: CILIUM_VERSION, configuration: ORIGINAL.configuration, ...api },
  nodes,
});

test.each([
  [{}, undefined],
  [{ cilium: undefined }, "it is neither Cilium nor nestor's bridge"],
  [{ cilium: undefined, enforcer: { metadata: {} } }, "it is neither Cilium nor nestor's bridge"],
  [{ configuration: { controlPlaneEndpoint: "192.0.2.1:6443" } }, "the API is not known as cluster-api"],
  [{ ciliumConfig: { ipam: "kubernetes" } }, "Cilium runs with ipam: kubernetes, kube-proxy-replacement: false"],
  [{ ciliumConfig: { ipam: "kubernetes" }, cilium: agent("cilium:v1.20.5", { "nestor/cilium": "a" }) }, undefined],
])("the original's pod network with %j is foreign because %s", (changes, reason) => {
  expect(whyForeign({ ...ORIGINAL, ...changes })).toBe(reason);
});

test("Cilium keeps the cluster's name and id where the file gives none", () => {
  const kept = (cilium: object) =>
    keepingClusterName(topologyWith(RUNNING, { network: { cni: "cilium", cilium } }), {
      "cluster-name": "prod",
      "cluster-id": "3",
    }).network.cilium;
  expect(kept({})).toMatchObject({ clusterName: "prod", clusterId: 3 });
  expect(kept({ cluster_name: "lab", cluster_id: 0 })).toMatchObject({ clusterName: "lab", clusterId: 0 });
});

test("a foreign pod network is left alone, and the plan says why", () => {
  const view = adopted({ nodes: { node1: { routes: {} } }, api: { foreignNetwork: "so", enforcerHash: undefined } });
  expect([nextMove(view), describeNetwork(view)]).toEqual([undefined, ["the pod network is left as it is, since so"]]);
});

test("its members get packages and timers, and then an upgrade", () => {
  const file = { kubernetes: { version: "1.35.4" } };
  expect(nextMove(adopted({ nodes: { node1: THEIRS } }))).toEqual({ kind: "supply", node: "node1" });
  expect(nextMove(adopted({ nodes: { cp1: { origin: "", snapshots: 0 } } }))?.kind).toBe("snapshots");
  expect(nextMove(adopted({ file, nodes: { cp1: { origin: "" } } }))).toMatchObject({ kind: "upgrade", node: "cp1" });
});

test("containerd keeps its version until the node is upgraded, and the plan names the settings that go", () => {
  const lines = (scene: Partial<Scene>) => describeImpact(adopted(scene), fatesOf(adopted(scene)), []).join("\n");
  const taken = lines({ nodes: { node1: { ...THEIRS, runtimeSettings: ["max_concurrent_downloads = 9"] } } });
  expect(taken).toContain("containerd on node1 loses max_concurrent_downloads = 9");
  expect(taken).not.toContain("goes from");
  expect(
    lines({ file: { kubernetes: { version: "1.35.4" } }, nodes: { node1: { containerdVersion: "2.2.5" } } }),
  ).toContain("containerd on node1 goes from 2.2.5 to 2.3");
});

test.each<[RegExp, Partial<Scene>]>([
  [
    /changes no version.* 1\.34\.3 where kubernetes\.version/,
    { file: { kubernetes: { version: "1.34.9" } }, nodes: { cp1: THEIRS } },
  ],
  [
    /changes no version.* 1\.19\.4 where network\.cilium\.version/,
    onCilium({}, { ciliumVersion: "1.19.4" }, { cp1: THEIRS }),
  ],
  [/can't skip a minor version: go to a release of 1\.19/, onCilium({}, { ciliumVersion: "1.18.2" })],
  [/node1 would lose root = "\/data"/, { nodes: { node1: { ...THEIRS, runtimeSettings: ['root = "/data"'] } } }],
  [/alone, since so\. Take network\.mtu out/, { file: { network: { mtu: 1400 } }, api: { foreignNetwork: "so" } }],
  [/cluster_name can't change.* back to prod/, onCilium({}, { ciliumConfig: { "cluster-name": "prod" } })],
  [
    /pod_cidr can't change.* back to 10\.0\.0\.0\/8/,
    onCilium({}, { ciliumConfig: { "cluster-pool-ipv4-cidr": "10.0.0.0/8" } }),
  ],
  [
    /would drop --oidc-client-id, which nestor did not set/,
    {
      file: { kubernetes: { api_server: { args: { "event-ttl": "2h" } } } },
      api: { configuration: { kubernetesVersion: "", apiServer: { extraArgs: flags({ "oidc-client-id": "a" }) } } },
    },
  ],
  [
    /would drop vpn\.example\.org/,
    {
      file: { kubernetes: { api_server: { extra_sans: ["api.example.org"] } } },
      api: { configuration: { kubernetesVersion: "", apiServer: { certSANs: ["vpn.example.org"] } } },
    },
  ],
])("what would break it is refused: %s", (message, scene) => {
  expect(() => refuseUnsafeGoal(adopted(scene))).toThrow(message);
});

describe("a flag of the API server", () => {
  const { tuning } = topologyWith(["cp1"], { kubernetes: { api_server: { args: { "event-ttl": "2h" } } } });

  test("keeps the files that the cluster has for encryption and auditing", () => {
    const own = {
      "encryption-provider-config": "/etc/kubernetes/enc/encryption-config.yaml",
      "audit-policy-file": "/etc/kubernetes/audit/audit-policy.yaml",
    };
    const folder = { name: "encryption-config", hostPath: "/etc/kubernetes/enc", mountPath: "/etc/kubernetes/enc" };
    const section = componentSection(tuning, "apiServer", { extraArgs: flags(own), extraVolumes: [folder] });
    expect(section.extraArgs).toEqual(expect.arrayContaining(flags(own)));
    expect(section.extraVolumes!.map(({ name }) => name)).toEqual(["encryption-config", "audit-policy", "audit-log"]);
  });

  test("names no such file on a cluster that has none", () => {
    expect(componentSection(tuning, "apiServer", {}).extraArgs!.map(({ name }) => name)).toEqual([
      "feature-gates",
      "event-ttl",
    ]);
  });

  test("changes nothing else on a cluster of nestor's", () => {
    const made = componentSection(tuning, "apiServer");
    expect(componentSection(tuning, "apiServer", made)).toEqual(made);
  });
});

test("a scheduler that listens on loopback stays there, where its probes ask", () => {
  const { settings, configuration } = adopted({});
  const stored = { ...configuration, controllerManager: { extraArgs: flags({ "bind-address": "0.0.0.0" }) } };
  const files = Object.keys(patchFiles(settings, "cp1", stored)).join();
  expect([files.includes("kube-scheduler"), files.includes("kube-controller-manager")]).toEqual([false, true]);
});

test.each([
  [undefined, undefined, CILIUM_VERSION],
  [undefined, { fingerprint: "a" }, "1.19.4"],
  [undefined, { fingerprint: "a", kubernetesVersion: "1.34.3", ciliumVersion: "1.20.1" }, "1.20.1"],
  ["1.20.5", { fingerprint: "a" }, "1.20.5"],
])("with the version %s and the record %j, Cilium is %s", (version, record, wanted) => {
  const topology = topologyWith(["cp1"], { network: { cni: "cilium", cilium: { version } } });
  expect(keepingCilium(topology, recordedCilium(record as any)).ciliumVersion).toBe(wanted);
});
