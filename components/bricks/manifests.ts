// The kinds that a perimeter finds by the phase's label.
import type { types } from "@pulumi/kubernetes";
import { ENFORCE } from "../../model/cluster/pod-security";
import type { PodSecurity } from "../../model/topology/addons";
import { PHASE_LABEL, type KubeObject, type ObjectMetadata } from "../../model/phase/kube-object";
import { storageClassOf } from "../../model/topology/storage";
import type { Topology } from "../../model/topology/types";
import type { Perimeter } from "../../model/phase";

export type Labels = Readonly<Record<string, string>>;
type PolicyRule = types.input.rbac.v1.PolicyRule;

export interface Named {
  readonly namespace: string;
  readonly name: string;
}

interface Kinds {
  ServiceAccount: types.input.core.v1.ServiceAccount;
  ConfigMap: types.input.core.v1.ConfigMap;
  Pod: types.input.core.v1.Pod;
  Secret: types.input.core.v1.Secret;
  Service: types.input.core.v1.Service;
  Namespace: types.input.core.v1.Namespace;
  PersistentVolumeClaim: types.input.core.v1.PersistentVolumeClaim;
  Deployment: types.input.apps.v1.Deployment;
  DaemonSet: types.input.apps.v1.DaemonSet;
  Job: types.input.batch.v1.Job;
  CronJob: types.input.batch.v1.CronJob;
  NetworkPolicy: types.input.networking.v1.NetworkPolicy;
  StorageClass: types.input.storage.v1.StorageClass;
  APIService: types.input.apiregistration.v1.APIService;
  Role: types.input.rbac.v1.Role;
  RoleBinding: types.input.rbac.v1.RoleBinding;
  ClusterRole: types.input.rbac.v1.ClusterRole;
  ClusterRoleBinding: types.input.rbac.v1.ClusterRoleBinding;
}

const RBAC = "rbac.authorization.k8s.io";

const API_VERSIONS: Readonly<Record<keyof Kinds, string>> = {
  ServiceAccount: "v1",
  ConfigMap: "v1",
  Pod: "v1",
  Secret: "v1",
  Service: "v1",
  Namespace: "v1",
  PersistentVolumeClaim: "v1",
  Deployment: "apps/v1",
  DaemonSet: "apps/v1",
  Job: "batch/v1",
  CronJob: "batch/v1",
  NetworkPolicy: "networking.k8s.io/v1",
  StorageClass: "storage.k8s.io/v1",
  APIService: "apiregistration.k8s.io/v1",
  Role: `${RBAC}/v1`,
  RoleBinding: `${RBAC}/v1`,
  ClusterRole: `${RBAC}/v1`,
  ClusterRoleBinding: `${RBAC}/v1`,
};

/** A built-in object, whose fields the compiler checks against the Kubernetes schema. */
export function manifest<Kind extends keyof Kinds>(
  kind: Kind,
  { name, namespace, labels, annotations }: ObjectMetadata,
  body: Omit<Kinds[Kind], "apiVersion" | "kind" | "metadata">,
): KubeObject {
  const metadata = {
    name,
    ...(namespace && { namespace }),
    ...(labels && { labels }),
    ...(annotations && { annotations }),
  };
  return { apiVersion: API_VERSIONS[kind], kind, metadata, ...body };
}

export function customResource(
  apiVersion: string,
  kind: string,
  metadata: ObjectMetadata,
  spec: Record<string, unknown>,
): KubeObject {
  return { apiVersion, kind, metadata, spec };
}

/** For an object that the phase owns and the engine does not create. */
export function withPhaseLabel(object: KubeObject, phase: string): KubeObject {
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, [PHASE_LABEL]: phase } } };
}

export type { PodSecurity };

/** Host ports, host paths and unconfined pods need `privileged`. */
export function namespaceOf(name: string, enforce: PodSecurity = "baseline"): KubeObject {
  const labels = {
    [ENFORCE]: enforce,
    ...(enforce === "baseline" && { "pod-security.kubernetes.io/warn": "restricted" }),
  };
  return manifest("Namespace", { name, labels }, {});
}

export function secretOf(name: Named, stringData: Labels, type: string = "Opaque"): KubeObject {
  return manifest("Secret", name, { type, stringData });
}

export function claimOf(topology: Topology, name: Named, size: string): KubeObject {
  return manifest("PersistentVolumeClaim", name, {
    spec: {
      accessModes: ["ReadWriteOnce"],
      storageClassName: storageClassOf(topology),
      resources: { requests: { storage: size } },
    },
  });
}

/** A ClusterIP Service for the pods labelled `app`. `ports` maps a container port's name to the Service's port. */
export function serviceOf(name: Named, app: string, ports: Readonly<Record<string, number>>): KubeObject {
  return manifest("Service", name, {
    spec: {
      selector: { app },
      ports: Object.entries(ports).map(([target, port]) => ({ name: target, port, targetPort: target })),
    },
  });
}

/** Gives a role to a service account: in one namespace if `binding` names one, else everywhere. */
export function bindingOf(
  binding: ObjectMetadata,
  role: { readonly kind: "Role" | "ClusterRole"; readonly name: string },
  { namespace, name }: Named,
): KubeObject {
  return manifest(binding.namespace ? "RoleBinding" : "ClusterRoleBinding", binding, {
    roleRef: { apiGroup: RBAC, ...role },
    subjects: [{ kind: "ServiceAccount", namespace, name }],
  });
}

/** A role and its binding, both named `role`: in one namespace if it names one, else cluster-wide. */
export function grant(account: Named, role: ObjectMetadata, rules: readonly PolicyRule[]): KubeObject[] {
  const kind = role.namespace ? "Role" : "ClusterRole";
  return [manifest(kind, role, { rules: [...rules] }), bindingOf(role, { kind, name: role.name }, account)];
}

type Labelled = NonNullable<Perimeter["labelled"]>;

export function labelledIn(namespace: string | undefined, ...resources: readonly string[]): Labelled {
  return resources.map((resource) => ({ resource, ...(namespace && { namespace }) }));
}

export const CLUSTER_RBAC = labelledIn(
  undefined,
  "clusterrole.rbac.authorization.k8s.io",
  "clusterrolebinding.rbac.authorization.k8s.io",
);

export const WEBHOOKS = labelledIn(
  undefined,
  "mutatingwebhookconfiguration.admissionregistration.k8s.io",
  "validatingwebhookconfiguration.admissionregistration.k8s.io",
);
