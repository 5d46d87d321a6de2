import { flowsOf } from "../../components/bricks/flows";
import { closedAtOnce, networkPoliciesOf } from "../../components/bricks/network-policy";
import { plansOf } from "../../components/catalogue";
import { ownObjects } from "../../model/phase/plan-contents";
import type { Topology } from "../../model/topology/types";
import { VARIANTS, wholePlatform } from "../support/platforms";

type Pod = { namespace: string; labels?: Record<string, string> };

const selects = (selector: any, pod: Pod) =>
  Object.entries(selector?.matchLabels ?? {}).every(([key, value]) => pod.labels?.[key] === value);

/** As Cilium reads them: an address block never matches a pod or a node. */
function isPeer(peer: any, other: Pod | "node" | "internet") {
  if (peer.ipBlock) return other === "internet";
  if (typeof other === "string") return false;
  return (
    peer.namespaceSelector.matchLabels["kubernetes.io/metadata.name"] === other.namespace &&
    selects(peer.podSelector, other)
  );
}

function sideAllows(
  topology: Topology,
  side: "egress" | "ingress",
  pod: Pod,
  other: Pod | "node" | "internet",
  port: number,
) {
  return networkPoliciesOf(topology, pod.namespace)
    .map((policy) => policy.spec as any)
    .filter((spec) => selects(spec.podSelector, pod))
    .flatMap((spec) => spec[side] ?? [])
    .some((rule) => {
      const peers = side === "egress" ? rule.to : rule.from;
      return (
        (!peers || peers.some((peer: unknown) => isPeer(peer, other))) &&
        (!rule.ports || rule.ports.some((open: any) => open.port === port && open.protocol === "TCP"))
      );
    });
}

function connects(topology: Topology, from: Pod, to: Pod | "node" | "internet", port: number) {
  return (
    sideAllows(topology, "egress", from, to, port) &&
    (typeof to === "string" || sideAllows(topology, "ingress", to, from, port))
  );
}

describe.each(VARIANTS)("on %s", (_, topology) => {
  test("each declared flow between pods is open on both sides", () => {
    const closed = flowsOf(topology).filter(
      ({ from, to, ports = [4242] }) =>
        from !== "anywhere" &&
        typeof to !== "string" &&
        !from.every((pod) => ports.every((port) => connects(topology, pod, to, port))),
    );
    expect(closed).toEqual([]);
  });

  test("a namespace that a phase closes gets all of its policies from that phase", () => {
    const closing = [...plansOf(topology).values()]
      .map(ownObjects)
      .flatMap((objects) =>
        objects
          .filter(({ metadata }) => metadata.name === "default-deny")
          .map(({ metadata }) => ({ objects, namespace: metadata.namespace! })),
      );
    expect(closing.map(({ namespace }) => namespace)).toContain("registry");
    for (const { objects, namespace } of closing) {
      expect(objects).toEqual(expect.arrayContaining(networkPoliciesOf(topology, namespace)));
    }
  });
});

describe("what is open and what is shut", () => {
  const [local, ceph] = [wholePlatform("local-path"), wholePlatform("ceph")];
  const [mlflow, marquez, gitea] = [{ namespace: "mlflow" }, { namespace: "marquez" }, { namespace: "gitea" }];
  const seaweedfs = { namespace: "s3", labels: { app: "seaweedfs" } };
  const gateway = { namespace: "rook-ceph", labels: { app: "rook-ceph-rgw" } };

  test("consumers reach the backend's S3 store on its pod's port, and others do not", () => {
    expect(connects(local, mlflow, seaweedfs, 8333)).toBe(true);
    expect(connects(ceph, mlflow, gateway, 8080)).toBe(true);
    expect(connects(local, mlflow, seaweedfs, 8888)).toBe(false);
    expect(connects(local, mlflow, gateway, 8080)).toBe(false);
    expect(connects(local, marquez, seaweedfs, 8333)).toBe(false);
  });

  test("the API server is reached by port alone, which does not open the web", () => {
    expect(connects(local, { namespace: "portal" }, "node", 6443)).toBe(true);
    expect(connects(local, { namespace: "portal" }, "internet", 443)).toBe(false);
    expect(connects(local, gitea, "node", 6443)).toBe(false);
  });

  test("only Argo CD's repository server and the runner reach Gitea", () => {
    const argo = (name: string) => ({ namespace: "argocd", labels: { "app.kubernetes.io/name": name } });
    expect(connects(local, argo("argocd-repo-server"), gitea, 3000)).toBe(true);
    expect(connects(local, { namespace: "gitea-runner" }, gitea, 3000)).toBe(true);
    expect(connects(local, argo("argocd-redis"), gitea, 3000)).toBe(false);
  });

  test("BuildKit, which has no login, is shut to all but the runner", () => {
    const buildkit = { namespace: "buildkit" };
    expect(connects(local, { namespace: "gitea-runner" }, buildkit, 1234)).toBe(true);
    expect(sideAllows(local, "ingress", buildkit, { namespace: "default" }, 1234)).toBe(false);
  });
});

test("a namespace that is taken over is held open around its policies, and only once in a plan that is reverted to", () => {
  const steps = closedAtOnce([{ kind: "objects", objects: networkPoliciesOf(wholePlatform("ceph"), "rook-ceph") }]);
  expect(steps.map((step) => (step.kind === "tasks" ? step.tasks[0]!.name : step.kind))).toEqual([
    "keep-namespaces-open/rook-ceph",
    "objects",
    "close-namespaces/rook-ceph",
  ]);
  expect(closedAtOnce(steps)).toEqual(steps);
});
