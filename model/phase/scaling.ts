import { refOf, type ObjectRef } from "./kube-object";
import type { PhasePlan } from ".";
import { ownObjects } from "./plan-contents";
import { gathered } from "./registry";

/** The bricks that read `replicas.<name>`, each with the most that `scale` gives it. */
export function replicaCaps(): Map<string, number> {
  return gathered("brick that scales", ({ maxReplicas = {} }) => Object.entries(maxReplicas));
}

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
  const cap = replicaCaps().get(brick.name) ?? 1;
  if (readyNodes > cap) return { replicas: cap, reason: `its cap is ${cap}` };
  return { replicas: Math.max(1, readyNodes), reason: "one for each Ready node" };
}

/** The Deployments of these plans whose count the topology can set. */
export function scalableIn(plans: Iterable<PhasePlan>): ObjectRef[] {
  return [...plans]
    .flatMap(ownObjects)
    .filter(({ kind, metadata }) => kind === "Deployment" && replicaCaps().has(metadata.name))
    .map(refOf);
}
