// Plain commands, not Ansible: a fresh Debian may have neither sudo nor Python.
import os from "node:os";
import { NestorError, Refusal } from "../../../model/common/errors";
import { MARKER_PATH, markerOf } from "../../../model/hosts/identity";
import { shellCommand } from "../../../model/common/shell";
import { readRecord } from "../../stack/identity-record";
import { describeFailure, lastLines, type Outcome } from "../../system/process";
import type { Stack } from "../../stack";
import type { Door } from "./login";

const DROP_IN = "/etc/ssh/sshd_config.d/00-hardening.conf";
const AUDIT_LOG = "/var/log/cluster-bootstrap.log";
const SYSTEM_PATH = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";

export interface Access {
  readonly stack: Stack;
  readonly node: string;
  readonly door: Door;
  readonly publicKey: string;
  /** Asked for only when it is needed. */
  readonly password: (of: "user" | "root") => Promise<string>;
  readonly progress: (text: string) => void;
}

/** Runs a line of shell, with `args` as $1, $2…, and returns its stdout. */
type Shell = (line: string, ...args: string[]) => Promise<string>;

function shellOf(node: string, start: (command: string[]) => Promise<Outcome>): Shell {
  return async (line, ...args) => {
    // A password that sudo did not read must reach no other program.
    const outcome = await start(["sh", "-c", `exec </dev/null; export ${SYSTEM_PATH}; ${line}`, "sh", ...args]);
    if (outcome.exitCode !== 0) throw new NestorError(`On ${node}: ${lastLines(describeFailure(outcome), 5)}`);
    return outcome.stdout.trim();
  };
}

function sshdSettings(user: string): string {
  return [
    "# Written by `nestor node first-access`.",
    "PasswordAuthentication no",
    "KbdInteractiveAuthentication no",
    "PermitRootLogin no",
    "PubkeyAuthentication yes",
    `AllowUsers ${user}`,
    "MaxAuthTries 3",
    "ClientAliveInterval 300",
    "ClientAliveCountMax 3",
  ].join("\n");
}

async function admittedUser({ stack, node }: Access, asUser: Shell): Promise<string> {
  const record = readRecord(stack);
  const marker = await asUser('cat "$1" 2>/dev/null || true', MARKER_PATH);
  if (marker && marker !== (record && markerOf(record))) {
    throw new Refusal(`${node} belongs to another stack ("${marker}"). Check its address in ${stack.file}.`);
  }
  const user = await asUser("id -un");
  if (user !== "root" && /^\w[\w.-]*$/.test(user)) return user;
  throw new Refusal(`${node} was reached as ${user}. Set ssh.user in ${stack.file} to an ordinary account.`);
}

/** Debian's installer gives the first user sudo only if root has no password. Otherwise the way is su. */
async function rootShell({ node, door, password }: Access, asUser: Shell): Promise<Shell> {
  const withSudo = (flags: string[], input?: string): Shell =>
    shellOf(node, (command) => door.run(["sudo", ...flags, "--", ...command], input));
  if ((await door.run(["sudo", "-n", "true"])).exitCode === 0) return withSudo(["-n"]);
  const isSudoer = (await asUser("command -v sudo >/dev/null && id -Gn || true")).split(" ").includes("sudo");
  const input = `${await password(isSudoer ? "user" : "root")}\n`;
  const shell = isSudoer
    ? withSudo(["-S", "-p", ""], input)
    : shellOf(node, (command) => door.run(["su", "root", "-c", shellCommand(command)], input));
  await shell("true").catch(() => {
    const whose = isSudoer ? "sudo did not take the user's password" : "su did not take root's password";
    throw new NestorError(`On ${node}, ${whose}. Nothing was changed.`);
  });
  return shell;
}

/** sudo and sshd both pass over the draft, by its name. */
function install(asRoot: Shell, file: string, text: string, mode: string, check = "true"): Promise<string> {
  const write = `printf '%s\\n' "$2" >"$1.draft" && chmod ${mode} "$1.draft" && ${check} "$1.draft"`;
  return asRoot(`${write} && mv "$1.draft" "$1"`, file, text);
}

async function grantSudo({ node, progress }: Access, asRoot: Shell, user: string): Promise<void> {
  const packages: string[] = [];
  for (const name of ["sudo", "python3"]) if (!(await asRoot('command -v "$1" || true', name))) packages.push(name);
  if (packages.length > 0) {
    progress(`${node}: installing ${packages.join(", ")}`);
    await asRoot('apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -qy "$@"', ...packages);
  }
  // sudo skips a file whose name has a dot.
  const file = `/etc/sudoers.d/90-${user.replaceAll(".", "_")}-nopasswd`;
  await install(asRoot, file, `"${user}" ALL=(ALL) NOPASSWD: ALL`, "0440", "visudo -cqf");
}

async function proveKey({ stack, node, door }: Access): Promise<void> {
  const outcome = await door.runByKey(["sudo", "-n", "true"]);
  if (outcome.exitCode === 0) return;
  throw new NestorError(
    `On ${node}, logging in by key and running sudo failed, so sshd is left as it was: ` +
      `${lastLines(describeFailure(outcome), 1)}\nThe public key must be that of ssh.key in ${stack.file} or, ` +
      "without one, of a key that ssh offers among its first three.",
  );
}

async function provePasswordsClosed({ node }: Access, asRoot: Shell): Promise<void> {
  if (/^passwordauthentication no$/m.test(await asRoot("sshd -T"))) return;
  throw new NestorError(
    `On ${node}, sshd takes passwords whatever ${DROP_IN} says. ` +
      "Put `Include /etc/ssh/sshd_config.d/*.conf` first in /etc/ssh/sshd_config.",
  );
}

async function closePasswords(access: Access, asRoot: Shell, user: string): Promise<void> {
  const before = await asRoot('cat "$1" 2>/dev/null || true', DROP_IN);
  if (before === sshdSettings(user)) return provePasswordsClosed(access, asRoot);
  // One command, so that an interruption leaves no file that is written but not in force.
  const put = (text: string): Promise<string> => {
    const change = text ? `printf '%s\\n' "$2" >"$1"` : 'rm -f "$1"';
    return asRoot(`${change} && sshd -t && systemctl reload ssh`, DROP_IN, text);
  };
  try {
    await put(sshdSettings(user));
    await provePasswordsClosed(access, asRoot);
    await proveKey(access);
  } catch (error) {
    await put(before);
    throw error;
  }
}

/** Takes a host to key-only login with sudo, and returns the account. Safe to repeat. */
export async function firstAccess(access: Access): Promise<string> {
  const { node, door, publicKey } = access;
  await door.logIn(door.takesKey ? undefined : await access.password("user"));
  const asUser = shellOf(node, (command) => door.run(command));
  const user = await admittedUser(access, asUser);
  const asRoot = await rootShell(access, asUser);

  const entry = `playbook=first-access operator=${os.userInfo().username}@${os.hostname()} ssh_user=${user}`;
  await asRoot('umask 027; echo "$(date -u +%FT%TZ) $2" >>"$1" && chgrp adm "$1"', AUDIT_LOG, entry);
  await asUser(
    `umask 077; mkdir -p ~/.ssh && cd ~/.ssh && { grep -qsxF "$1" authorized_keys || printf '\\n%s\\n' "$1" >>authorized_keys; }`,
    publicKey,
  );
  await grantSudo(access, asRoot, user);
  await proveKey(access);
  await closePasswords(access, asRoot, user);
  return user;
}
