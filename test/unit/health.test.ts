import { classifyHttp } from "../../model/verdicts/health/answers";
import { combine, fail, ok, skip } from "../../model/verdicts/health/live";
import { readyAddresses } from "../../model/verdicts/health/nodes";
import { classifyCondition, classifyObject, classifyRollout } from "../../model/verdicts/health/objects";
import { classifyCeph, classifyServingCeph } from "../../model/verdicts/health/storage";
import { outsidePerimeter } from "../../model/phase/perimeter";

const live = (kind: string, body: object = {}, metadata: object = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a", generation: 2, ...metadata },
  ...body,
});

describe("a rollout", () => {
  const whole = { observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3 };
  test.each([
    ["three healthy replicas", 3, {}, "ok"],
    ["a status from before the last change", 3, { observedGeneration: 1 }, "fail"],
    ["ready pods of the old revision", 3, { updatedReplicas: 1 }, "fail"],
    ["an old pod that is still counted", 3, { replicas: 4 }, "fail"],
    ["a replica short", 3, { availableReplicas: 2 }, "fail"],
    ["no replica wanted", 0, { replicas: 0, updatedReplicas: 0, availableReplicas: 0 }, "fail"],
  ])("with %s", (_, replicas, status, verdict) => {
    const deployment = live("Deployment", { spec: { replicas }, status: { ...whole, ...status } });
    expect(classifyRollout(deployment).status).toBe(verdict);
  });

  test("of a failed Job gives the reason", () => {
    const conditions = [{ type: "Failed", status: "True", message: "backoff limit" }];
    expect(classifyRollout(live("Job", { status: { conditions } }))).toEqual(fail("has failed: backoff limit"));
  });
});

test("a condition from before the last change does not count, nor does an object that is being deleted", () => {
  const conditions = [{ type: "Ready", status: "True", observedGeneration: 1 }];
  expect(classifyCondition(live("Certificate", { status: { conditions } }), "Ready").status).toBe("fail");
  const going = live("Namespace", {}, { deletionTimestamp: "2026-01-01T00:00:00Z" });
  expect(classifyObject({ resource: "namespace", name: "a" }, going)).toEqual(fail("namespace a is being deleted"));
});

test.each([
  ["HEALTH_OK", [], 3, "ok"],
  ["HEALTH_OK", [], 0, "fail"],
  ["HEALTH_OK", [], 2, "fail"],
  ["HEALTH_WARN", ["RECENT_MGR_MODULE_CRASH"], 3, "ok"],
  ["HEALTH_WARN", ["RECENT_MGR_MODULE_CRASH", "OSD_DOWN"], 3, "fail"],
  ["HEALTH_WARN", [], 3, "fail"],
  ["HEALTH_ERR", ["RECENT_MGR_MODULE_CRASH"], 3, "fail"],
  ["", [], 3, "fail"],
])("Ceph in %p with %p and %i of 3 OSDs: %s", (health, codes, up, verdict) => {
  const details = Object.fromEntries(codes.map((code) => [code, {}]));
  const cluster = live("CephCluster", { status: { phase: "Ready", ceph: { health, details } } });
  const osds = [0, 1, 2].map((index) => live("Deployment", { status: { readyReplicas: Number(index < up) } }));
  expect(classifyCeph(cluster, osds, 3).status).toBe(verdict);
});

test.each([
  ["PG_DAMAGED", "Possible data damage: 1 pg inconsistent", { status: "ok", degraded: true }],
  ["PG_DAMAGED", "Possible data damage: 1 pg recovery_unfound", { status: "fail" }],
  ["OSD_FULL", "1 full osd(s)", { status: "fail" }],
])("Ceph in use, with a scrub error and %s: %s", (code, message, verdict) => {
  const severity = "HEALTH_ERR";
  const details = { OSD_SCRUB_ERRORS: { severity }, [code]: { severity, message } };
  const cluster = live("CephCluster", { status: { phase: "Ready", ceph: { health: severity, details } } });
  expect(classifyServingCeph(cluster, [], 3)).toMatchObject(verdict);
});

test("a UI is up when it serves, redirects or asks for a login", () => {
  const codes = [200, 204, 302, 400, 401, 403, 404, 500, 503];
  expect(codes.filter((status) => classifyHttp("", { status }).status === "ok")).toEqual([200, 204, 302, 401, 403]);
});

test("a doubt is never a pass, and neither is having nothing to check", () => {
  expect(combine([ok("a"), skip("b")], "all")).toEqual(skip("b"));
  expect(combine([fail("a"), skip("b")], "all")).toEqual(fail("a; b"));
  expect(combine([], "all").status).toBe("skip");
});

test("links go to Ready nodes, by name", () => {
  const node = (name: string, status: string) => {
    const addresses = [{ type: "InternalIP", address: "192.0.2.1" }];
    return live("Node", { status: { conditions: [{ type: "Ready", status }], addresses } }, { name });
  };
  const nodes = [node("c", "True"), node("a", "Unknown"), node("b", "True")];
  expect(readyAddresses(nodes).map((it) => it.node)).toEqual(["b", "c"]);
});

test("what a wipe would leave behind is outside the perimeter", () => {
  const perimeter = {
    namespaces: ["own"],
    crdGroups: ["example.org"],
    labelled: [{ resource: "secret", namespace: "x" }],
  };
  const crd = (name: string) => live("CustomResourceDefinition", { apiVersion: "apiextensions.k8s.io/v1" }, { name });
  const inside = [
    live("Namespace", {}, { name: "own" }),
    live("Pod", {}, { namespace: "own" }),
    live("Secret", {}, { namespace: "x" }),
    live("Widget", { apiVersion: "example.org/v1" }, { namespace: "y" }),
    crd("widgets.example.org"),
  ];
  const outside = [live("Namespace"), live("Secret", {}, { namespace: "y" }), crd("orders.acme.example.org")];
  expect(outsidePerimeter(perimeter, [...inside, ...outside])).toEqual([
    "namespace a",
    "secret y/a",
    "customresourcedefinition orders.acme.example.org",
  ]);
});
