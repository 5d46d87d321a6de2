// Plain commands, not Ansible: a fresh Debian may have neither sudo nor Python.
import { NestorError, Refusal } from "../../../model/common/errors";
import { MARKER_PATH, markerOf } from "../../../model/hosts/identity";
import { shellCommand } from "../../../model/common/shell";
import { readRecord } from "../../stack/identity-record";
import { describeFailure, lastLines, type Outcome } from "../../system/process";
import type { Stack } from "../../stack";
import { changeCommand } from "../change";
import type { Login } from "./login";

const DROP_IN = "/etc/ssh/sshd_config.d/00-hardening.conf";
const SYSTEM_PATH = "PATH=/usr/sbin:/usr/bin:/sbin:/bin";

export interface Access {
  readonly stack: Stack;
  readonly node: string;
  readonly login: Login;
  readonly publicKey: string;
  /** Asked for only when it is needed. */
  readonly password: (of: "user" | "root") => Promise<string>;
  readonly progress: (text: string) => void;
}

/** Runs a line of shell, with `args` as $1, $2…, and returns its stdout. */
type Shell = (line: string, ...args: string[]) => Promise<string>;

type Runner = (command: string[]) => Promise<Outcome>;

function shellOf(node: string, start: Runner): Shell {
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
async function rootRunner({ node, login, password }: Access, asUser: Shell, user: string): Promise<Runner> {
  const withSudo =
    (flags: string[], input?: string): Runner =>
    (command) =>
      login.run(["sudo", ...flags, "--", ...command], input);
  if ((await login.run(["sudo", "-n", "true"])).exitCode === 0) return withSudo(["-n"]);
  const isSudoer = (await asUser("command -v sudo >/dev/null && id -Gn || true")).split(" ").includes("sudo");
  const input = `${await password(isSudoer ? "user" : "root")}\n`;
  const runner: Runner = isSudoer
    ? withSudo(["-S", "-p", ""], input)
    : (command) => login.run(["su", "root", "-c", shellCommand(["env", `SUDO_USER=${user}`, ...command])], input);
  await shellOf(
    node,
    runner,
  )("true").catch(() => {
    const whose = isSudoer ? "sudo did not take the user's password" : "su did not take root's password";
    throw new NestorError(`On ${node}, ${whose}. Nothing was changed.`);
  });
  return runner;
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

async function verifyKey({ stack, node, login }: Access): Promise<void> {
  const outcome = await login.runByKey(["sudo", "-n", "true"]);
  if (outcome.exitCode === 0) return;
  throw new NestorError(
    `On ${node}, logging in by key and running sudo failed, so sshd is left as it was: ` +
      `${lastLines(describeFailure(outcome), 1)}\nThe public key must be that of ssh.key in ${stack.file} or, ` +
      "without one, of a key that ssh offers among its first three.",
  );
}

async function checkPasswordsClosed({ node }: Access, asRoot: Shell): Promise<void> {
  if (/^passwordauthentication no$/m.test(await asRoot("sshd -T"))) return;
  throw new NestorError(
    `On ${node}, sshd takes passwords whatever ${DROP_IN} says. ` +
      "Put `Include /etc/ssh/sshd_config.d/*.conf` first in /etc/ssh/sshd_config.",
  );
}

async function closePasswords(access: Access, asRoot: Shell, user: string): Promise<void> {
  const before = await asRoot('cat "$1" 2>/dev/null || true', DROP_IN);
  if (before === sshdSettings(user)) return checkPasswordsClosed(access, asRoot);
  // One command, so that an interruption leaves no file that is written but not in force.
  const put = (text: string): Promise<string> => {
    const change = text ? `printf '%s\\n' "$2" >"$1"` : 'rm -f "$1"';
    return asRoot(`${change} && sshd -t && systemctl reload ssh`, DROP_IN, text);
  };
  try {
    await put(sshdSettings(user));
    await checkPasswordsClosed(access, asRoot);
    await verifyKey(access);
  } catch (error) {
    await put(before);
    throw error;
  }
}

/** Takes a host to key-only login with sudo, and returns the account. Safe to repeat. */
export async function firstAccess(access: Access): Promise<string> {
  const { stack, node, login, publicKey } = access;
  await login.logIn(login.takesKey ? undefined : await access.password("user"));
  const asUser = shellOf(node, (command) => login.run(command));
  const user = await admittedUser(access, asUser);
  const runAsRoot = await rootRunner(access, asUser, user);
  // The host may not be registered yet, so it need have no marker.
  const asRoot = shellOf(node, (command) =>
    runAsRoot(changeCommand(stack, node, { name: "first-access", command, formerMarker: "" })),
  );

  await asUser(
    `umask 077; mkdir -p ~/.ssh && cd ~/.ssh && { grep -qsxF "$1" authorized_keys || printf '\\n%s\\n' "$1" >>authorized_keys; }`,
    publicKey,
  );
  await grantSudo(access, asRoot, user);
  await verifyKey(access);
  await closePasswords(access, asRoot, user);
  return user;
}
