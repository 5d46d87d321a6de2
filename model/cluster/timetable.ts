// When each node's timers fire, in its own time zone. Each kind of job has its own part of the hour:
//
//   :02 to :04   snapshots of etcd
//   :05 to :13   backups
//   :14          copies of etcd to other nodes
//   :16 to :56   security updates at 06, and reboots from 03 on
//   :57          renewal of certificates, at 10
//
// The watch only reads, every five minutes.
// The cluster's own jobs run in UTC at :00 and :30, which is a quarter hour in any zone, so those minutes stay free.
import type { Backups } from "../topology/backups";
import { controlNodes, workerNodes } from "../topology/nodes";
import type { Topology, TopologyNode } from "../topology/types";

const range = (first: number, last: number): number[] => Array.from({ length: last - first + 1 }, (_, n) => first + n);
const clock = (...parts: number[]): string => parts.map((part) => String(part).padStart(2, "0")).join(":");
const sortedNames = (nodes: readonly TopologyNode[]): string[] => nodes.map(({ name }) => name).sort();

const SNAPSHOT_MINUTES = { first: 2, count: 3 };
const BACKUP_MINUTES = { first: 5, count: 9 };
const COPY_MINUTES = { first: 14, count: 1 };
const UPDATE_HOUR = 6;
const FIRST_REBOOT_HOUR = 3;
const REBOOT_HOURS = range(FIRST_REBOOT_HOUR, 23).filter((hour) => hour !== UPDATE_HOUR);
const REBOOT_MINUTES = range(16, 56).filter((minute) => minute % 15 !== 0);

/** In place of apt's own hour, 06:00 to 07:00, in which a snapshot and an hourly backup are taken. */
export const UPDATE_WINDOW = { start: clock(UPDATE_HOUR, 16), minutes: 40 } as const;

/** `MM:SS`, for the turn that comes after `share` of the others. */
function turnIn({ first, count }: typeof BACKUP_MINUTES, share: number): string {
  const seconds = Math.floor(share * count * 60);
  return clock(first + Math.floor(seconds / 60), seconds % 60);
}

/** By control node, as systemd's OnCalendar. */
export function snapshotTimes(topology: Topology): Record<string, string> {
  const controls = sortedNames(controlNodes(topology));
  return Object.fromEntries(controls.map((name, n) => [name, `*:${turnIn(SNAPSHOT_MINUTES, n / controls.length)}`]));
}

/** As systemd's OnCalendar. */
export function copyTime(controls: readonly string[], node: string): string {
  return `*:${turnIn(COPY_MINUTES, controls.indexOf(node) / controls.length)}`;
}

/** As systemd's OnCalendar. The first control node has had its second look when the others see whether to stand in. */
export function watchTime(controls: readonly string[], node: string): string {
  const place = controls.indexOf(node);
  return place === 0 ? "*:0/5:00" : `*:4/5:${clock(Math.floor((60 * (place - 1)) / (controls.length - 1)))}`;
}

/** As systemd's OnCalendar. The first control node starts three hours before any reboot, and the others stand in for it. */
export function backupTime(
  period: NonNullable<Backups["schedule"]>,
  controls: readonly string[],
  node: string,
): string {
  const share = controls.indexOf(node) / controls.length;
  const hour = clock(Math.floor(share * FIRST_REBOOT_HOUR));
  return `${{ hourly: "*", daily: hour, weekly: `Sun ${hour}` }[period]}:${turnIn(BACKUP_MINUTES, share)}`;
}

/**
 * By node, as `HH:MM`. They take as many hours as give each its own minute, and share minutes only once the day is full.
 * Control nodes are as far apart as can be, for etcd's quorum.
 */
export function rebootTimes(topology: Topology): Record<string, string> {
  const [controls, workers] = [sortedNames(controlNodes(topology)), sortedNames(workerNodes(topology))];
  const hours = REBOOT_HOURS.slice(0, Math.ceil(topology.nodes.length / REBOOT_MINUTES.length));
  const slots = hours.flatMap((hour) => REBOOT_MINUTES.map((minute) => clock(hour, minute)));
  const taken = controls.map((_, n) => slots[Math.round((n * (slots.length - 1)) / (controls.length - 1 || 1))]);
  const free = slots.filter((slot) => !taken.includes(slot));
  return Object.fromEntries([
    ...controls.map((name, n) => [name, taken[n]]),
    ...workers.map((name, n) => [name, free[Math.floor(((n + 0.5) * free.length) / workers.length)]]),
  ]) as Record<string, string>;
}

/** A disk's long self-test lasts hours and a reboot aborts it, so it starts in the hour after the node's. */
export function longDiskTestHour(rebootTime: string): string {
  return clock((Number.parseInt(rebootTime) + 1) % 24);
}
