import path from "node:path";
import { NestorError, TimedOut } from "../../model/common/errors";
import { credentialsIn } from "../stack/kubeconfig/read";
import { attempt, describeFailure, TIMED_OUT, type Outcome, type RunOptions } from "../system/process";
import { projectRoot, toolPath } from "../system/project";
import { sparedFromProxy, type ApiRoute } from "./api-route";
import { KubeClient } from "./client";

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

export interface Forward {
  readonly namespace: string;
  /** As kubectl takes it: `deployment/gitea`. */
  readonly target: string;
  readonly port: number;
}

export const LOOPBACK = "127.0.0.1";
const LISTENING = /Forwarding from 127\.0\.0\.1:(\d+) /;
const PING_SECONDS = 8;

function routeOf({ kubeconfig, context }: KubeTarget, { tunnel }: Way): ApiRoute {
  const found = credentialsIn([kubeconfig]).find((each) => each.context === context);
  if (!found) throw new NestorError(`${kubeconfig} has no context named ${context}.`);
  return { credentials: { cluster: found.cluster, user: found.user }, tunnel };
}

/**
 * The client, and beside it the kubectl program: for the user's own commands, and for exec, logs, drain and
 * port-forward. Every call names its kubeconfig and context.
 */
export class Kubectl extends KubeClient {
  constructor(
    readonly target: KubeTarget,
    private readonly root: string = projectRoot(),
    private readonly way: Way = {},
    timeoutSeconds?: () => number,
  ) {
    super(() => routeOf(target, way), timeoutSeconds);
  }

  /** The same cluster, with another time limit for each request. */
  within(seconds: () => number): Kubectl {
    return new Kubectl(this.target, this.root, this.way, seconds);
  }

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
    const outcome = await this.attempt(args, options);
    if (outcome.exitCode === 0) return outcome.stdout;
    const failure = `kubectl failed: ${describeFailure(outcome)}`;
    if (outcome.exitCode === TIMED_OUT) throw new TimedOut(failure);
    // kubectl exits 1 whatever the cause, so the API itself is asked whether it answers.
    await this.raw("/version", PING_SECONDS);
    throw new NestorError(failure);
  }

  /** Forwards a free port of this machine's loopback, until `signal` aborts or kubectl gives up. */
  forward(
    { namespace, target, port }: Forward,
    signal: AbortSignal,
    onListening: (localPort: number) => void,
  ): Promise<Outcome> {
    return this.attempt(["port-forward", "-n", namespace, "--address", LOOPBACK, target, `:${port}`], {
      signal,
      onOutput(text) {
        const chosen = LISTENING.exec(text)?.[1];
        if (chosen) onListening(Number(chosen));
      },
    });
  }
}

/** Whether a Deployment has a pod to run a command in. */
export async function hasReadyPod(client: KubeClient, name: { namespace: string; name: string }): Promise<boolean> {
  const found = await client.get<{ status?: { readyReplicas?: number } }>({ resource: "deployment.apps", ...name });
  return Boolean(found?.status?.readyReplicas);
}
