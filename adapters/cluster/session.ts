import type { Kubectl } from "../kube/kubectl";
import type { Stack } from "../stack";
import { eventually } from "../system/wait";

/** A stack, and where work on its cluster reports. */
export interface Work {
  readonly stack: Stack;
  readonly log: (text: string) => void;
  readonly progress: (text: string) => void;
  /** How long a node that is busy is waited for, if not as long as any work there may take. */
  readonly patienceSeconds?: number;
}

/** Work on a cluster whose API has answered. */
export interface Session extends Work {
  readonly kubectl: Kubectl;
}

/** For a call that is safe to repeat. The API drops out for seconds when the VIP moves or its server restarts. */
export function insist({ kubectl }: Session, args: readonly string[], input?: string): Promise<string> {
  return eventually("the API", 90, () => kubectl.run(args, { input, timeoutSeconds: 20 }));
}
