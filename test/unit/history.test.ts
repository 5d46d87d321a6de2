import fs from "node:fs";
import { appendRun, historyPath, readHistory } from "../../adapters/engine/history";
import { timeline } from "../../cli/history-view";
import { recorded } from "../../cli/runs/recording";
import { Refusal } from "../../model/common/errors";
import { criticalPath, freshnessOf, type RunRecord } from "../../model/engine/history";
import { wordsToRecord } from "../../model/engine/history-entries";
import { createBench } from "../support/bench";

const phase = (name: string, start: number, seconds: number, needs: string[] = [], action = "mount") => ({
  name,
  action,
  status: "done",
  start,
  seconds,
  needs,
});
const PHASES = [
  phase("bootstrap", 0, 40),
  phase("storage-simple", 40, 5, ["bootstrap"]),
  phase("metrics-server", 40, 20, ["bootstrap"]),
  phase("registry", 45, 25, ["storage-simple"]),
];
const run = (changes: Partial<RunRecord> = {}): RunRecord => ({
  format: 1,
  id: "one",
  date: "2026-06-01T12:00:00.000Z",
  command: "up",
  topologyHash: "0",
  target: "base",
  arch: "x64",
  outcome: "ok",
  seconds: 70,
  phases: PHASES,
  fromScratch: true,
  ...changes,
});

let bench: ReturnType<typeof createBench>;
beforeEach(() => (bench = createBench({})));
afterEach(() => bench.remove());

test("the critical path follows what each phase waited for, not what ran longest", () => {
  expect(criticalPath(PHASES)).toEqual(["bootstrap", "storage-simple", "registry"]);
  const removal = [phase("registry", 0, 9, ["storage-simple"], "remove"), phase("storage-simple", 9, 5, [], "remove")];
  expect(criticalPath(removal)).toEqual(["registry", "storage-simple"]);
  expect(timeline(run())).toMatch(/metrics-server .*│ {22}░{11}\n/);
});

test.each([
  ["fresh", "2026-06-09T11:59:00Z", {}],
  ["stale", "2026-06-09T12:00:00Z", {}],
  ["never", "2026-06-02T00:00:00Z", { fromScratch: false }],
  ["never", "2026-06-02T00:00:00Z", { outcome: "failed" as const }],
])("%s at %s after %j", (verdict, now, changes) => {
  expect(freshnessOf([run(changes)], 7, Date.parse(now)).verdict).toBe(verdict);
});

test("a line torn by a crash costs neither the run before it nor the one after", () => {
  appendRun(bench.stack, run());
  fs.appendFileSync(historyPath(bench.stack), '{"format":1,"id":"to');
  appendRun(bench.stack, run({ id: "three" }));
  const { runs, unreadable } = readHistory(bench.stack);
  expect([runs.map(({ id }) => id), unreadable]).toEqual([["one", "three"], 1]);
});

test("a run is on record from its start, and keeps its phases when it fails", async () => {
  const refused = recorded(bench.stack, "up", async (ran) => {
    expect(readHistory(bench.stack).runs).toMatchObject([{ outcome: "unfinished" }]);
    ran.push(PHASES[0]!);
    throw new Refusal("no");
  });
  await expect(refused).rejects.toThrow("Refused: no");
  expect(readHistory(bench.stack).runs).toMatchObject([{ outcome: "refused", phases: [{ name: "bootstrap" }] }]);
});

test("a run's end outlasts a late copy of its start, and runs of both formats come by date", () => {
  const later = run({ format: 2, id: "two", command: "node reboot", date: "2026-06-02T12:00:00.000Z" });
  appendRun(bench.stack, later, run(), { ...later, outcome: "unfinished" });
  expect(readHistory(bench.stack).runs.map(({ id, outcome }) => `${id} ${outcome}`)).toEqual(["one ok", "two ok"]);
});

test.each([
  ["kubectl", "-n web get pods", undefined],
  ["kubectl", "rollout status deploy/web", undefined],
  ["kubectl", "-n web scale deploy/web --replicas 2", "-n web scale deploy/web"],
  [
    "kubectl",
    "create secret docker-registry a --docker-password hunter2 --from-literal=b=hunter2",
    "create secret docker-registry a",
  ],
  ["kubectl", "set env deploy/web KEY=hunter2", "set env deploy/web"],
  ["kubectl", "exec -it db -- login hunter2", "exec db"],
  ["kubectl", "run one --image a hunter2", "run one"],
  ["ssh", "node1 login hunter2", "node1"],
  ["ansible", "site.yaml -e hunter2", "site.yaml"],
  ["stack move", "postgres://me:hunter2@db/state", ""],
])("%s %s is on record as %p", (command, line, words) => {
  expect(wordsToRecord(command, line.split(" "), { stack: "prod", yes: true })?.join(" ")).toBe(words);
});
