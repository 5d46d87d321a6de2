import path from "node:path";
import pLimit from "p-limit";
import { NestorError, TimedOut, Unreachable } from "../../model/common/errors";
import type { KubeObject, ObjectRef } from "../../model/phase/kube-object";
import { attempt, describeFailure, TIMED_OUT, type Outcome, type RunOptions } from "../system/process";
import { projectRoot, toolPath } from "../system/project";
import { sparedFromProxy, type ApiRoute } from "./api-route";

interface KubeTarget {
  readonly kubeconfig: string;
  readonly context: string;
}

interface Way {
  /** The server's host, which an exported proxy must leave alone. */
  readonly host?: string;
  /** Opened before each call, since it may have ended. */
  readonly tunnel?: ApiRoute["tunnel"];
}

export interface ListFilter {
  /** Without it, all namespaces. */
  readonly namespace?: string;
  readonly selector?: string;
}

export interface Forward {
  readonly namespace: string;
  /** As kubectl takes it: `deployment/gitea`. */
  readonly target: string;
  readonly port: number;
  /** Without it, a free one. */
  readonly localPort?: number;
}

export const LOOPBACK = "127.0.0.1";
const LISTENING = /Forwarding from 127\.0\.0\.1:(\d+) /;
const READ_TIMEOUT_SECONDS = 10;
const UNKNOWN_KIND = /doesn't have a resource type|could not find the requested resource/;
const NO_ANSWER =
  /Unable to connect|connection .*refused|was refused|no route to host|unreachable|deadline exceeded|Client\.Timeout|i\/o timeout|connection reset|\bEOF\b|x509:|handshake timeout/;
const LATE = /deadline exceeded|Client\.Timeout|i\/o timeout|handshake timeout|timed out/;
/** Each read is a process of its own. Its time limit starts with its turn. */
export const READS_AT_ONCE = 6;
const inTurn = pLimit(READS_AT_ONCE);

/** The one way to a Kubernetes API. Every call names its kubeconfig and context. */
export class Kubectl {
  constructor(
    readonly target: KubeTarget,
    private readonly root: string = projectRoot(),
    private readonly way: Way = {},
  ) {}

  async attempt(args: readonly string[], options: RunOptions = {}): Promise<Outcome> {
    const { kubeconfig, context } = this.target;
    const cache = path.join(this.root, ".nestor", "cache", "kubectl");
    const { host, tunnel } = this.way;
    await tunnel?.open();
    return attempt(toolPath("kubectl", this.root), ["--kubeconfig", kubeconfig, "--context", context, ...args], {
      ...options,
      env: {
        ...options.env,
        KUBECONFIG: kubeconfig,
        KUBECACHEDIR: cache,
        KUBERC: "off",
        NO_PROXY: sparedFromProxy(host),
      },
    });
  }

  /** Throws `Unreachable` if the server does not answer. */
  async run(args: readonly string[], options: RunOptions = {}): Promise<string> {
    return this.stdoutOf(await this.attempt(args, options));
  }

  /** `undefined` if the object, or its kind, does not exist. */
  async get<T = KubeObject>({ resource, namespace, name }: ObjectRef): Promise<T | undefined> {
    const text = await this.read([resource, name, ...(namespace ? ["-n", namespace] : []), "--ignore-not-found"]);
    return text ? (JSON.parse(text) as T) : undefined;
  }

  /** Empty if the kind does not exist. */
  async list<T = KubeObject>(resource: string, filter: ListFilter = {}): Promise<T[]> {
    const text = await this.read([resource, ...filterFlags(filter)]);
    return text ? (JSON.parse(text) as { items: T[] }).items : [];
  }

  raw(apiPath: string, timeoutSeconds: number = READ_TIMEOUT_SECONDS): Promise<string> {
    return inTurn(() => this.run(["get", "--raw", apiPath], { timeoutSeconds }));
  }

  /** Forwards a port of this machine's loopback, until `signal` aborts or kubectl gives up. */
  forward(
    { namespace, target, port, localPort }: Forward,
    signal: AbortSignal,
    onListening: (localPort: number) => void,
  ): Promise<Outcome> {
    return this.attempt(
      ["port-forward", "-n", namespace, "--address", LOOPBACK, target, `${localPort ?? ""}:${port}`],
      {
        signal,
        onOutput(text) {
          const chosen = LISTENING.exec(text)?.[1];
          if (chosen) onListening(Number(chosen));
        },
      },
    );
  }

  /** The JSON that `kubectl get` prints, or `undefined` if the cluster does not know a kind. */
  async read(args: readonly string[], timeoutSeconds: number = READ_TIMEOUT_SECONDS): Promise<string | undefined> {
    const outcome = await inTurn(() => this.attempt(["get", ...args, "-o", "json"], { timeoutSeconds }));
    const unknownKind = outcome.exitCode !== 0 && UNKNOWN_KIND.test(outcome.stderr) && !NO_ANSWER.test(outcome.stderr);
    return unknownKind ? undefined : this.stdoutOf(outcome);
  }

  private stdoutOf(outcome: Outcome): string {
    if (outcome.exitCode === 0) return outcome.stdout;
    const cause = describeFailure(outcome);
    if (outcome.exitCode !== TIMED_OUT && !NO_ANSWER.test(outcome.stderr)) {
      throw new NestorError(`kubectl failed: ${cause}`);
    }
    const target = this.way.tunnel?.target;
    const place = target ? ` at ${target.host}:${target.port}, through a control node's SSH` : "";
    const Failure = outcome.exitCode === TIMED_OUT || LATE.test(outcome.stderr) ? TimedOut : Unreachable;
    throw new Failure(`the cluster's API does not answer${place}: ${cause.split("\n").at(-1)}`);
  }
}

export function filterFlags({ namespace, selector }: ListFilter): string[] {
  return [...(namespace ? ["-n", namespace] : ["--all-namespaces"]), ...(selector ? ["-l", selector] : [])];
}
