// SSH to a host that may not know our key yet, and that no stack has to be bound to.
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../system/project";
import { NestorError, Refusal, Unreachable } from "../../../model/common/errors";
import { shellCommand } from "../../../model/common/shell";
import { privateRuntimeFolder, readIfPresent } from "../../system/files";
import { readRecord } from "../../stack/identity-record";
import { driverOf } from "../../machines/driver";
import { attempt, describeFailure, lastLines, type Outcome } from "../../system/process";
import { pathSetting, pinnedKeyOptions, routeOptions, settings } from "../ssh";
import type { Stack } from "../../stack";
import os from "node:os";
import { readText } from "../../system/user-file";

const ASKPASS = path.join(packageRoot, "adapters/hosts/first-access/askpass");
const SSH_FAILED = 255;

export interface Login {
  readonly host: string;
  /** The only keys that later connections accept. */
  readonly hostKeys: readonly string[];
  readonly takesKey: boolean;
  /** Opens the connection that `run` uses. It outlives any change to sshd, so a bad one can be taken back. */
  logIn(password?: string): Promise<void>;
  run(command: readonly string[], input?: string): Promise<Outcome>;
  /** Runs over a new connection that only the key can open, as all of nestor's later ones. */
  runByKey(command: readonly string[]): Promise<Outcome>;
}

/** Knocks with the key alone, which shows the host's own key before any password is sent to it. */
export async function withLogin<T>(stack: Stack, node: string, work: (login: Login) => Promise<T>): Promise<T> {
  const route = await (await driverOf(stack)).sshRoute(stack, node);
  const { host } = route;
  const ours = routeOptions(stack, route);
  const folder = fs.mkdtempSync(path.join(privateRuntimeFolder(), "access-"));
  const seen = path.join(folder, "known_hosts");
  const socket = path.join(folder, "socket");
  const bound = readRecord(stack)?.hosts[node]?.hostKeys;
  const trust = (unknown: string): string[] =>
    bound
      ? pinnedKeyOptions(stack, bound)
      : settings({ StrictHostKeyChecking: unknown, UserKnownHostsFile: pathSetting(seen) });
  // ssh keeps the first value that it is given for a setting.
  const args = (first: Record<string, string>, command: readonly string[], unknown = "yes"): string[] => [
    ...settings(first),
    ...ours,
    ...trust(unknown),
    ...["--", host, shellCommand(command)],
  ];
  const keyOnly = { PreferredAuthentications: "publickey", ControlPath: "none" };
  const shared = { ControlPath: pathSetting(socket), ServerAliveInterval: "5", ServerAliveCountMax: "6" };

  try {
    const knock = await attempt("ssh", args(keyOnly, ["true"], "accept-new"), { timeoutSeconds: 60 });
    if (knock.stderr.includes("Host key verification failed")) {
      throw new Refusal(`${host} does not have the SSH host key of ${node}. Check its address in ${stack.file}.`);
    }
    const learnt = readIfPresent(seen)?.trim().split("\n");
    const hostKeys = bound ?? learnt?.map((line) => line.split(" ").slice(1, 3).join(" "));
    if (!hostKeys || (knock.exitCode !== 0 && !/Permission denied|Too many authentication/.test(knock.stderr))) {
      throw new Unreachable(`${node} (${host}) does not answer over SSH: ${lastLines(describeFailure(knock), 2)}`);
    }
    return await work({
      host,
      hostKeys,
      takesKey: knock.exitCode === 0,
      async logIn(password) {
        const asking = { BatchMode: "no", PubkeyAuthentication: "no", NumberOfPasswordPrompts: "1" };
        const master = { ...shared, ControlMaster: "yes", ControlPersist: "300", ...(password && asking) };
        const env = { SSH_ASKPASS: ASKPASS, SSH_ASKPASS_REQUIRE: "force", NESTOR_SSH_PASSWORD: password };
        const outcome = await attempt("ssh", args(master, ["true"]), { env, timeoutSeconds: 60 });
        if (outcome.exitCode === 0) return;
        throw new NestorError(
          `Cannot log in to ${node}: ${lastLines(describeFailure(outcome), 1)} Check the password, and ssh.user in ${stack.file}.`,
        );
      },
      async run(command, input) {
        const outcome = await attempt("ssh", args({ ...shared, ControlMaster: "no" }, command), { input });
        if (outcome.exitCode !== SSH_FAILED) return outcome;
        throw new Unreachable(`The connection to ${node} was lost: ${lastLines(describeFailure(outcome), 1)}`);
      },
      runByKey: (command) => attempt("ssh", args(keyOnly, command), { timeoutSeconds: 60 }),
    });
  } finally {
    await attempt("ssh", ["-F", "/dev/null", "-S", socket, "-O", "exit", "node"], { timeoutSeconds: 5 });
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

const PUBLIC_KEY = /^(ssh-|ecdsa-|sk-)[\w@.-]+ [\w+/]+=*( .*)?$/;

/** The line for authorized_keys: from `given`, or else that of the key with which nestor will log in to the node. */
export async function publicKeyFor(stack: Stack, node: string, given?: string): Promise<string> {
  const { key } = await (await driverOf(stack)).sshRoute(stack, node);
  const privateKey = key ? path.resolve(stack.root, key) : path.join(os.homedir(), ".ssh", "id_ed25519");
  const file = given ?? `${privateKey}.pub`;
  const derived = async (): Promise<string> =>
    given ? "" : (await attempt("ssh-keygen", ["-y", "-P", "", "-f", privateKey])).stdout;
  const line = (fs.existsSync(file) ? readText(file) : await derived()).trim();
  if (PUBLIC_KEY.test(line)) return line;
  throw new NestorError(
    `${file} ${line ? "does not hold one public key" : "is missing or empty"}. ` +
      "Name yours with --public-key, or make one with `ssh-keygen -t ed25519`.",
  );
}
