import { judgeResult, nodesOf, planOpening, planMove, refuseUnsafeGoal } from "../../model/cluster/plan";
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

test("a sound cluster has no step and no remark", () => {
  const view = viewOf({ running: SMALL });
  expect([planMove(view), judgeResult(view)]).toEqual([undefined, undefined]);
});

test("routes wait for every subnet, but a worker's join and an adopted cluster do not", () => {
  expect(planMove(viewOf({ running: SMALL, live: NO_SUBNET }))).toEqual({ kind: "await-subnets", nodes: ["cp1"] });
  expect(planMove(viewOf({ running: ["cp1"], wanted: SMALL, live: NO_SUBNET }))?.kind).toBe("join-workers");
  expect(planMove(viewOf({ running: SMALL, live: NO_SUBNET, record: { adopted: true } }))).toBeUndefined();
});

test("a step that changed nothing is not tried again", () => {
  const view = viewOf({ running: SMALL, nodes: { node1: { routes: {} } } });
  const step = planMove(view)!;
  expect(nodesOf(step)).toEqual(["node1"]);
  expect(() => planMove(view, step)).toThrow("The step bridge had no effect. node1");
});

test("a unreachable node fails the run, unless it is a Ready member of an adopted cluster", () => {
  const unreachable = { running: SMALL, nodes: { node1: null } };
  const adopted = { ...unreachable, record: { adopted: true }, file: { kubernetes: { version: "1.34.9" } } };
  expect(() => judgeResult(viewOf(unreachable))).toThrow(/^node1 does not answer/);
  expect(judgeResult(viewOf(adopted))).toMatch(/not moved to 1\.34\.9/);
  expect(() => judgeResult(viewOf({ ...adopted, live: { node1: { ready: false } } }))).toThrow(/^node1 does not/);
});
