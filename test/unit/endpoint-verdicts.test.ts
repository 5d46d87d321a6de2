import { endpointsOf } from "../../model/contract";
import { isFault, judgeEndpoints } from "../../model/contract/verdicts";
import { healthyCluster } from "../support/observation";
import { topologyOf } from "../support/topology";

function platform(file = {}) {
  const endpoints = endpointsOf(topologyOf({ layers: ["gitops", "portal"], ...file }));
  const cluster = healthyCluster(endpoints);
  const findings = () => judgeEndpoints(endpoints, cluster);
  return { cluster, findings, find: (id: string) => findings().find((finding) => finding.id === id)! };
}

const http = { ports: [{ port: 80 }] };
const nodePort = { type: "NodePort", ports: [{ port: 80, nodePort: 31_234 }] };

test.each(["nodeport", "hostport", "none"])("a whole platform matches in %s mode", (mode) => {
  const findings = platform({ layers: ["atlas", "dashboard"], exposition: { mode } }).findings();
  expect(new Set(findings.map(({ verdict }) => verdict))).toEqual(new Set(["match"]));
  expect(findings.some(({ nodeAddress }) => nodeAddress)).toBe(mode !== "none");
});

test("the port is the one that the cluster holds", () => {
  const { cluster, find } = platform();
  cluster.service("gitea", "gitea-http-nodeport", nodePort);
  expect(find("gitea-ui").nodeAddress).toEqual({ port: 31_234, hosts: ["192.0.2.10"] });
});

test.each<[string, (cluster: ReturnType<typeof healthyCluster>) => unknown, string, RegExp]>([
  ["no Service", (it) => it.remove("gitea-http"), "missing", /no Service gitea\/gitea-http/],
  ["no NodePort Service", (it) => it.remove("gitea-http-nodeport"), "drift", /no node port/],
  ["a NodePort made ClusterIP", (it) => it.service("gitea", "gitea-http-nodeport", http), "drift", /no node port/],
  ["no ready pod", (it) => it.service("gitea", "gitea-http", http, { ready: false }), "drift", /No ready pod/],
  ["another port", (it) => it.service("gitea", "gitea-http", { ports: [{ port: 81 }] }), "drift", /no port 80/],
  [
    "a wrong selector",
    (it) => it.service("gitea", "gitea-http-nodeport", nodePort, { ready: false }),
    "drift",
    /selects no/,
  ],
  [
    "its pod on a lost node",
    (it) => it.node("cp1", "192.0.2.10", "Unknown").node("n1", "192.0.2.11"),
    "drift",
    /No ready pod/,
  ],
  ["its name in another namespace", (it) => it.service("other", "gitea-http", http), "missing", /no Service/],
])("an endpoint with %s has no link", (_, damage, verdict, detail) => {
  const { cluster, find } = platform();
  damage(cluster);
  expect(find("gitea-ui")).toMatchObject({ verdict, detail: expect.stringMatching(detail) });
  expect(find("gitea-ui").nodeAddress).toBeUndefined();
});

test("links go to Ready nodes, by name", () => {
  const { cluster, find } = platform();
  cluster.node("b", "192.0.2.2").node("a", "192.0.2.99", "Unknown").node("aa", "192.0.2.3", "False");
  expect(find("portal-ui").nodeAddress?.hosts).toEqual(["192.0.2.2", "192.0.2.10"]);
});

test("a host port is on its pod's node, and an upstream chart keeps its node port", () => {
  const { cluster, find } = platform({ exposition: { mode: "hostport" } });
  cluster.node("worker", "192.0.2.20").service("gitea", "gitea-http", http, { nodeName: "worker" });
  expect(find("gitea-ui").nodeAddress).toEqual({ port: 3000, hosts: ["192.0.2.20"] });
  expect(find("argocd-ui")).toMatchObject({ route: "nodeport", verdict: "match" });
});

test("a node port on the endpoint's own Service will do", () => {
  const { cluster, find, findings } = platform();
  cluster.remove("portal-nodeport").service("portal", "portal", nodePort);
  expect(find("portal-ui")).toMatchObject({ verdict: "match", nodeAddress: { port: 31_234 } });
  expect(findings().filter(({ verdict }) => verdict === "extra")).toEqual([]);
});

test("a layer that is not declared is no fault, absent or broken", () => {
  const { cluster, find, findings } = platform();
  expect(find("grafana-ui").verdict).toBe("undeclared");
  cluster.service("monitoring", "kube-prometheus-stack-grafana", http, { ready: false });
  expect(find("grafana-ui").verdict).toBe("extra");
  expect(findings().filter(isFault)).toEqual([]);
});

test("only Services that are open to the outside are extra", () => {
  const { cluster, findings } = platform({ exposition: { mode: "none" } });
  cluster.service("shop", "inner", http).service("shop", "front", { ...nodePort, type: "LoadBalancer" });
  cluster.service("gitea", "gitea-http-nodeport", nodePort);
  const extras = findings().filter(({ verdict }) => verdict === "extra");
  expect(extras.map(({ id }) => id)).toEqual(["shop/front", "gitea/gitea-http-nodeport"]);
});

test("the topology's own namespace and login are the ones shown", () => {
  const { find } = platform({ gitea: { ns: "forge", admin_user: "ada" } });
  expect(find("gitea-ui")).toMatchObject({ namespace: "forge", auth: { login: "ada" } });
});
