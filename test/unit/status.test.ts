import { classifyReadings } from "../../model/verdicts/audit/cluster-state";
import { obstacleOfPod } from "../../model/verdicts/health/obstacles";
import { problemsOf, type Readings } from "../../model/verdicts/health/problems";

const NOW = Date.parse("2026-06-01T12:00:00Z");
const ago = (minutes: number) => new Date(NOW - minutes * 60_000).toISOString();
const node = (ready = "True", spec = {}, since = ago(600)): any => ({
  metadata: { name: "srv2" },
  spec,
  status: { conditions: [{ type: "Ready", status: ready, lastTransitionTime: since }] },
});
const pod = (status: object, nodeName: string | undefined = "srv2"): any => ({
  metadata: { name: "web-1", namespace: "web", uid: "1" },
  spec: { nodeName },
  status,
});
const running = (container: object) => pod({ containerStatuses: [{ name: "main", ready: false, ...container }] });
const unschedulable = (message: string) =>
  pod({ conditions: [{ type: "PodScheduled", status: "False", message }] }, "");
const rollout = (troubled?: any, detail = "has 0 of 1 pods ready", phase = "web"): any => {
  const obstacle = troubled && obstacleOfPod(troubled);
  return {
    phase,
    kind: "rollout",
    id: "rollout:web",
    status: "fail",
    detail: `${detail}: ${obstacle?.cause}`,
    obstacle,
  };
};
const page: any = { phase: "web", kind: "http", id: "http:web", status: "fail", detail: "it does not answer" };
const readings = (srv2: object, more: Partial<Readings> = {}): Readings => ({
  stack: "prod",
  now: NOW,
  nodes: [{ name: "srv2", live: node(), ...srv2 }],
  pods: [],
  checks: [],
  held: [],
  ...more,
});

test("a cordon is one problem, however many checks it fails, and audit gives its remedy for each", () => {
  const stuck = unschedulable("1 node(s) were unschedulable");
  const checks = [page, rollout(stuck), rollout(stuck, undefined, "notes")];
  const seen = readings({ live: node("True", { unschedulable: true }) }, { checks, pods: [stuck] });
  expect(problemsOf(seen)).toMatchObject([
    { id: "node/srv2/cordon", affects: ["web", "notes"], remedy: "run `nestor kubectl -s prod uncordon srv2`" },
  ]);
  for (const { detail } of classifyReadings(seen)) expect(detail).toMatch(/^srv2 is cordoned.*Remedy: .*uncordon srv2/);
});

test.each([
  [{ power: "stopped", silence: "no" }, "fail", /machine srv2 is stopped.*nestor up/],
  [{ live: node("Unknown"), silence: "no" }, "fail", /srv2 is down.*power it on/],
  [{ silence: "no SSH" }, "skip", /no SSH.*if it has just stopped/],
  [{ stoppedUnits: ["kubelet"] }, "fail", /kubelet is stopped.*ssh -s prod srv2 sudo systemctl start kubelet/],
  [{ live: node("False") }, "fail", /not Ready.*journalctl -u kubelet/],
])("a node with %j", (srv2, status, text) => {
  const [problem, ...others] = problemsOf(readings(srv2));
  expect([problem?.status, `${problem?.detail} ${problem?.remedy}`, others]).toEqual([
    status,
    expect.stringMatching(text),
    [],
  ]);
});

test("a node that is down explains its pods, and not an object that was deleted", () => {
  const checks = [rollout(running({})), rollout(undefined, "does not exist", "notes")];
  expect(problemsOf(readings({ live: node("Unknown"), silence: "no" }, { checks }))).toMatchObject([
    { id: "node/srv2/down", affects: ["web"] },
    { affects: ["notes"], remedy: expect.stringMatching(/^run `nestor up -s prod`/) },
  ]);
});

test("a node that is down explains a service that the nodes can't reach, and not a host's own setting", () => {
  const asked = (phase: string) => ({ ...page, phase, kind: "on-nodes", id: "on-nodes:a" });
  const checks = [{ ...rollout(), status: "ok" }, asked("web"), asked("hardening")];
  const found = problemsOf(readings({ power: "stopped" }, { checks }));
  expect(found.map(({ affects }) => affects)).toEqual([["web"], ["hardening"]]);
});

test("a container killed for memory fails while it is down, and is told for an hour once it runs again", () => {
  const killed = (minutes: number, ready: boolean) =>
    running({ ready, lastState: { terminated: { exitCode: 137, reason: "OOMKilled", finishedAt: ago(minutes) } } });
  const told = {
    detail: expect.stringContaining("killed for lack of memory"),
    remedy: expect.stringMatching(/^raise the memory limit/),
  };
  const back = (minutes: number) => ({
    pods: [
      {
        ...killed(minutes, true),
        status: { ...killed(minutes, true).status, conditions: [{ type: "Ready", status: "True" }] },
      },
    ],
  });
  expect(problemsOf(readings({}, { checks: [rollout(killed(1, false))], pods: [killed(1, false)] }))).toMatchObject([
    { ...told, status: "fail" },
  ]);
  expect(problemsOf(readings({}, back(5)))).toMatchObject([{ ...told, status: "warn" }]);
  expect(problemsOf(readings({}, back(61)))).toEqual([]);
  expect(problemsOf(readings({ live: node("True", {}, ago(4)) }, back(5)))).toEqual([]);
});

test("`up` is a remedy for a held phase only once it is released", () => {
  const [problem] = problemsOf(readings({}, { checks: [rollout(undefined, "is scaled to no pod")], held: ["web"] }));
  expect(problem?.remedy).toMatch(/^run `nestor hold -s prod web --release` and `nestor up -s prod`/);
});

test("an API that does not answer is one doubt, and failures come before doubts and notes", () => {
  const checks = [{ ...page, status: "skip" }];
  const more = [
    { id: "hold", status: "warn", detail: "" },
    { id: "backup", status: "fail", detail: "" },
  ] as const;
  const found = problemsOf(
    readings({ live: undefined }, { api: { detail: "no answer", isDown: false }, checks }),
    more,
  );
  expect(found.map(({ id, status }) => `${status} ${id}`)).toEqual(["fail backup", "skip api", "warn hold"]);
});
