// How a control node reads the stack: with a token that only reads, and a key that runs only the commands of `status`.
import pLimit from "p-limit";
import { TimedOut, Unreachable } from "../../../model/common/errors";
import { kubeconfigOf, type ClusterEntry } from "../../../model/hosts/kubeconfig";
import { HOME, KNOWN_HOSTS, nameOf, NOT_LISTED, OF_CONTROL_NODES } from "../../../model/verdicts/watch/layout";
import { SSH_KEY, WATCH, type WatchSettings } from "../../../model/verdicts/watch/layout";
import { NO_SSH, settings as sshOptions, SSH_FAILED } from "../../hosts/ssh";
import { Kubectl } from "../../kube/kubectl";
import type { Stack } from "../../stack";
import { writeAtomically } from "../../system/files";
import { attempt, describeFailure, lastLines, TIMED_OUT, type Outcome } from "../../system/process";
import { Observer } from "../checks/observer";

/** sshd takes ten sessions on a connection. */
const SESSIONS = 8;
const SSH = {
  ...{ BatchMode: "yes", ConnectTimeout: "8", LogLevel: "ERROR", ServerAliveInterval: "5", IdentityFile: SSH_KEY },
  ...{ StrictHostKeyChecking: "yes", UserKnownHostsFile: KNOWN_HOSTS, GlobalKnownHostsFile: "/dev/null" },
  ...{ ControlMaster: "auto", ControlPersist: "5", ControlPath: `${HOME}/ssh-%C` },
};

export class NodeObserver extends Observer {
  private login?: Promise<Kubectl>;
  private readonly ways = new Map<string, Promise<pLimit.Limit>>();

  constructor(
    stack: Stack,
    seconds: number,
    private readonly settings: WatchSettings,
  ) {
    super(stack, seconds);
  }

  /** What needs no root, such as a request to a UI, runs here. */
  override askers(): string[] {
    return [this.settings.self];
  }

  override cluster(): Promise<Kubectl> {
    return (this.login ??= this.logIn());
  }

  override async onNode(
    node: string,
    argv: readonly string[],
    { sudo, input }: { sudo?: boolean; input?: string },
  ): Promise<Outcome> {
    const [program = "", ...args] = argv;
    if (!sudo) return attempt(program, args, { input, timeoutSeconds: this.secondsLeft() });
    // The first call opens the connection that the others share, and a node that is down costs one wait.
    const way = this.ways.get(node) ?? this.ask(node, "nothing").then(() => pLimit(SESSIONS));
    this.ways.set(node, way);
    const outcome = await (await way)(() => this.ask(node, nameOf(argv)));
    if (outcome.exitCode !== NOT_LISTED) return outcome;
    throw new Unreachable(`${node} was not told of this check. Run \`nestor up -s ${this.stack.name}\``);
  }

  /** From the first control node that can, starting with this one. */
  async fromControlNode(argv: readonly string[]): Promise<string> {
    const { self, controls } = this.settings;
    const causes: string[] = [];
    for (const node of new Set([self, ...controls])) {
      const outcome = await this.onNode(node, argv, { sudo: true }).catch((error: Error) => error);
      if ("stdout" in outcome && outcome.exitCode === 0) return outcome.stdout;
      causes.push("stdout" in outcome ? `on ${node}, ${lastLines(describeFailure(outcome), 1)}` : outcome.message);
    }
    throw new Unreachable(causes[0]);
  }

  private async ask(node: string, name: string): Promise<Outcome> {
    const peer = this.settings.peers.find((one) => one.name === node);
    if (!peer) throw new Unreachable(`${node} is not known to the watch. Run \`nestor up -s ${this.stack.name}\``);
    const options = sshOptions({ ...SSH, HostKeyAlias: node, User: peer.user, Port: String(peer.port) });
    const args = ["-F", "/dev/null", ...options, "--", peer.address, name];
    const outcome = await attempt("ssh", args, { timeoutSeconds: this.secondsLeft() });
    if (outcome.exitCode === TIMED_OUT) throw new TimedOut(`${node} did not answer in time`);
    if (outcome.exitCode !== SSH_FAILED) return outcome;
    throw new Unreachable(`${node} (${peer.address}) ${NO_SSH}: ${lastLines(describeFailure(outcome), 1)}`);
  }

  private async logIn(): Promise<Kubectl> {
    const printed = await this.fromControlNode(OF_CONTROL_NODES.login).catch((error: Error) => {
      throw new Unreachable(`the cluster's API does not answer: ${error.message}`);
    });
    const [cluster = "", token] = printed.trim().split("\n").slice(-2);
    const kubeconfig = `${HOME}/kubeconfig`;
    const credentials = { cluster: JSON.parse(cluster) as ClusterEntry, user: { token } };
    writeAtomically(kubeconfig, JSON.stringify(kubeconfigOf(WATCH, credentials)));
    return new Kubectl({ kubeconfig, context: WATCH }, HOME).within(() => this.secondsLeft());
  }
}
