import { parseAllDocuments } from "yaml";
import { initConfig, joinConfig } from "../../model/cluster/kubeadm-config";
import { pendingTweaks } from "../../model/cluster/kubeadm-tweaks";
import { BLANK, VIP, viewOf } from "../support/cluster-view";

function byKind(text: string): Record<string, any> {
  const documents = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());
  return Object.fromEntries(documents.map((document) => [document.kind, document]));
}

test("a server under Cilium gets its own address, the VIP in its certificate, and no container's quirk", () => {
  const { settings } = viewOf({ running: ["cp1", "cp2", "cp3"], file: { network: { cni: "cilium" } } });
  const config = byKind(initConfig(settings, "cp2", BLANK));
  expect(config.InitConfiguration).toMatchObject({
    localAPIEndpoint: { advertiseAddress: "192.0.2.2" },
    nodeRegistration: { name: "cp2", kubeletExtraArgs: [{ name: "node-ip", value: "192.0.2.2" }], taints: [] },
    skipPhases: ["addon/kube-proxy"],
  });
  expect(config.ClusterConfiguration.controlPlaneEndpoint).toBe("cluster-api:6443");
  expect(config.ClusterConfiguration.apiServer.certSANs).toContain(VIP);
  expect(config.ClusterConfiguration.etcd.local.imageTag).toBeUndefined();
  expect(config.KubeletConfiguration.evictionHard).toBeUndefined();
  expect(config.KubeProxyConfiguration).toBeUndefined();
});

test("quirks follow from the node's facts", () => {
  const { settings } = viewOf({ running: ["cp1"], file: { machines: { driver: "sandbox" } } });
  const conntrackOf = (container: boolean) =>
    byKind(initConfig(settings, "cp1", { ...BLANK, container })).KubeProxyConfiguration.conntrack;
  expect([conntrackOf(true), conntrackOf(false)]).toEqual([{ maxPerCore: 0 }, undefined]);
});

test("a node named like a boolean keeps its name", () => {
  const { settings } = viewOf({ running: ["cp1"] });
  expect(byKind(joinConfig(settings, "no", false, "t")).JoinConfiguration.nodeRegistration.name).toBe("no");
});

describe("tweaks", () => {
  const workload = (image: string, template: object = {}) => ({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "any" },
    spec: { template: { metadata: {}, spec: { containers: [{ image }] }, ...template } },
  });
  const single = viewOf({ running: ["cp1"] }).settings;

  test("kube-proxy restarts once when the API moves to a VIP, and once when it moves back", () => {
    const balanced = viewOf({ running: ["cp1", "cp2", "cp3"] }).settings;
    const fresh = workload("proxy");
    const moved = workload("proxy", { metadata: { annotations: { "nestor/api-address": VIP } } });
    const count = (kubeProxy: typeof fresh, settings: typeof single) =>
      pendingTweaks({ nodes: [], kubeProxy }, settings, []).length;
    expect([count(fresh, single), count(fresh, balanced), count(moved, balanced), count(moved, single)]).toEqual([
      0, 1, 0, 1,
    ]);
  });
});
