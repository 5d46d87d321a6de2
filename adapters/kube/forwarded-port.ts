import { NestorError } from "../../model/common/errors";
import type { Forward, Kubectl } from "./kubectl";
import { describeFailure, type Outcome } from "../system/process";

const START_MILLISECONDS = 60_000;

/** Gives `work` a free port of this machine's loopback that leads to a pod, for as long as it runs. */
export async function withForwardedPort<T>(
  kubectl: Kubectl,
  { namespace, target, port }: Omit<Forward, "localPort">,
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
