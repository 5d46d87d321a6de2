import { Unreachable } from "../../model/errors";
import { ClusterReader } from "../cluster-reader";
import { clusterOf } from "../credentials";
import { requireRecord } from "../identity-record";
import { TIMED_OUT, type Outcome } from "../process";
import { attemptOnNode } from "../ssh";
import type { Stack } from "../stack";

/** One look at a stack's proved cluster and hosts. All its reads share one deadline. */
export class Observer {
  private readonly deadline: number;
  private reader?: Promise<ClusterReader>;

  constructor(
    readonly stack: Stack,
    private readonly seconds: number,
  ) {
    this.deadline = Date.now() + seconds * 1000;
  }

  /** Never 0, which would mean no limit. */
  secondsLeft(): number {
    return Math.max(1, Math.floor((this.deadline - Date.now()) / 1000));
  }

  cluster(): Promise<ClusterReader> {
    this.reader ??= clusterOf(this.stack).then((kubectl) => new ClusterReader(kubectl, () => this.secondsLeft()));
    return this.reader;
  }

  async onNode(node: string, argv: readonly string[], options: { sudo?: boolean; input?: string }): Promise<Outcome> {
    // A stack that is bound to nothing dials no host.
    requireRecord(this.stack);
    const outcome = await attemptOnNode(this.stack, node, argv, { ...options, timeoutSeconds: this.secondsLeft() });
    if (outcome.exitCode === TIMED_OUT) throw new Unreachable(`${node} gave no answer in time`);
    return outcome;
  }

  /** For work with waits of its own, which the deadline does not reach. */
  async inTime<T>(work: Promise<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<never>((_, reject) => {
      const giveUp = (): void => reject(new Unreachable(`no answer within ${this.seconds} s`));
      timer = setTimeout(giveUp, this.deadline + 500 - Date.now());
    });
    return Promise.race([work, late]).finally(() => clearTimeout(timer));
  }
}
