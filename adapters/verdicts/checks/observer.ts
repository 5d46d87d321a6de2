import { Unreachable } from "../../../model/common/errors";
import { ClusterReader } from "../../kube/cluster-reader";
import { clusterOf } from "../../kube/credentials";
import type { Outcome } from "../../system/process";
import { attemptOnNode } from "../../hosts/ssh";
import type { Stack } from "../../stack";

/** Targets that are known not to answer, or not to be the stack's, each with the reason. They are not dialled. */
export interface Unconfirmed {
  readonly cluster?: string;
  readonly hosts?: Readonly<Record<string, string>>;
}

/** One look at a stack's proved cluster and hosts. All its reads share one deadline. */
export class Observer {
  private readonly deadline: number;
  private reader?: Promise<ClusterReader>;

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

  cluster(): Promise<ClusterReader> {
    if (this.unconfirmed.cluster) return Promise.reject(new Unreachable(this.unconfirmed.cluster));
    this.reader ??= clusterOf(this.stack).then((kubectl) => new ClusterReader(kubectl, () => this.secondsLeft()));
    return this.reader;
  }

  async onNode(node: string, argv: readonly string[], options: { sudo?: boolean; input?: string }): Promise<Outcome> {
    const reason = this.unconfirmed.hosts?.[node];
    if (reason) throw new Unreachable(reason);
    return attemptOnNode(this.stack, node, argv, { ...options, timeoutSeconds: this.secondsLeft() });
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
