import type { Verdict } from "../../../model/phase/checks";
import { Refusal } from "../../../model/common/errors";
import { Observer } from "../checks/observer";
import { CLUSTER_CHECK, verifyIdentity } from "../../kube/guard";
import type { Stack } from "../../stack";

export interface VerifiedObserver {
  readonly identity: readonly Verdict[];
  /** Dials only what the check confirmed, so a dead cluster costs one wait and not two. */
  readonly observer: Observer;
  /** Another cluster or host answered. */
  readonly refused: boolean;
}

const SECONDS = { inAll: 12, leastForReading: 4 };

export async function verifiedObserver(stack: Stack): Promise<VerifiedObserver> {
  const start = Date.now();
  let refused = false;
  const identity = await verifyIdentity(stack).catch((error: unknown): Verdict[] => {
    if (!(error instanceof Refusal)) throw error;
    refused = true;
    return [{ id: "identity", status: "fail", detail: error.message }];
  });
  const doubtAbout = (id: string, what: string): string => {
    const verdict = identity.find((identity) => identity.id === id);
    if (refused) return "not read, since the stack's identity is not verified";
    if (!verdict) return `${what} is not bound to the stack ${stack.name} yet`;
    return verdict.status === "ok" ? "" : verdict.detail;
  };
  const hosts = stack.topology.nodes.map(({ name }) => [name, doubtAbout(`identity/${name}`, name)] as const);
  const seconds = Math.max(SECONDS.leastForReading, SECONDS.inAll - Math.round((Date.now() - start) / 1000));
  const unconfirmed = { cluster: doubtAbout(CLUSTER_CHECK, "the cluster"), hosts: Object.fromEntries(hosts) };
  return { identity, refused, observer: new Observer(stack, seconds, unconfirmed) };
}
