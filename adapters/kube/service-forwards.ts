import { setMaxListeners } from "node:events";
import { NestorError } from "../../model/common/errors";
import type { HostAndPort } from "../machines/types";
import { LOOPBACK, type Kubectl } from "./kubectl";
import { describeFailure, STOP_SIGNALS } from "../system/process";
import type { Service } from "../../model/phase/endpoint";

type ServicePort = Pick<Service, "namespace" | "service" | "port">;

/** Lasting forwards to Services, from free ports of this machine's loopback. They end with this process. */
export class ServiceForwards {
  /** Resolves on Ctrl-C, and rejects when a forward is lost for good. */
  readonly ended: Promise<void>;
  private end: (error?: unknown) => void = () => undefined;
  private readonly closing = new AbortController();

  constructor(private readonly kubectl: Kubectl) {
    this.ended = new Promise((resolve, reject) => (this.end = (error) => (error ? reject(error as Error) : resolve())));
    // `open` reports the failures that come before anyone awaits this.
    this.ended.catch(() => undefined);
    // Each kubectl that is started listens to it, and Node warns from the eleventh.
    setMaxListeners(0, this.closing.signal);
    for (const signal of STOP_SIGNALS) process.once(signal, () => this.close());
  }

  open(target: ServicePort): Promise<HostAndPort> {
    return new Promise((resolve, reject) => {
      this.keep(target, (port) => resolve({ host: LOOPBACK, port })).then(
        () => reject(new NestorError("Interrupted.")),
        (error: Error) => {
          reject(error);
          this.end(error);
        },
      );
    });
  }

  close(): void {
    this.closing.abort();
    this.end();
  }

  /** kubectl gives up when its pod goes or a client resets a connection, so it is started again on the same port. */
  private async keep({ namespace, service, port }: ServicePort, onListening: (port: number) => void): Promise<void> {
    const { signal } = this.closing;
    let localPort: number | undefined;
    while (!signal.aborted) {
      let listening = false;
      const forward = { namespace, target: `service/${service}`, port, localPort };
      const outcome = await this.kubectl.forward(forward, signal, (chosen) => {
        [localPort, listening] = [chosen, true];
        onListening(chosen);
      });
      if (!listening && !signal.aborted) {
        throw new NestorError(`Cannot forward to the Service ${namespace}/${service}: ${describeFailure(outcome)}`);
      }
    }
  }
}
