import { failIfUnreached, nodesOf, planOpening, planMove, refuseUnsafeGoal } from "../../model/cluster/plan";
import { viewOf } from "../support/cluster-view";

const SMALL = ["cp1", "node1"];
const NO_SUBNET = { cp1: { podSubnet: undefined } };

test("blank hosts open with an init, and members with the services that are down", () => {
  expect(planOpening(viewOf({ running: [], wanted: SMALL }))).toEqual({ kind: "create", node: "cp1" });
  expect(planOpening(viewOf({ running: SMALL, nodes: { node1: { running: ["containerd"] } } }))).toEqual({
    kind: "start",
    stopped: [{ node: "node1", services: ["kubelet"] }],
  });
});

test("a stranger and an unlisted node are refused over SSH, and a downgrade once the API answers", () => {
  expect(() => planOpening(viewOf({ running: SMALL, nodes: { node1: { authority: "other" } } }))).toThrow(
    /node1: in a cluster/,
  );
  expect(() => planOpening(viewOf({ running: SMALL, wanted: ["cp1"], file: { disposable: false } }))).toThrow(
    /retire: true/,
  );
  const downgrade = viewOf({ running: SMALL, file: { kubernetes: { version: "1.33.1" } } });
  expect(planOpening(downgrade).kind).toBe("start");
  expect(() => refuseUnsafeGoal(downgrade)).toThrow(/no downgrade/);
});

test("a sound cluster has no step", () => {
  const view = viewOf({ running: SMALL });
  expect([planMove(view), failIfUnreached(view)]).toEqual([undefined, undefined]);
});

test("routes wait for every subnet, but a worker's join and a foreign network do not", () => {
  expect(planMove(viewOf({ running: SMALL, live: NO_SUBNET }))).toEqual({ kind: "await-subnets", nodes: ["cp1"] });
  expect(planMove(viewOf({ running: ["cp1"], wanted: SMALL, live: NO_SUBNET }))?.kind).toBe("join-workers");
  expect(planMove(viewOf({ running: SMALL, live: NO_SUBNET, api: { foreignNetwork: "so" } }))).toBeUndefined();
});

test("a step that changed nothing is not tried again", () => {
  const view = viewOf({ running: SMALL, nodes: { node1: { routes: {} } } });
  const step = planMove(view)!;
  expect(nodesOf(step)).toEqual(["node1"]);
  expect(() => planMove(view, step)).toThrow("The step bridge had no effect. node1");
});

test("an unreachable node fails the run", () => {
  expect(() => failIfUnreached(viewOf({ running: SMALL, nodes: { node1: null } }))).toThrow(/^node1 does not answer/);
});
