// What the nodes hold so that the control nodes can take backups by themselves.
import { backupTime } from "../cluster/timetable";
import { BACKUP_PERIOD_HOURS, type Backups } from "../topology/keeping-settings";

const SCHEDULE_FOLDER = "/etc/nestor/backup";
export const KEY_COMMENT = "nestor-backup-schedule";
const [TAKE, PART] = ["/usr/local/sbin/nestor-backup", "/usr/local/sbin/nestor-backup-part"];
const UNIT = "/etc/systemd/system/nestor-backup";
const [SETTINGS, PASSWORD, SSH_KEY, KNOWN_HOSTS] = ["settings.json", "password", "ssh-key", "known-hosts"].map(
  (name) => `${SCHEDULE_FOLDER}/${name}`,
) as [string, string, string, string];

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

export interface Schedule {
  readonly period: keyof typeof BACKUP_PERIOD_HOURS;
  readonly keep: Backups["keep"];
  readonly peers: readonly Peer[];
  readonly controls: readonly string[];
  /** restic's variables that find the repository. */
  readonly place: Readonly<Record<string, string>>;
  readonly scripts: Readonly<Record<"take" | "part" | "snapshot", string>>;
  readonly stack: unknown;
  /** Absent while the nodes' own still serve. */
  readonly keys?: { readonly password: string; readonly ssh: string };
}

/** The key can run part.py, and nothing else. */
export function authorizedKey(publicKey: string): string {
  return `restrict,command="sudo -n ${PART} \\"$SSH_ORIGINAL_COMMAND\\"" ${publicKey.trim()}`;
}

function settingsOf(node: string, { period, keep, peers, controls, place, scripts, stack }: Schedule): object {
  const options = ["BatchMode=yes", "ConnectTimeout=8", "ServerAliveInterval=15", `UserKnownHostsFile=${KNOWN_HOSTS}`];
  const way = ({ name, address, user, port }: Peer): object => {
    const flags = [...options, `HostKeyAlias=${name}`].flatMap((option) => ["-o", option]);
    const ssh = ["ssh", "-F", "/dev/null", ...flags, "-i", SSH_KEY, "-p", String(port), "-l", user, "--", address];
    return name === node ? { ssh: ["sh", "-c"], part: PART } : { ssh };
  };
  return {
    restic: ["restic", "--retry-lock=15m"],
    env: { ...place, RESTIC_PASSWORD_FILE: PASSWORD, RESTIC_CACHE_DIR: "/var/cache/nestor-backup" },
    nodes: Object.fromEntries(peers.map((peer) => [peer.name, way(peer)])),
    controls: [node, ...controls.filter((other) => other !== node)],
    snapshotScript: scripts.snapshot,
    stack,
    keep,
    unlessNewerThan: BACKUP_PERIOD_HOURS[period] * 0.8,
  };
}

function timerOf(node: string, { period, controls }: Schedule): string {
  const timer = `[Timer]\nOnCalendar=${backupTime(period, controls, node)}\nAccuracySec=1\nPersistent=true\n`;
  return `[Unit]\nDescription=Backup of the stack\n\n${timer}\n[Install]\nWantedBy=timers.target\n`;
}

/** With no schedule, and on a worker, what a control node would have is absent. */
export function scheduleFiles(node: string, schedule: Schedule | undefined): NodeFile[] {
  const ofControl = [TAKE, SETTINGS, PASSWORD, SSH_KEY, KNOWN_HOSTS, `${UNIT}.service`, `${UNIT}.timer`];
  const absent = (paths: string[]): NodeFile[] => paths.map((path) => ({ path, absent: true }));
  if (!schedule) return absent([PART, ...ofControl]);
  const { scripts, peers, keys, controls } = schedule;
  const part = { path: PART, content: scripts.part, mode: "0755" };
  if (!controls.includes(node)) return [part, ...absent(ofControl)];
  const secret = (path: string, content: string): NodeFile => ({ path, content, mode: "0600" });
  const service = `[Unit]\nDescription=Backup of the stack\n\n[Service]\nType=oneshot\nExecStart=${TAKE} ${SETTINGS}\n`;
  return [
    part,
    { path: TAKE, content: scripts.take, mode: "0755" },
    secret(SETTINGS, JSON.stringify(settingsOf(node, schedule))),
    secret(KNOWN_HOSTS, peers.flatMap(({ name, hostKeys }) => hostKeys.map((key) => `${name} ${key}\n`)).join("")),
    ...(keys ? [secret(PASSWORD, keys.password), secret(SSH_KEY, keys.ssh)] : []),
    { path: `${UNIT}.service`, content: service },
    { path: `${UNIT}.timer`, content: timerOf(node, schedule), service: "nestor-backup.timer" },
  ];
}

/** Opens the repository and reaches each node, as the timer will. */
export const SCHEDULE_CHECK = [TAKE, SETTINGS, "--check"];
