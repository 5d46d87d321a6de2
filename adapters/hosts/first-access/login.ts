// SSH to a host that may not know our key yet, and that no stack has to be bound to.
import fs from "node:fs";
import path from "node:path";
import { NestorError, Refusal, Unreachable } from "../../../model/common/errors";
import { shellCommand } from "../../../model/common/shell";
import { readIfPresent } from "../../system/files";
import { readRecord } from "../../stack/identity-record";
import { driverOf } from "../../machines/driver";
import { attempt, describeFailure, lastLines, type Outcome } from "../../system/process";
import { privateRuntimeFolder } from "../../system/runtime-folder";
import { pathSetting, pinnedKeyOptions, routeOptions, settings } from "../ssh";
import type { Stack } from "../../stack";

const ASKPASS = path.join(__dirname, "askpass");
const SSH_FAILED = 255;

export interface Door {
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
export async function withDoor<T>(stack: Stack, node: string, work: (door: Door) => Promise<T>): Promise<T> {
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
