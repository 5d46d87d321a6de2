import type { Backend, Exposition, Role, Network } from "../../topology/types";
import type { NodeReadiness } from "../../contract/observation";
import type { Check } from "../../phase/checks";
import { LAYER_PHASES } from "../../topology/graph";
import { keyOf, type ObjectRef } from "../../phase/kube-object";
import type { PhasePlan } from "../../phase";

export type ObservedNode = NodeReadiness & {
  readonly roles: readonly Role[];
  /** Without those that Kubernetes and its operators set. */
  readonly labels?: Readonly<Record<string, string>>;
  readonly taints?: readonly string[];
};

/** What a live cluster shows of its topology. A field is absent where the cluster does not tell. */
export interface Observation extends Partial<Pick<Network, "cni" | "podCidr" | "serviceCidr">> {
  readonly nodes: readonly ObservedNode[];
  /** In mount order. */
  readonly layers: readonly string[];
  readonly backend?: Backend;
  readonly osds?: number;
  readonly exposition?: Exposition;
  readonly hardened?: boolean;
  readonly kubernetesVersion?: string;
  /** The host of kubeadm's control plane endpoint. */
  readonly endpoint?: string;
  /** The site's settings, by their keys in the file. */
  readonly settings?: Readonly<Record<string, unknown>>;
  /** The add-ons and the project's own phases that have a namespace there. */
  readonly otherPhases?: readonly string[];
  /** Namespaces that belong to no phase. */
  readonly otherNamespaces: readonly string[];
}

function objectsOf(check: Check): ObjectRef[] {
  if (check.kind === "default-storage-class") return [{ resource: "storageclass.storage.k8s.io", name: check.name }];
  // A read-only account may not read Secrets.
  return "object" in check && check.object.resource !== "secret" ? [check.object] : [];
}

/**
 * The objects that show a layer to be on a cluster, healthy or not: those that its gate looks at.
 * An object that an earlier layer's gate looks at too is that one's sign alone.
 */
export function signsOf(variants: readonly ReadonlyMap<string, PhasePlan>[]): Map<string, ObjectRef[]> {
  const signs = new Map(LAYER_PHASES.map((phase): [string, ObjectRef[]] => [phase, []]));
  const taken = new Set<string>();
  for (const [phase, own] of signs) {
    const checks = variants.flatMap((plans) => plans.get(phase)?.gate.checks ?? []);
    for (const ref of checks.flatMap(objectsOf)) {
      if (!taken.has(keyOf(ref))) own.push(ref);
      taken.add(keyOf(ref));
    }
  }
  return signs;
}
