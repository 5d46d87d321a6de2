// No two timers that nestor installs collide. The times are read from what the nodes and the cluster are given.
import fc from "fast-check";
import { builtInPhase } from "../../components/catalogue";
import { scheduleFiles } from "../../model/backup/schedule";
import { arrivalOf, nodeHardening } from "../../model/cluster/hardening";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import { rebootTimes, UPDATE_WINDOW } from "../../model/cluster/timetable";
import { ownObjects } from "../../model/phase/plan-contents";
import { sequenceOf } from "../../model/phase/sequence";
import { MAX_NODES } from "../../model/topology-file/rules";
import type { Topology } from "../../model/topology/types";
import { wholePlatform } from "../support/platforms";
import { topologyOf } from "../support/topology";

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const HOURS = [...Array(24).keys()];
const small = topologyOf();

/** The seconds of a day at which `[Sun] HH:MM[:SS]` fires. The hour may be `*`. */
function firings(calendar: string): number[] {
  const [, hour, minute, second = 0] = /^(?:Sun )?(\*|\d\d):(\d\d)(?::(\d\d))?$/.exec(calendar)!;
  return (hour === "*" ? HOURS : [Number(hour)]).map((one) => one * HOUR + Number(minute) * MINUTE + Number(second));
}

function clusterOf(controls: number, workers: number): Topology {
  const nodes = Array.from({ length: controls + workers }, (_, n) => ({
    ...small.nodes[0]!,
    name: `n${n}`,
    roles: [n < controls ? ("control" as const) : ("worker" as const)],
  }));
  return { ...small, nodes };
}

function timersOf(topology: Topology, period: string) {
  const { snapshotTimes } = clusterSettings(topology, undefined, undefined);
  const controls = Object.keys(snapshotTimes);
  const schedule: any = { backups: { period }, holders: {}, keys: {}, peers: [], controls, scripts: {} };
  const backupOf = (node: string) => /OnCalendar=(.*)/.exec(scheduleFiles(node, schedule).at(-1)!.content!)![1]!;
  const [updates] = firings(UPDATE_WINDOW.start);
  return {
    snapshots: Object.values(snapshotTimes).flatMap(firings),
    backups: controls.map(backupOf).flatMap(firings),
    reboots: Object.values(rebootTimes(topology)).flatMap(firings),
    updates: Array.from({ length: UPDATE_WINDOW.minutes + 1 }, (_, minute) => updates! + minute * MINUTE),
  };
}

/** The least time from one of `earlier` to the next of `later`. */
const leastGap = (earlier: number[], later: number[]) =>
  Math.min(...earlier.map((from) => Math.min(...later.map((to) => (to - from + DAY) % DAY))));
const minutesOf = (times: number[]) => [...new Set(times.map((time) => Math.floor(time / MINUTE)))];
const repeated = (values: number[]) => values.length - new Set(values).size;

const clusters = fc
  .tuple(fc.integer({ min: 1, max: 15 }), fc.oneof(fc.nat(50), fc.nat(MAX_NODES - 15)))
  .map(([controls, workers]) => ({ controls, workers }));
const periods = fc.constantFrom("hourly", "daily", "weekly");
const SEEDED = { seed: 24, numRuns: 150 };

test("jobs of two kinds never share a minute, and two nodes never start the same job together", () =>
  fc.assert(
    fc.property(clusters, periods, ({ controls, workers }, period) => {
      const timers = timersOf(clusterOf(controls, workers), period);
      expect(timers.reboots).toHaveLength(controls + workers);
      expect(repeated(Object.values(timers).flatMap(minutesOf))).toBe(0);
      expect([repeated(timers.snapshots), repeated(timers.backups)]).toEqual([0, 0]);
      // A day has no more minutes to give.
      expect(repeated(timers.reboots)).toBe(Math.max(0, controls + workers - 780));
    }),
    SEEDED,
  ));

test("a backup has time to end before a reboot, and a node to come back before a backup", () =>
  fc.assert(
    fc.property(clusters, periods, ({ controls, workers }, period) => {
      const { backups, reboots } = timersOf(clusterOf(controls, workers), period);
      const firstTurn = backups.slice(0, backups.length / controls);
      expect(leastGap(firstTurn, reboots)).toBeGreaterThanOrEqual(period === "hourly" ? 10 * MINUTE : 3 * HOUR);
      expect(leastGap(reboots, backups)).toBeGreaterThanOrEqual(9 * MINUTE);
    }),
    SEEDED,
  ));

test("the cluster's daily jobs share no minute with a node's timer in any time zone, and precede the reboots in UTC", () => {
  const platform = wholePlatform("ceph");
  const jobs = sequenceOf(platform)
    .flatMap((name) => ownObjects(builtInPhase(name).plan(platform)) as any[])
    .flatMap(({ spec }) => (!spec?.suspend && /(\d+) (\d+) \* \* \*$/.exec(spec?.schedule) ? [spec.schedule] : []))
    .map((schedule: string) => schedule.split(" ").slice(-5, -3).map(Number))
    .map(([minute, hour]) => hour! * HOUR + minute! * MINUTE);
  expect(jobs).toHaveLength(2);
  fc.assert(
    fc.property(clusters, periods, fc.nat(24 * 4 - 1), ({ controls, workers }, period, quarters) => {
      const { snapshots, backups, reboots } = timersOf(clusterOf(controls, workers), period);
      const local = jobs.map((time) => (time + quarters * 15 * MINUTE) % DAY);
      expect(repeated([local, [...snapshots, ...backups, ...reboots]].flatMap(minutesOf))).toBe(0);
      expect(leastGap(jobs, reboots)).toBeGreaterThan(HOUR);
    }),
    SEEDED,
  );
});

test("three control nodes reboot 20 minutes apart, and a disk's long test starts after its node's reboot", () => {
  const given = (topology: Topology) =>
    topology.nodes.map((node) => nodeHardening(topology, node, [], [arrivalOf("")]));
  const times = given(clusterOf(3, 30)).map(({ rebootTime }) => rebootTime);
  expect(times.slice(0, 3)).toEqual(["03:16", "03:36", "03:56"]);
  const hours = given(clusterOf(3, 60)).map((node) => `${node.rebootTime.slice(0, 2)} ${node.longDiskTestHour}`);
  expect(new Set(hours)).toEqual(new Set(["03 04", "04 05"]));
});
