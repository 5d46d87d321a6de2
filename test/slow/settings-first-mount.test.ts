// A cluster is created with every setting, and then loses them. Each case starts from what the one before left.
import path from "node:path";
import { soon } from "../support/day-two";
import { resolveInCluster, startResolver } from "../support/dns";
import { startOidc } from "../support/oidc";
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(300_000);

const PREFIX = "{{ sso }} $$(HOME) 'x': ";
const POLICY = "# {{ not a template }}\napiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{ level: Request }]\n";
const bench = settingsBench();
const domain = { cluster_domain: "k8s.example.org" };
let oidc: Awaited<ReturnType<typeof startOidc>>;
let resolver: Awaited<ReturnType<typeof startResolver>>;
let file: Record<string, any>;

beforeAll(async () => {
  await succeeds(bench.nestor("next", "--yes"));
  oidc = await startOidc(bench.address(2), path.join(bench.project.root, "topologies"));
  resolver = await startResolver(bench.address(2), "192.0.2.77");
  bench.project.write("topologies/audit/policy.yaml", POLICY);
  const args = {
    "audit-policy-file": "audit/policy.yaml",
    "enable-admission-plugins": "AlwaysPullImages",
    "feature-gates": "WatchList=false",
    "oidc-ca-file": "oidc-ca.pem",
    "oidc-client-id": "kubernetes",
    "oidc-issuer-url": oidc.issuer,
    "oidc-username-prefix": PREFIX,
  };
  file = {
    marks: {
      node1: { labels: { zone: "007", "node-role.kubernetes.io/edge": "" }, taints: ["gpu=true:PreferNoSchedule"] },
    },
    kubernetes: {
      dedicated_control_nodes: true,
      drain_timeout: "90s",
      parallel_upgrades: 2,
      api_server: { args, extra_sans: ["192.0.2.9", "api.example.org"] },
      controller_manager: { args: { "terminated-pod-gc-threshold": "100" } },
      scheduler: { args: { profiling: "false" } },
      kubelet: { maxPods: 200, imageMinimumGCAge: "5m", systemReserved: { cpu: "100m" } },
    },
    network: { ...domain, upstream_dns: [resolver.server], ntp_servers: ["ntp.example.org"], mtu: 1400 },
  };
});

afterAll(async () => {
  oidc?.stop();
  resolver?.stop();
  await bench.tearDown().finally(bench.project.remove);
});

test("the first mount has every setting, and restarts nothing for them", async () => {
  await bench.apply(file);
  expect(bench.project.read(".nestor/stacks/lab/logs/bootstrap.log")).not.toContain("Apply a setting");
  const [cp1, node1] = await Promise.all([bench.node("cp1"), bench.node("node1")]);
  expect(cp1.spec.taints).toEqual([{ key: "node-role.kubernetes.io/control-plane", effect: "NoSchedule" }]);
  expect(node1.spec.taints).toEqual([{ key: "gpu", value: "true", effect: "PreferNoSchedule" }]);
  expect(node1.metadata.labels).toMatchObject(file.marks.node1.labels);
  expect([cp1, node1].map(({ status }) => status.capacity.pods)).toEqual(["200", "200"]);
  expect(await bench.flagsOf("kube-controller-manager")).toContain("--terminated-pod-gc-threshold=100");
  expect(await bench.flagsOf("kube-scheduler")).toContain("--profiling=false");
  const metrics = await bench.kubectl("get", "--raw", "/metrics");
  for (const sign of [/name="ImageVolume".* 1$/m, /name="WatchList".* 0$/m, /"NodeRestriction"/, /"AlwaysPullImages"/])
    expect(sign.test(metrics) || sign).toBe(true);
  expect(await bench.servedNames()).toMatch(/DNS:api\.example\.org.*IP Address:192\.0\.2\.9/);
  expect(await bench.onNode("cp1", "cat", "/etc/kubernetes/files/kube-apiserver/audit-policy-file")).toBe(
    POLICY.trim(),
  );
  expect(await bench.onNode("cp1", "tail", "-n1", "/var/log/kubernetes/audit/audit.log")).toContain(
    '"level":"Request"',
  );
  expect(await bench.onNode("node1", "cat", "/etc/cni/net.d/10-nestor-bridge.conflist")).toContain('"mtu": 1400');
  const time = await bench.onNode("node1", "systemd-analyze", "cat-config", "systemd/timesyncd.conf");
  expect(time).toMatch(/^NTP=ntp\.example\.org$/m);
});

test("cluster DNS serves the site's domain and the platform's, and asks the site's resolver for the rest", async () => {
  expect((await bench.kubeletOf("node1")).clusterDomain).toBe("k8s.example.org");
  for (const zone of ["k8s.example.org", "cluster.local"])
    expect(await resolveInCluster(bench, `kubernetes.default.svc.${zone}`)).toBe("10.96.0.1");
  await soon(async () => expect(await resolveInCluster(bench, "www.example.net")).toBe("192.0.2.77"), 20);
});

test("a user logs in through the OIDC provider", async () => {
  const token = await oidc.login("ada");
  await soon(async () => expect(await bench.whoIs(token)).toBe(`${PREFIX}ada`), 20);
  expect(await bench.whoIs(`${token}x`)).toBe("nobody");
});

test("discover finds every setting again, and refresh has nothing to fold", async () => {
  const { topology } = JSON.parse((await succeeds(bench.nestor("discover", "--json"))).stdout);
  expect(topology).toMatchObject({ kubernetes: file.kubernetes, network: file.network });
  expect(topology.nodes).toEqual([
    { name: "cp1", roles: ["control"] },
    { name: "node1", roles: ["worker"], ...file.marks.node1 },
  ]);
  expect(JSON.parse((await succeeds(bench.nestor("refresh", "--dry-run", "--json"))).stdout).differences).toEqual([]);
});

test("preview refuses what can't change", async () => {
  bench.declare({ ...file, network: { ...file.network, cluster_domain: "other.example.org" } });
  expect((await exits(2, bench.nestor("preview"))).stderr).toContain("network.cluster_domain can't change");
});

test("taking the keys out gives nestor's own cluster back", async () => {
  const token = await oidc.login("ada");
  await bench.apply({ network: domain });
  const [cp1, node1] = await Promise.all([bench.node("cp1"), bench.node("node1")]);
  expect([cp1.spec.taints, node1.spec.taints, node1.metadata.labels.zone]).toEqual([undefined, undefined, undefined]);
  expect(await bench.kubeletOf("node1")).toMatchObject({ maxPods: 110, address: bench.record()!.hosts.node1!.address });
  expect(await bench.whoIs(token)).toBe("nobody");
  expect(await bench.flagsOf("kube-apiserver")).toContain("--audit-policy-file=/etc/kubernetes/audit/policy.yaml");
  expect(await bench.flagsOf("kube-controller-manager")).not.toContain("--terminated-pod-gc-threshold=100");
  expect(await bench.flagsOf("kube-scheduler")).not.toContain("--profiling=false");
  expect(await bench.servedNames()).not.toContain("api.example.org");
  expect(await bench.onNode("cp1", "find", "/etc/kubernetes/files", "-type", "f")).toBe("");
  const stored = await bench.kubectl("get", "configmaps", "-n", "kube-system", "-o", "yaml");
  expect(stored).not.toMatch(/oidc|api\.example\.org|profiling|maxPods: 200/);
  expect(stored).toContain("forward . /etc/resolv.conf");
  const files = "cat /etc/cni/net.d/*; systemd-analyze cat-config systemd/timesyncd.conf";
  expect(await bench.onNode("node1", "sh", "-c", files)).not.toMatch(/mtu|ntp\.example/);
});
