import { TimedOut, Unreachable } from "../../../model/common/errors";
import type { Kubectl } from "../../kube/kubectl";
import { clusterOf } from "../../kube/credentials";
import type { Unconfirmed } from "../../kube/guard";
import { describeFailure, KILLED, lastLines, type Outcome } from "../../system/process";
import { attemptOnNode } from "../../hosts/ssh";
import type { Stack } from "../../stack";

/** One look at a stack's verified cluster and hosts. All its reads share one deadline. */
export class Observer {
  private readonly deadline: number;
  private kubectl?: Promise<Kubectl>;

  constructor(
    readonly stack: Stack,
    private readonly seconds: number,
    private readonly unconfirmed: Unconfirmed = {},
  ) {
    this.deadline = Date.now() + seconds * 1000;
  }

  /** Never 0, which would mean no limit. */
  secondsLeft(): number {
    return Math.max(1, Math.floor((this.deadline - Date.now()) / 1000));
  }

  /** The nodes from which a request into the cluster's network may be made. */
  askers(): string[] {
    return this.stack.topology.nodes.map(({ name }) => name);
  }

  cluster(): Promise<Kubectl> {
    if (this.unconfirmed.cluster) return Promise.reject(new Unreachable(this.unconfirmed.cluster));
    this.kubectl ??= clusterOf(this.stack).then((kubectl) => kubectl.within(() => this.secondsLeft()));
    return this.kubectl;
  }

  /** Throws `Unreachable` if the command did not run to its end, so that an exit code is always the command's own. */
  async onNode(node: string, argv: readonly string[], options: { sudo?: boolean; input?: string }): Promise<Outcome> {
    const reason = this.unconfirmed.hosts?.[node];
    if (reason) throw new Unreachable(reason);
    const attempt = (command: readonly string[], input?: string): Promise<Outcome> =>
      attemptOnNode(this.stack, node, command, { ...options, input, timeoutSeconds: this.secondsLeft() });
    const outcome = await attempt(argv, options.input).catch((error: unknown) => {
      throw error instanceof Unreachable && this.secondsLeft() === 1 ? new TimedOut(error.message) : error;
    });
    if (outcome.exitCode === KILLED) throw new Unreachable(`${argv[0]} was killed on ${node}`);
    // When sudo itself refuses, it exits 1 as any command might.
    if (options.sudo && outcome.exitCode === 1 && outcome.stderr && (await attempt(["true"])).exitCode !== 0) {
      const cause = lastLines(describeFailure(outcome), 1);
      throw new Unreachable(`nothing can be run as root on ${node}, which needs sudo with no password: ${cause}`);
    }
    return outcome;
  }

  /** For work with waits of its own, which the deadline does not reach. */
  async inTime<T>(work: Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      const giveUp = (): void => reject(new TimedOut(`no answer within ${this.seconds} s`));
      timer = setTimeout(giveUp, this.deadline + 500 - Date.now());
    });
    return Promise.race([work, late]).finally(() => clearTimeout(timer));
  }
}
