// A running cluster gains settings, changes them, and drifts. Each case starts from what the one before left.
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(300_000);

const bench = settingsBench();
const FILE = "/etc/kubernetes/files/kube-apiserver/token-auth-file";
const file = (args: object = {}, kubelet: object = { maxPods: 200 }, node1: object = {}) => ({
  marks: { node1: { labels: { zone: "a", rack: "1" }, taints: ["gpu=true:NoSchedule"], ...node1 } },
  kubernetes: {
    api_server: {
      args: { "token-auth-file": "tokens.csv", "event-ttl": "2h", ...args },
      extra_sans: ["api.example.org"],
    },
    kubelet,
  },
});
const findings = async () => (await exits(3, bench.nestor("preview", "--detailed-exitcode"))).stdout;

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("a running cluster takes the settings, which preview names first", async () => {
  await succeeds(bench.nestor("up", "--yes"));
  await bench.kubectl("label", "node", "node1", "theirs=kept");
  await bench.kubectl("taint", "node", "node1", "theirs=kept:PreferNoSchedule");
  const etcd = await bench.pidOf("etcd");
  bench.project.write("tokens.csv", "first-token,ada,1\n");
  bench.declare(file());
  const shown = await findings();
  for (const sign of ['labels.zone: "a"', "gpu=true:NoSchedule", "--event-ttl", "api.example.org", "maxPods"])
    expect(shown).toContain(sign);

  await bench.apply(file());
  expect(await bench.whoIs("first-token")).toBe("ada");
  expect(await bench.servedNames()).toContain("DNS:api.example.org");
  expect([(await bench.kubeletOf("cp1")).maxPods, (await bench.kubeletOf("node1")).maxPods]).toEqual([200, 200]);
  expect((await bench.node("node1")).metadata.labels).toMatchObject({ zone: "a", rack: "1" });
  expect(await bench.pidOf("etcd")).toBe(etcd);
});

test("a flag of an older Kubernetes stops nothing, and one that breaks the API server is put back", async () => {
  const started = await bench.pidOf("kube-apiserver");
  bench.declare(file({ "cloud-provider": "external" }));
  expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toContain("unknown flag: --cloud-provider");
  expect(await bench.pidOf("kube-apiserver")).toBe(started);

  bench.declare(file({ "enable-admission-plugins": "NoSuchPlugin" }));
  expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toMatch(/were put back[^]*NoSuchPlugin/);
  expect(await bench.whoIs("first-token")).toBe("ada");
  expect(await bench.kubectl("get", "configmap", "kubeadm-config", "-n", "kube-system", "-o", "yaml")).not.toContain(
    "NoSuch",
  );
});

test("a kubelet that does not start is put back on the first node, and the second is left alone", async () => {
  const started = await bench.pidOf("kubelet", "node1");
  bench.declare(file({}, { maxPods: 200, featureGates: { NoSuchGate: true } }));
  expect((await exits(1, bench.nestor("up", "--yes"))).stderr).toMatch(/were put back[^]*NoSuchGate/);
  expect((await bench.kubeletOf("cp1")).featureGates).toEqual({ ImageVolume: true });
  expect(await bench.pidOf("kubelet", "node1")).toBe(started);
});

const changed = file({ "event-ttl": "3h" }, { maxPods: 200 }, { labels: { zone: "b" }, taints: ["gpu=no:NoSchedule"] });

test("values and a file change, and others' labels and taints stay", async () => {
  bench.project.write("tokens.csv", "second-token,grace,2\n");
  await bench.apply(changed);
  expect([await bench.whoIs("first-token"), await bench.whoIs("second-token")]).toEqual(["nobody", "grace"]);
  expect(await bench.flagsOf("kube-apiserver")).toContain("--event-ttl=3h");
  const { metadata, spec } = await bench.node("node1");
  expect([metadata.labels.zone, metadata.labels.rack, metadata.labels.theirs]).toEqual(["b", undefined, "kept"]);
  expect(spec.taints.map(({ key, value }: Record<string, string>) => `${key}=${value}`)).toEqual([
    "theirs=kept",
    "gpu=no",
  ]);
});

test("what drifts is named, and repaired", async () => {
  await bench.kubectl("label", "node", "node1", "zone-");
  await bench.kubectl("taint", "node", "node1", "gpu-");
  await bench.onNode("cp1", "sh", "-c", `echo intruder,eve,3 >>${FILE}`);
  await bench.onNode("node1", "sed", "-i", "s/^maxPods: 200/maxPods: 7/", "/var/lib/kubelet/config.yaml");
  const shown = await findings();
  for (const sign of ["repair", "zone=b", "gpu=no:NoSchedule", "tokens.csv", "maxPods"]) expect(shown).toContain(sign);

  await bench.apply(changed);
  expect(await bench.onNode("cp1", "cat", FILE)).toBe("second-token,grace,2");
  expect((await bench.kubeletOf("node1")).maxPods).toBe(200);
  expect((await bench.node("node1")).metadata.labels.zone).toBe("b");
});
