// Cilium on a sandbox: from its chart if that is in the cache. Each case starts from what the one before left.
import fs from "node:fs";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { sourceOf } from "../../model/upstream/sources";
import { deployWeb, rewrite, sandboxText, soon, up, webAnswers } from "../support/day-two";
import { benchOf } from "../support/mounted";
import { checkPolicies } from "../support/policies";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(900_000);

const withChart = fs.existsSync(sourceFolder(sourceOf("cilium"))) ? test : test.skip;
const text = (rest: object = {}) => sandboxText(["cp1", "node1"], { network: { cni: "cilium" }, ...rest });
const bench = benchOf(createProject({ topologies: { lab: text() } }), "lab");
const setting = (name: string) =>
  bench.kubectl("get", "configmap", "cilium-config", "-n", "kube-system", "-o", `jsonpath={.data.${name}}`);

afterAll(() => bench.tearDown().finally(bench.project.remove), 120_000);

test("with no kube-proxy, every node serves a NodePort, and policies hold", async () => {
  await up(bench);
  expect(await bench.kubectl("get", "daemonsets", "-n", "kube-system", "-o", "name")).toBe("daemonset.apps/cilium");
  await deployWeb(bench, 1, { nodeName: "node1" });
  for (const node of ["cp1", "node1"]) await soon(async () => expect(await webAnswers(bench, node)).toBe(true), 20);
  await checkPolicies(bench, "cp1", "node1");
  expect(await setting("mtu")).toBe("1500");
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});

withChart("Hubble's relay runs (needs Cilium's chart)", async () => {
  const rollout = ["rollout", "status", "deployment/hubble-relay", "-n", "kube-system", "--timeout=3m"];
  expect(await bench.kubectl(...rollout)).toContain("successfully rolled out");
});

withChart("values that fail halfway are undone by taking them out (needs Cilium's chart)", async () => {
  const cilium = { debug: { enabled: true }, operator: { resources: { limits: { cpu: "plenty" } } } };
  rewrite(bench, text({ charts: { cilium } }));
  await exits(1, bench.nestor("up", "--yes"));
  expect(await setting("debug")).toBe("true");
  rewrite(bench, text());
  await up(bench);
  expect(await setting("debug")).toBe("false");
});

test("a node that is reset keeps nothing of Cilium, and joins again", async () => {
  await succeeds(bench.nestor("node", "reset", "node1", "--yes"));
  const traces = "ip -br link; iptables-save; ls /etc/cni/net.d /sys/fs/bpf /run; true";
  expect(await bench.onNode("node1", "sh", "-c", traces)).not.toMatch(/cilium/i);
  await up(bench);
  await soon(async () => expect(await webAnswers(bench, "node1")).toBe(true), 180);
});
