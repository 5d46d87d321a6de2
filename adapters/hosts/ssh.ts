import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { digestOf, sha256 } from "../../model/common/digest";
import { NestorError, Refusal, Unreachable } from "../../model/common/errors";
import { shellCommand } from "../../model/common/shell";
import { controlNodes } from "../../model/topology/nodes";
import { privateRuntimeFolder, readIfPresent, writeAtomically } from "../system/files";
import { readRecord, requireRecord } from "../stack/identity-record";
import { driverOf } from "../machines/driver";
import type { SshRoute } from "../machines/types";
import { attempt, describeFailure, TIMED_OUT, type Outcome, type RunOptions } from "../system/process";
import type { Stack } from "../stack";

interface Dialled {
  readonly node: string;
  readonly route: SshRoute;
  readonly hostKeys: readonly string[];
}

export interface SshTarget extends Dialled {
  readonly host: string;
  readonly options: string[];
}

export interface NodeOptions extends RunOptions {
  readonly sudo?: boolean;
}

export const SSH_FAILED = 255;
export const NO_SSH = "does not answer over SSH";
const BASTION_KEYS = "bastion-known-hosts";
const KEY_ALIAS = "nestor-node";
const COMMON = { BatchMode: "yes", ConnectTimeout: "8", LogLevel: "ERROR" };
const OUR_KEYS_ONLY = {
  HostKeyAlias: KEY_ALIAS,
  GlobalKnownHostsFile: "/dev/null",
  UpdateHostKeys: "no",
  HashKnownHosts: "no",
  CheckHostIP: "no",
  NoHostAuthenticationForLocalhost: "no",
  VerifyHostKeyDNS: "no",
};

export function settings(values: Record<string, string>): string[] {
  return Object.entries(values).flatMap(([name, value]) => ["-o", `${name}=${value}`]);
}

/** ssh splits a setting at spaces and expands `%` in it. */
export function pathSetting(file: string): string {
  return `"${file.replaceAll("%", "%%")}"`;
}

function keyOptions(stack: Stack, { key }: SshRoute): string[] {
  if (!key) return [];
  const file = path.resolve(stack.root, key);
  if (!fs.existsSync(file)) throw new NestorError(`The SSH key ${file} does not exist. Fix ssh.key in ${stack.file}.`);
  return settings({ IdentityFile: pathSetting(file), IdentitiesOnly: "yes" });
}

function hopOptions(stack: Stack, route: SshRoute): string[] {
  fs.mkdirSync(stack.folder, { recursive: true });
  const pinned = pathSetting(path.join(stack.folder, BASTION_KEYS));
  return [
    ...settings({ ...COMMON, StrictHostKeyChecking: "accept-new", UserKnownHostsFile: pinned, ControlPath: "none" }),
    ...keyOptions(stack, route).slice(0, 2),
  ];
}

/** ProxyJump would drop our key and batch mode on the way to the bastion. */
function bastionOptions(stack: Stack, route: SshRoute): string[] {
  if (!route.bastion) return [];
  const hop = ["ssh", ...hopOptions(stack, route)];
  const escaped = (words: string[]): string => shellCommand(words).replaceAll("%", "%%");
  return settings({ ProxyCommand: `${escaped(hop)} -W '[%h]:%p' ${escaped([`ssh://${route.bastion}`])}` });
}

/** Runs a read-only command on the bastion of a node that has one, logged in as the hop is. */
export async function attemptOnBastion(stack: Stack, node: string, command: readonly string[]): Promise<Outcome> {
  const route = await (await driverOf(stack)).sshRoute(stack, node);
  const args = [...hopOptions(stack, route), "--", `ssh://${route.bastion}`, shellCommand(command)];
  return attempt("ssh", args, { timeoutSeconds: 30 });
}

export function routeOptions(stack: Stack, route: SshRoute): string[] {
  return [
    ...(route.configFile ? ["-F", route.configFile] : []),
    ...(route.user ? settings({ User: route.user }) : []),
    ...(route.port ? settings({ Port: String(route.port) }) : []),
    ...keyOptions(stack, route),
    ...bastionOptions(stack, route),
    ...settings({ ...COMMON, ...OUR_KEYS_ONLY }),
  ];
}

export function pinnedKeyOptions(stack: Stack, hostKeys: readonly string[]): string[] {
  const file = path.join(stack.folder, "known-hosts", digestOf(hostKeys));
  const text = hostKeys.map((key) => `${KEY_ALIAS} ${key}\n`).join("");
  if (readIfPresent(file) !== text) writeAtomically(file, text);
  return settings({ StrictHostKeyChecking: "yes", UserKnownHostsFile: pathSetting(file) });
}

function socketPrefix(id: string, node?: string): string {
  return `ssh-${id.slice(0, 8)}-${node ? digestOf(node).slice(0, 6) : ""}`;
}

export function tunnelSocket(id: string): string {
  return path.join(privateRuntimeFolder(), `${socketPrefix(id)}tunnel`);
}

/** How to reach a node that the stack is bound to. Only the host with the pinned key can answer. */
export async function sshTarget(stack: Stack, node: string): Promise<SshTarget> {
  const { id, hosts } = requireRecord(stack);
  const bound = hosts[node];
  if (!bound) throw new Unreachable(`${node} is not bound to the stack yet. Run \`nestor up -s ${stack.name}\`.`);
  const route = await (await driverOf(stack)).sshRoute(stack, node);
  // A changed route or key gets a new connection, so an old one never hides the change.
  const socket = path.join(privateRuntimeFolder(), socketPrefix(id, node) + digestOf([route, bound.hostKeys]));
  const shared = { ControlMaster: "auto", ControlPersist: "60", ControlPath: pathSetting(socket) };
  return {
    node,
    route,
    hostKeys: bound.hostKeys,
    host: route.host,
    options: [
      ...routeOptions(stack, route),
      ...pinnedKeyOptions(stack, bound.hostKeys),
      ...settings({ ...shared, ServerAliveInterval: "5", ServerAliveCountMax: "6" }),
    ],
  };
}

export function keyFingerprint(hostKey: string): string {
  const key = Buffer.from(hostKey.split(" ")[1] ?? "", "base64");
  return `SHA256:${sha256(key, "base64").replace(/=+$/, "")}`;
}

/** A `Refusal` if another host answered, and else `Unreachable`. */
export function connectionFailure(stack: Stack, { node, route, hostKeys }: Dialled, outcome: Outcome): NestorError {
  const isOtherKey = outcome.stderr.includes("Host key verification failed");
  if (isOtherKey && outcome.stderr.includes(BASTION_KEYS)) {
    return new Refusal(
      `the bastion ${route.bastion} shows another SSH host key than it did, so ${node} was not tried. ` +
        `If it was reinstalled, delete ${path.join(stack.folder, BASTION_KEYS)}.`,
    );
  }
  if (!isOtherKey) return unreachable(node, route, outcome);
  const isOnlyControl = controlNodes(stack.topology).every(({ name }) => name === node);
  const remedy =
    isOnlyControl && readRecord(stack)?.fingerprint
      ? `if it was lost with its disk, run \`nestor backup restore -s ${stack.name}\`, and leave the other nodes as they are. ` +
        `If only its key has changed, run \`nestor stack adopt -s ${stack.name}\`.`
      : `if it was reinstalled, run \`nestor stack adopt -s ${stack.name}\`.`;
  const expected = hostKeys.map(keyFingerprint).join(" or ");
  const found = /SHA256:[\w+/]+/.exec(outcome.stderr)?.[0] ?? "a key of another type";
  return new Refusal(
    `${route.host} is not the ${node} of the stack ${stack.name}: expected the SSH host key ${expected}, found ${found}. ` +
      `Fix its address in ${stack.file} or, ${remedy}`,
  );
}

function unreachable(node: string, { host, bastion }: SshRoute, outcome: Outcome): Unreachable {
  const place = bastion ? `${host}, through ${bastion}` : host;
  // When a jump fails, ssh's last words are only that its connection closed. The cause comes before.
  const lines = describeFailure(outcome).split(/\r?\n/);
  const telling = lines.filter((line) => !/^(kex_exchange_identification|Connection closed by UNKNOWN)/.test(line));
  return new Unreachable(`${node} (${place}) ${NO_SSH}: ${(telling.at(-1) ?? lines.at(-1))?.trim()}`);
}

/**
 * Runs a command that reads a bound node. One that changes it goes through `changeNode`.
 * Throws `Unreachable` if SSH fails, and `Refusal` if another host answers.
 */
export async function attemptOnNode(
  stack: Stack,
  node: string,
  command: readonly string[],
  options: NodeOptions = {},
): Promise<Outcome> {
  const target = await sshTarget(stack, node);
  const remote = shellCommand(options.sudo ? ["sudo", "-n", "--", ...command] : command);
  const outcome = await attempt("ssh", [...target.options, "--", target.host, remote], options);
  if (outcome.exitCode !== SSH_FAILED && outcome.exitCode !== TIMED_OUT) return outcome;
  throw connectionFailure(stack, target, outcome);
}

export async function runOnNode(
  stack: Stack,
  node: string,
  command: readonly string[],
  options: NodeOptions = {},
): Promise<string> {
  const outcome = await attemptOnNode(stack, node, command, options);
  if (outcome.exitCode !== 0) throw new NestorError(`${command[0]} failed on ${node}: ${describeFailure(outcome)}`);
  return outcome.stdout;
}

/** Runs a read-only command on a host that is not bound yet, and reports the keys that it showed. */
export async function firstContact(
  stack: Stack,
  node: string,
  command: readonly string[],
): Promise<{ stdout: string; hostKeys: string[] }> {
  const route = await (await driverOf(stack)).sshRoute(stack, node);
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-contact-"));
  try {
    const seen = path.join(folder, "known_hosts");
    const learn = { StrictHostKeyChecking: "accept-new", UserKnownHostsFile: pathSetting(seen), ControlPath: "none" };
    const args = [...routeOptions(stack, route), ...settings(learn), "--", route.host, shellCommand(command)];
    const outcome = await attempt("ssh", args, { timeoutSeconds: 60 });
    if (outcome.exitCode !== 0) throw unreachable(node, route, outcome);
    const lines = fs.readFileSync(seen, "utf8").trim().split("\n");
    return { stdout: outcome.stdout, hostKeys: lines.map((line) => line.split(" ").slice(1, 3).join(" ")) };
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

/** Ends the shared connections to one node, or all of them and the tunnel. */
export async function closeConnections(stack: Stack, node?: string): Promise<void> {
  const record = readRecord(stack);
  if (!record) return;
  const folder = privateRuntimeFolder();
  const sockets = fs.readdirSync(folder).filter((name) => name.startsWith(socketPrefix(record.id, node)));
  await Promise.all(
    sockets.map(async (name) => {
      const socket = path.join(folder, name);
      await attempt("ssh", ["-F", "/dev/null", "-S", socket, "-O", "exit", KEY_ALIAS], { timeoutSeconds: 5 });
      fs.rmSync(socket, { force: true });
    }),
  );
}
