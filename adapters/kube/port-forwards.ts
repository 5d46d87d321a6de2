import { once, setMaxListeners } from "node:events";
import net from "node:net";
import { pipeline } from "node:stream/promises";
import { messageOf, NestorError } from "../../model/common/errors";
import type { HostAndPort } from "../machines/types";
import { LOOPBACK, type Forward, type Kubectl } from "./kubectl";
import { describeFailure, STOP_SIGNALS, type Outcome } from "../system/process";
import type { Service } from "../../model/phase/endpoint";

type ServicePort = Pick<Service, "namespace" | "service" | "port">;

/**
 * Lasting forwards to Services, from free ports of this machine's loopback. Each client gets a kubectl of its own, since
 * kubectl drops all of its clients when one of them resets its connection.
 */
export class ServiceForwards {
  /** Resolves on Ctrl-C. */
  readonly ended: Promise<unknown>;
  private readonly closing = new AbortController();

  constructor(
    private readonly kubectl: Kubectl,
    private readonly onFailure: (message: string) => void,
  ) {
    this.ended = once(this.closing.signal, "abort");
    // Each server and client listens to it, and Node warns from the eleventh.
    setMaxListeners(0, this.closing.signal);
    for (const signal of STOP_SIGNALS) process.once(signal, () => this.close());
  }

  async open({ namespace, service, port }: ServicePort): Promise<HostAndPort> {
    const { signal } = this.closing;
    const forward = { namespace, target: `service/${service}`, port };
    // A Service that can't be reached is told now, and not to its first client.
    await withForwardedPort(this.kubectl, forward, () => Promise.resolve());
    if (signal.aborted) throw new NestorError("Interrupted.");
    const server = net.createServer(
      { allowHalfOpen: true, noDelay: true },
      (client) => void this.carry(client, forward),
    );
    await once(server.listen({ host: LOOPBACK, port: 0, signal }), "listening");
    return { host: LOOPBACK, port: (server.address() as net.AddressInfo).port };
  }

  close(): void {
    this.closing.abort();
  }

  private async carry(client: net.Socket, forward: Forward): Promise<void> {
    const { signal } = this.closing;
    // Either end may reset its connection, which ends that one alone.
    const ignore = (): void => undefined;
    client.on("error", ignore);
    await withForwardedPort(this.kubectl, forward, async (port) => {
      const pod = net.connect({ host: LOOPBACK, port, allowHalfOpen: true, noDelay: true });
      pipeline(client, pod, { signal }).catch(ignore);
      await pipeline(pod, client, { signal }).catch(ignore);
      pod.destroy();
    }).catch((error: unknown) => signal.aborted || this.onFailure(messageOf(error)));
    client.destroySoon();
  }
}

const START_MILLISECONDS = 60_000;

/** Gives `work` a free port of this machine's loopback that leads to a pod, for as long as it runs. */
export async function withForwardedPort<T>(
  kubectl: Kubectl,
  { namespace, target, port }: Forward,
  work: (localPort: number) => Promise<T>,
): Promise<T> {
  const forward = new AbortController();
  const deadline = setTimeout(() => forward.abort(), START_MILLISECONDS);
  let ended: Promise<Outcome> | undefined;
  const listening = new Promise<number>((resolve, reject) => {
    ended = kubectl.forward({ namespace, target, port }, forward.signal, resolve);
    ended.then(
      (outcome) => reject(new NestorError(`Cannot reach ${target} in ${namespace}: ${describeFailure(outcome)}`)),
      reject,
    );
  });
  try {
    return await work(await listening.finally(() => clearTimeout(deadline)));
  } finally {
    forward.abort();
    await ended?.catch(() => undefined);
  }
}
