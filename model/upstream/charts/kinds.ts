// What a chart's `.Capabilities.APIVersions` is made of.
import type { KubeObject } from "../../phase/kube-object";
import { minorNumber } from "../../topology/versions";
import { isCrd } from "../objects";

export interface ApiKind {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespaced: boolean;
}

/** What a cluster serves by default. `*` marks a cluster-wide kind, and `@` the first minor that has it. */
const BUILT_IN: Readonly<Record<string, string>> = {
  v1:
    "Binding *ComponentStatus ConfigMap Endpoints Event LimitRange *Namespace *Node *PersistentVolume " +
    "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
  "admissionregistration.k8s.io/v1":
    "*MutatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding " +
    "*ValidatingWebhookConfiguration",
  "apiextensions.k8s.io/v1": "*CustomResourceDefinition",
  "apiregistration.k8s.io/v1": "*APIService",
  "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
  "authentication.k8s.io/v1": "*SelfSubjectReview *TokenReview",
  "authorization.k8s.io/v1":
    "LocalSubjectAccessReview *SelfSubjectAccessReview *SelfSubjectRulesReview *SubjectAccessReview",
  "autoscaling/v1": "HorizontalPodAutoscaler",
  "autoscaling/v2": "HorizontalPodAutoscaler",
  "batch/v1": "CronJob Job",
  "certificates.k8s.io/v1": "*CertificateSigningRequest",
  "coordination.k8s.io/v1": "Lease",
  "discovery.k8s.io/v1": "EndpointSlice",
  "events.k8s.io/v1": "Event",
  "flowcontrol.apiserver.k8s.io/v1": "*FlowSchema *PriorityLevelConfiguration",
  "networking.k8s.io/v1": "Ingress *IngressClass NetworkPolicy *IPAddress@33 *ServiceCIDR@33",
  "node.k8s.io/v1": "*RuntimeClass",
  "policy/v1": "PodDisruptionBudget",
  "rbac.authorization.k8s.io/v1": "*ClusterRole *ClusterRoleBinding Role RoleBinding",
  "resource.k8s.io/v1": "*DeviceClass@34 ResourceClaim@34 ResourceClaimTemplate@34 *ResourceSlice@34",
  "scheduling.k8s.io/v1": "*PriorityClass",
  "storage.k8s.io/v1":
    "*CSIDriver *CSINode CSIStorageCapacity *StorageClass *VolumeAttachment *VolumeAttributesClass@34",
};

/** For a cluster that is yet to be made. */
export function builtInKinds(kubernetesVersion: string): ApiKind[] {
  return Object.entries(BUILT_IN).flatMap(([apiVersion, kinds]) =>
    kinds.split(" ").flatMap((entry) => {
      const [, wide, kind = "", since = 0] = /^(\*?)(\w+)(?:@(\d+))?$/.exec(entry) ?? [];
      return Number(since) <= minorNumber(kubernetesVersion) ? { apiVersion, kind, namespaced: !wide } : [];
    }),
  );
}

interface Definition {
  readonly group?: string;
  readonly scope?: string;
  readonly names?: { readonly kind?: string };
  readonly versions?: readonly { readonly name: string; readonly served?: boolean }[];
}

/** What the CRDs among `objects` will serve. */
export function definedKinds(objects: readonly KubeObject[]): ApiKind[] {
  return objects.filter(isCrd).flatMap(({ spec }) => {
    const { group, scope, names, versions = [] } = (spec ?? {}) as Definition;
    return versions
      .filter(({ served }) => served)
      .map(({ name }) => ({
        apiVersion: `${group}/${name}`,
        kind: names?.kind ?? "",
        namespaced: scope !== "Cluster",
      }));
  });
}

export const kindKey = ({ apiVersion, kind }: Pick<ApiKind, "apiVersion" | "kind">): string => `${apiVersion}/${kind}`;

/** Each once, in an order that does not depend on who listed them. */
export function distinctKinds(kinds: readonly ApiKind[]): ApiKind[] {
  const byKey = new Map(kinds.map((kind) => [kindKey(kind), kind]));
  return [...byKey.keys()].sort().map((key) => byKey.get(key) as ApiKind);
}
