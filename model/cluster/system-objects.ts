// Pieces of the objects that run the pod network, in kube-system.
import type { KubeObject } from "../phase/kube-object";

export const SYSTEM = "kube-system";
export const READ = ["get", "list", "watch"];

export const NODE_AGENT = {
  hostNetwork: true,
  priorityClassName: "system-node-critical",
  tolerations: [{ operator: "Exists" }],
};

export interface Rule {
  readonly apiGroups: readonly string[];
  readonly resources: readonly string[];
  readonly verbs: readonly string[];
}

export function rule(group: string, resources: string, verbs: readonly string[]): Rule {
  return { apiGroups: [group], resources: resources.split(" "), verbs };
}

/** A service account, with its rights in the whole cluster. */
export function account(name: string, rules: readonly Rule[]): KubeObject[] {
  const apiGroup = "rbac.authorization.k8s.io";
  const named = { apiVersion: `${apiGroup}/v1`, metadata: { name } };
  const subjects = [{ kind: "ServiceAccount", name, namespace: SYSTEM }];
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace: SYSTEM } },
    { ...named, kind: "ClusterRole", rules },
    { ...named, kind: "ClusterRoleBinding", roleRef: { apiGroup, kind: "ClusterRole", name }, subjects },
  ];
}

export function fromPod(name: string, fieldPath: string): object {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}
