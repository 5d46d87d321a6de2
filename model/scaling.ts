import { refOf, type ObjectRef } from "./kube-object";
import type { PhasePlan } from "./phase";
import { ownObjects } from "./plan-contents";

/** The bricks that read `replicas.<name>`, each with the most that `scale` gives it. */
export const REPLICA_CAPS: ReadonlyMap<string, number> = new Map([
  ["buildkitd", 3],
  ["gitea", 3],
  ["mailpit", 2],
  ["metrics-server", 2],
  ["portal", 3],
  ["registry", 3],
]);

export interface LiveBrick {
  readonly name: string;
  readonly replicas: number;
  readonly managedByArgo: boolean;
  /** A claim of its pods that only one node can mount. */
  readonly exclusiveClaim?: string;
}

export interface Fit {
  readonly replicas: number;
  readonly reason: string;
}

/** One replica for each Ready node, within what the brick and its volumes allow. */
export function fitReplicas(brick: LiveBrick, readyNodes: number): Fit {
  if (brick.managedByArgo) return { replicas: brick.replicas, reason: "Argo CD manages it" };
  if (brick.exclusiveClaim) return { replicas: 1, reason: `only one node can mount its claim ${brick.exclusiveClaim}` };
  const cap = REPLICA_CAPS.get(brick.name) ?? 1;
  if (readyNodes > cap) return { replicas: cap, reason: `its cap is ${cap}` };
  return { replicas: Math.max(1, readyNodes), reason: "one for each Ready node" };
}

/** The Deployments of these plans whose count the topology can set. */
export function scalableIn(plans: Iterable<PhasePlan>): ObjectRef[] {
  return [...plans]
    .flatMap(ownObjects)
    .filter(({ kind, metadata }) => kind === "Deployment" && REPLICA_CAPS.has(metadata.name))
    .map(refOf);
}
