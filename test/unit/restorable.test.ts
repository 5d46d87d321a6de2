// Whatever nestor can mount, it can restore. The manifest's settings are those that the real survey reads.
import execa from "execa";
import fc from "fast-check";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import { packageRoot } from "../../adapters/system/project";
import { manifestSchema } from "../../model/backup/catalogue";
import { refuseUnfitTopology } from "../../model/backup/restorable";
import { initConfig } from "../../model/cluster/kubeadm-config";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import { ENFORCER } from "../../model/cluster/policy-enforcer";
import type { Topology } from "../../model/topology/types";
import { BLANK, VIP } from "../support/cluster-view";
import { topologyOf } from "../support/topology";

jest.setTimeout(180_000);

const SCRIPTS = path.join(packageRoot, "artifacts/backup");
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-restorable-"));
const write = (name: string, text: string) => fs.writeFileSync(path.join(folder, name), text, { mode: 0o755 });
const recordOf = ({ stack, driver }: Topology): any => ({ stack, driver, id: "0123456789abcdef", hosts: {} });

beforeAll(() => {
  write("kubectl", `#!/bin/sh\n[ "$3" = crd ] || cat "$3.json" 2>/dev/null || echo '{"items": []}'\n`);
});

afterAll(() => fs.rmSync(folder, { recursive: true }));

function kubeadmConfiguration(topology: Topology) {
  const text = initConfig(clusterSettings(topology, undefined, VIP), "cp0", BLANK);
  const documents = parseAllDocuments(text, { version: "1.1" }).map((document) => document.toJS());
  const given = documents.find(({ kind }) => kind === "ClusterConfiguration");
  // kubeadm stores it with its defaults.
  return { ...given, networking: { dnsDomain: "cluster.local", ...given.networking } };
}

async function backUp(topology: Topology) {
  write(
    "configmap.json",
    JSON.stringify({ data: { ClusterConfiguration: stringify(kubeadmConfiguration(topology)) } }),
  );
  const network = topology.network.cni === "cilium" ? "cilium" : ENFORCER;
  write("daemonsets.json", JSON.stringify({ items: [{ metadata: { name: network } }] }));
  const env = { PATH: `${folder}:${process.env.PATH}` };
  const { stdout } = await execa("python3", ["-B", `${SCRIPTS}/part.py`, '{"do": "survey"}'], { cwd: folder, env });
  return manifestSchema.parse({ format: 2, ...JSON.parse(stdout) });
}

const maybe = (...values: unknown[]) => fc.constantFrom(undefined, ...values);
const DUAL = { cni: "cilium", pod_cidr_v6: "fd00:10:244::/56", service_cidr_v6: "fd00:10:96::/112" };

const topologies = fc
  .record({
    driver: fc.constantFrom("lima", "sandbox", "existing"),
    controls: fc.constantFrom(1, 3),
    workers: fc.nat(2),
    version: maybe("1.32", "v1.33.4", "1.34.3"),
    families: fc.constantFrom({ cni: "bridge" }, { cni: "cilium" }, DUAL, {
      ...DUAL,
      pod_cidr_v6: "2001:db8:0:100::/56",
      service_cidr_v6: "2001:db8:1::/108",
    }),
    ranges: fc.record({
      pod_cidr: maybe("172.20.0.0/14", "100.64.0.0/16"),
      service_cidr: maybe("172.30.0.0/20"),
      cluster_domain: maybe("k8s.example.org", "vault.internal"),
    }),
    port: maybe(8443),
    args: maybe({ "api-audiences": "podSubnet: 10.0.0.0/8" }),
  })
  .map(({ driver, controls, workers, version, families, ranges, port, args }) => {
    const onServers = driver === "existing";
    const nodes = Array.from({ length: controls + workers }, (_, index) => ({
      name: index < controls ? `cp${index}` : `node${index}`,
      roles: index < controls ? ["control", "worker"] : ["worker"],
      address: onServers ? `192.0.2.${index + 1}` : undefined,
    }));
    const balancer = onServers
      ? { control_plane_lb: { mode: "external", vip: VIP }, control_plane_port: port }
      : controls > 1 && { control_plane_lb: { mode: "keepalived" } };
    return topologyOf({
      machines: { driver },
      nodes,
      kubernetes: { version, api_server: { args } },
      network: { ...families, ...ranges, ...balancer },
    });
  });

test("a backup can be restored onto the topology that it was taken of", () =>
  fc.assert(
    fc.asyncProperty(topologies, async (topology) => {
      const manifest = await backUp(topology);
      expect(manifest.version).toBe(topology.kubernetesVersion);
      refuseUnfitTopology(topology, manifest, recordOf(topology));
    }),
    { seed: 24, numRuns: 25, endOnFailure: true },
  ));

describe("a dual-stack cluster's backup", () => {
  const nodes = [{ name: "cp0", roles: ["control", "worker"] }];
  const withNetwork = (network: object) => topologyOf({ nodes, network, kubernetes: { version: "1.34.3" } });
  const topology = withNetwork(DUAL);

  test.each([
    [{ cni: "cilium" }, /pod_cidr_v6 is none, and the backup needs fd00:10:244::\/56/],
    [{ cni: "bridge" }, /cni is bridge, and the backup needs cilium/],
    [{ ...DUAL, service_cidr_v6: "fd00:1::/112" }, /service_cidr_v6 is fd00:1::\/112/],
    [{ ...DUAL, pod_cidr: "172.20.0.0/16" }, /pod_cidr is 172.20.0.0\/16, and the backup needs 10.244.0.0\/16\n/],
    [{ ...DUAL, cluster_domain: "example.org" }, /cluster_domain is example.org, and the backup needs cluster.local/],
  ])("is refused by %j, before `up` would refuse the rebuilt cluster", async (network, cause) => {
    const manifest = await backUp(topology);
    expect(() => refuseUnfitTopology(withNetwork(network), manifest, recordOf(topology))).toThrow(cause);
  });

  test("is restored from a manifest that has only the version and the ranges", () => {
    const manifest = manifestSchema.parse({
      format: 1,
      version: "1.34.3",
      podCidr: "10.244.0.0/16,fd00:10:244::/56",
      serviceCidr: "10.96.0.0/12,fd00:10:96::/112",
      volumes: [],
      notCopied: [],
    });
    expect(() => refuseUnfitTopology(topology, manifest, recordOf(topology))).not.toThrow();
  });
});

test("the backup of an adopted cluster that is too old to be made again says so", async () => {
  const topology = topologyOf({ nodes: [{ name: "cp0", roles: ["control"] }], kubernetes: { version: "1.30.14" } });
  const manifest = await backUp(topology);
  expect(() => refuseUnfitTopology(topology, manifest, recordOf(topology))).toThrow(/1\.31 or later/);
});
