import type { KubeObject, ObjectRef } from "../../model/phase/kube-object";
import type { KubeClient } from "../kube/client";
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

export async function applyAll(session: Session, objects: readonly KubeObject[], fieldManager?: string): Promise<void> {
  for (const object of objects) await insist(session, (client) => client.apply(object, { fieldManager }));
}

export function remove(session: Session, ref: ObjectRef): Promise<void> {
  return insist(session, (client) => client.deleteAndWait(ref, 20));
}

/** For a call that is safe to repeat. The API drops out for seconds when the VIP moves or its server restarts. */
export function insist<T>({ kubectl }: Session, call: (client: KubeClient) => Promise<T>): Promise<T> {
  return eventually("the API", 90, () => call(kubectl.within(() => 20)));
}
