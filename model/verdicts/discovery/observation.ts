import type { Backend, Exposition, Role, Network } from "../../topology/types";
import type { NodeState } from "../../contract/observation";

export type ObservedNode = NodeState & {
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
