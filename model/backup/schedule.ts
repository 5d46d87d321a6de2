// What the nodes hold so that the control nodes can take backups, and give other nodes copies of etcd, by themselves.
import { backupTime, copyTime } from "../cluster/timetable";
import { shellCommand } from "../common/shell";
import { BACKUP_PERIOD_HOURS, type Backups } from "../topology/backups";
import { PAUSE_IMAGE } from "../upstream/images/cluster";
import { COPIES_FOLDER } from "./node-copies";

export const KEY_COMMENT = "nestor-backup-schedule";
const inFolder = (name: string): string => `/etc/nestor/backup/${name}`;
const [SETTINGS, PASSWORD, SSH_KEY] = [inFolder("settings.json"), inFolder("password"), inFolder("ssh-key")];
const [KNOWN_HOSTS, COPY_KEY, SITE_CA] = [inFolder("known-hosts"), inFolder("copy-key"), inFolder("site-ca.pem")];
/** The state that the next scheduled backup takes. */
export const STACK_FILE: string = inFolder("stack.json");
/** Of all that the node was given. It is written last. */
export const HASH_FILE: string = inFolder("hash");

/** Each is also the name of a program, and of its service and timer. */
export const BACKUP = "nestor-backup";
const COPY = "nestor-backup-copy";
export const TIMERS: readonly string[] = [BACKUP, COPY].map((name) => `${name}.timer`);
const program = (name: string): string => `/usr/local/sbin/${name}`;
const unit = (name: string): string => `/etc/systemd/system/${name}`;
const [PART, SNAPSHOT] = [program("nestor-backup-part"), program("nestor-backup-snapshot")];

interface NodeFile {
  readonly path: string;
  readonly content?: string;
  readonly mode?: string;
  readonly absent?: boolean;
  readonly service?: string;
}

export interface Peer {
  readonly name: string;
  readonly address: string;
  readonly user: string;
  readonly port: number;
  readonly hostKeys: readonly string[];
}

export type Scripts = Readonly<Record<"take" | "part" | "snapshot" | "sendCopy", string>>;

export interface ScheduledBackups {
  readonly period: keyof typeof BACKUP_PERIOD_HOURS;
  /** Absent where the nodes' keys can only add. */
  readonly keep?: Backups["keep"];
  /** restic's variables that find the repository. */
  readonly place: Readonly<Record<string, string>>;
  readonly skip: readonly string[];
  /** The site's, in PEM. */
  readonly ca: string;
}

/** All that follows from the topology and the files that it names. */
export interface SchedulePlan {
  readonly controls: readonly string[];
  /** By control node, the nodes that keep its copies. */
  readonly holders: Readonly<Record<string, readonly string[]>>;
  readonly backups?: ScheduledBackups;
  readonly scripts: Scripts;
}

export interface Schedule extends SchedulePlan {
  readonly peers: readonly Peer[];
  readonly keys: { readonly ssh: string; readonly copies: string; readonly repository?: string };
}

/** The key can run part.py, and nothing else. */
export function authorizedKey(publicKey: string): string {
  return `restrict,command="sudo -n ${PART} \\"$SSH_ORIGINAL_COMMAND\\"" ${publicKey.trim()}`;
}

function settingsOf(node: string, { peers, controls, holders, backups }: Schedule): object {
  const options = ["BatchMode=yes", "ConnectTimeout=8", "ServerAliveInterval=15", `UserKnownHostsFile=${KNOWN_HOSTS}`];
  const way = ({ name, address, user, port }: Peer): object => {
    const flags = [...options, `HostKeyAlias=${name}`].flatMap((option) => ["-o", option]);
    const ssh = ["ssh", "-F", "/dev/null", ...flags, "-i", SSH_KEY, "-p", String(port), "-l", user, "--", address];
    return name === node ? { ssh: ["sh", "-c"], part: PART } : { ssh };
  };
  return {
    nodes: Object.fromEntries(peers.map((peer) => [peer.name, way(peer)])),
    controls: [node, ...controls.filter((other) => other !== node)],
    copies: { keyFile: COPY_KEY, holders: holders[node] ?? [] },
    ...(backups && {
      restic: ["restic", "--retry-lock=15m"],
      env: {
        ...backups.place,
        RESTIC_PASSWORD_FILE: PASSWORD,
        RESTIC_CACHE_DIR: "/var/cache/nestor-backup",
        // Go reads /etc/ssl/certs besides.
        ...(backups.ca && { SSL_CERT_FILE: SITE_CA }),
      },
      stackFile: STACK_FILE,
      keep: backups.keep,
      skip: backups.skip,
      image: PAUSE_IMAGE,
      unlessNewerThan: BACKUP_PERIOD_HOURS[backups.period] * 0.8,
    }),
  };
}

function timerFiles(name: string, description: string, script: string, time: string): NodeFile[] {
  const head = `[Unit]\nDescription=${description}\n\n`;
  const timer = `[Timer]\nOnCalendar=${time}\nAccuracySec=1\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n`;
  return [
    { path: program(name), content: script, mode: "0755" },
    {
      path: unit(`${name}.service`),
      content: `${head}[Service]\nType=oneshot\nExecStart=${program(name)} ${SETTINGS}\n`,
    },
    { path: unit(`${name}.timer`), content: head + timer, service: `${name}.timer` },
  ];
}

function filesOf(node: string, schedule: Schedule): NodeFile[] {
  const { scripts, peers, keys, controls, holders, backups } = schedule;
  const part = { path: PART, content: scripts.part, mode: "0755" };
  if (!controls.includes(node)) return [part];
  const secret = (path: string, content?: string): NodeFile[] => (content ? [{ path, content, mode: "0600" }] : []);
  const hasHolders = Boolean(holders[node]?.length);
  return [
    part,
    { path: SNAPSHOT, content: scripts.snapshot, mode: "0755" },
    ...secret(SETTINGS, JSON.stringify(settingsOf(node, schedule))),
    ...secret(KNOWN_HOSTS, peers.flatMap(({ name, hostKeys }) => hostKeys.map((key) => `${name} ${key}\n`)).join("")),
    ...secret(SSH_KEY, keys.ssh),
    ...secret(PASSWORD, keys.repository),
    ...secret(SITE_CA, backups?.ca),
    ...secret(COPY_KEY, hasHolders ? keys.copies : undefined),
    ...(hasHolders ? timerFiles(COPY, "Copy of etcd to other nodes", scripts.sendCopy, copyTime(controls, node)) : []),
    ...(backups
      ? timerFiles(BACKUP, "Backup of the stack", scripts.take, backupTime(backups.period, controls, node))
      : []),
  ];
}

/** What the node should not have is absent. So is its hash, until the schedule is seen to work. */
export function scheduleFiles(node: string, schedule: Schedule | undefined): NodeFile[] {
  const wanted = schedule ? filesOf(node, schedule) : [];
  const all = [
    ...[HASH_FILE, PART, SNAPSHOT, SETTINGS, PASSWORD, SSH_KEY, KNOWN_HOSTS, COPY_KEY, SITE_CA],
    ...(schedule?.backups && schedule.controls.includes(node) ? [] : [STACK_FILE]),
    ...[BACKUP, COPY].flatMap((name) => [program(name), unit(`${name}.service`), unit(`${name}.timer`)]),
  ];
  const unwanted = all.filter((path) => !wanted.some((file) => file.path === path));
  return [...unwanted.map((path) => ({ path, absent: true })), ...wanted];
}

export function timersOf(node: string, { controls, holders, backups }: SchedulePlan): string[] {
  const names = [...(backups && controls.includes(node) ? [BACKUP] : []), ...(holders[node]?.length ? [COPY] : [])];
  return names.map((name) => `${name}.timer`);
}

/** Opens the repository and reaches each node, as the timer will. */
export const SCHEDULE_CHECK: readonly string[] = [program(BACKUP), SETTINGS, "--check"];
/** What the timer runs. */
export const SEND_COPY: readonly string[] = [program(COPY), SETTINGS];

/** Prints a line for each of the conditions that does not hold. */
function probeOf(conditions: readonly (readonly [command: readonly string[], fault: string])[]): string[] {
  const lines = conditions.map(
    ([test, fault]) => `${shellCommand(test)} 2>/dev/null || ${shellCommand(["echo", fault])}`,
  );
  return ["sh", "-c", lines.join("\n")];
}

export function scheduleProbe(node: string, plan: SchedulePlan, hash: string): string[] {
  return probeOf([
    [["grep", "-qx", hash, HASH_FILE], `${node} lacks the schedule's present settings, keys or scripts`],
    ...timersOf(node, plan).map(
      (timer) => [["systemctl", "is-active", "--quiet", timer], `${timer} is stopped on ${node}`] as const,
    ),
  ]);
}

const STALE_HOURS = 3;

/** `sources` are the control nodes whose copies the node keeps. */
export function copiesProbe(node: string, sources: readonly string[]): string[] {
  const isRecent = `find "$0" -name "$1" -mmin -${STALE_HOURS * 60} | grep -q .`;
  const has = (script: string, name: string): string[] => ["sh", "-c", script, COPIES_FOLDER, name];
  return probeOf([
    [has('test -s "$0/$1"', "stack.enc"), `${node} has no copy of the state`],
    ...sources.map(
      (source) =>
        [
          has(isRecent, `etcd-????????-??????-${source}.enc`),
          `${node} has no copy of etcd from ${source} that is under ${STALE_HOURS} h old`,
        ] as const,
    ),
  ]);
}
