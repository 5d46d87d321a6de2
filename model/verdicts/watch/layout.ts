// What the nodes hold so that the control nodes can watch the stack by themselves.
import type { Peer } from "../../backup/schedule";
import { watchTime } from "../../cluster/timetable";
import { digestOf } from "../../common/digest";
import { FINDINGS } from "../../contract/findings";
import type { IdentityRecord } from "../../hosts/identity";
import type { Check } from "../../phase/checks";
import type { Relay } from "../../topology/alerts";
import type { Topology } from "../../topology/types";

/** Names its account on the nodes and in the cluster, its command, its units and its key. */
export const WATCH = FINDINGS.name;
/** The ClusterRole for the objects that gates name. */
export const GATES_ROLE = `${WATCH}-gates`;
export const TIMER = `${WATCH}.timer`;

/** Root writes it, and the watch's account reads it. */
export const SETTINGS_FOLDER = `/etc/${WATCH}`;
export const SETTINGS = `${SETTINGS_FOLDER}/settings.json`;
export const SSH_KEY = `${SETTINGS_FOLDER}/ssh-key`;
export const KNOWN_HOSTS = `${SETTINGS_FOLDER}/known-hosts`;
/** Of all that the phase gave the node. It is written last. */
export const HASH_FILE = `${SETTINGS_FOLDER}/hash`;
/** Each run of nestor leaves these as state then is. */
export const BRIEF = `${SETTINGS_FOLDER}/brief.json`;
export const COMMANDS = `${SETTINGS_FOLDER}/commands.json`;
export const BRIEF_DIGEST = `${SETTINGS_FOLDER}/briefed`;

export const HOME = `/var/lib/${WATCH}`;
export const TURN = `${HOME}/turn.json`;

/** Laid out as the installed package is, so that the program finds its artifacts. */
export const PROGRAM_FOLDER = `/usr/local/lib/${WATCH}`;
export const PROGRAM = "dist/adapters/verdicts/watch.js";
const ANSWER = `/usr/local/sbin/${WATCH}-answer`;
/** As artifacts/watch/answer.py exits for a command that is not in the node's list. */
export const NOT_LISTED = 97;

/** A run of nestor touches it every minute, so one that is killed pauses the watch for no longer than this. */
export const PAUSE_MS = 300_000;
export const pauseFile = ({ id }: Pick<IdentityRecord, "id">): string => `/run/${WATCH}-paused-${id}`;

export interface Hook {
  readonly url: string;
  /** Empty for a direct way. */
  readonly proxy: string;
}

export interface Receivers {
  readonly relay?: Omit<Relay, "passwordFile"> & { readonly password?: string };
  readonly addresses: readonly string[];
  readonly webhooks: readonly Hook[];
  readonly heartbeat?: Hook;
}

export interface WatchSettings {
  readonly stack: string;
  readonly self: string;
  /** In the order in which they stand in for each other. */
  readonly controls: readonly string[];
  readonly peers: readonly Peer[];
  readonly receivers: Receivers;
}

/** The stack, as far as the checks read it. */
export interface Brief {
  readonly topology: Topology;
  readonly record: IdentityRecord;
  readonly gates: Readonly<Record<string, readonly Check[]>>;
}

export interface RootCommand {
  readonly argv: readonly string[];
  readonly input?: string;
}

/** The watch asks a node for a command by this name, and can give it no argument and no input. */
export function nameOf(argv: readonly string[]): string {
  return digestOf(argv, 32);
}

const KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf --request-timeout 10s";

/** What the watch needs of a control node, besides the checks. */
export const OF_CONTROL_NODES = {
  /** Prints the API's address and CA, and a token that ends in ten minutes. */
  login: [
    "sh",
    "-ec",
    `${KUBECTL} config view --raw --minify -o 'jsonpath={.clusters[0].cluster}'; echo; ` +
      `${KUBECTL} create token -n ${FINDINGS.namespace} ${WATCH} --duration 10m`,
  ],
  /** Not as root, since the file is the account's to replace. */
  turn: ["runuser", "-u", WATCH, "--", "cat", TURN],
  backups: ["/usr/local/sbin/nestor-backup", "/etc/nestor/backup/settings.json", "--list"],
} as const;

export function authorizedKey(publicKey: string): string {
  return `restrict,command="sudo -n ${ANSWER} \\"$SSH_ORIGINAL_COMMAND\\"" ${publicKey.trim()}`;
}

const SERVICE = `[Unit]
Description=The checks of nestor status, and their messages
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
User=${WATCH}
ExecStart=/usr/bin/env node ${PROGRAM_FOLDER}/${PROGRAM}
TimeoutStartSec=10min
NoNewPrivileges=true
ProtectSystem=strict
ProtectHome=true
PrivateTmp=true
ReadWritePaths=${HOME}
`;

export interface Installation extends Omit<WatchSettings, "self"> {
  readonly sshKey: string;
  readonly answer: string;
  /** By path in its folder. */
  readonly program: Readonly<Record<string, string>>;
}

const unit = (name: string): string => `/etc/systemd/system/${name}`;
const BY_HAND = `/usr/local/sbin/${WATCH}`;
const OF_WATCHERS = [
  PROGRAM_FOLDER,
  HOME,
  BY_HAND,
  unit(`${WATCH}.service`),
  unit(TIMER),
  SETTINGS,
  SSH_KEY,
  KNOWN_HOSTS,
];

/** For the playbook: what the node gets, and what it must not have. Its hash is absent until all is in place. */
export function layoutOf(node: string, installation: Installation | undefined): object {
  if (!installation) return { watches: false, files: [], absent: [...OF_WATCHERS, ANSWER, SETTINGS_FOLDER] };
  const { sshKey, answer, program, ...shared } = installation;
  const [common, stale] = [[{ path: ANSWER, content: answer, mode: "0755" }], [HASH_FILE, BRIEF_DIGEST]];
  if (!shared.controls.includes(node)) return { watches: false, files: common, absent: [...OF_WATCHERS, ...stale] };
  const knownHosts = shared.peers.flatMap(({ name, hostKeys }) => hostKeys.map((key) => `${name} ${key}\n`));
  const timer = `[Timer]\nOnCalendar=${watchTime(shared.controls, node)}\nAccuracySec=1\n`;
  const files = [
    ...common,
    ...Object.entries(program).map(([file, content]) => ({ path: `${PROGRAM_FOLDER}/${file}`, content })),
    { path: SETTINGS, content: JSON.stringify({ ...shared, self: node } satisfies WatchSettings) },
    { path: SSH_KEY, content: sshKey },
    { path: KNOWN_HOSTS, content: knownHosts.join("") },
    {
      path: BY_HAND,
      content: `#!/bin/sh\ncd / && exec runuser -u ${WATCH} -- node ${PROGRAM_FOLDER}/${PROGRAM} "\${1:---now}"\n`,
      mode: "0755",
    },
    { path: unit(`${WATCH}.service`), content: SERVICE },
    {
      path: unit(TIMER),
      content: `[Unit]\nDescription=The watch, every five minutes\n\n${timer}\n[Install]\nWantedBy=timers.target\n`,
      service: TIMER,
    },
  ];
  return { watches: true, files, absent: stale };
}
