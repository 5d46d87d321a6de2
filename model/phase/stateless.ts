// Which objects can be deleted with no loss of data. Any that is not known to be one of them holds data.
import type { KubeObject } from "./kube-object";

/** By API group. All that they hold is declared, or is made again by their controller. */
const STATELESS: Readonly<Record<string, string>> = {
  "": "ConfigMap Endpoints LimitRange Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
  apps: "DaemonSet Deployment ReplicaSet StatefulSet",
  autoscaling: "HorizontalPodAutoscaler",
  batch: "CronJob Job",
  policy: "PodDisruptionBudget",
  "admissionregistration.k8s.io":
    "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
    "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
  "apiregistration.k8s.io": "APIService",
  "coordination.k8s.io": "Lease",
  "discovery.k8s.io": "EndpointSlice",
  "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
  "networking.k8s.io": "Ingress IngressClass NetworkPolicy",
  "node.k8s.io": "RuntimeClass",
  "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
  "scheduling.k8s.io": "PriorityClass",
  "storage.k8s.io": "CSIDriver StorageClass VolumeAttributesClass",
  "argoproj.io": "AppProject",
  "cert-manager.io": "Certificate ClusterIssuer Issuer",
  "cilium.io": "CiliumClusterwideNetworkPolicy CiliumNetworkPolicy",
  "gateway.networking.k8s.io": "Gateway GatewayClass GRPCRoute HTTPRoute ReferenceGrant TCPRoute TLSRoute UDPRoute",
  "monitoring.coreos.com":
    "Alertmanager AlertmanagerConfig PodMonitor Probe Prometheus PrometheusRule ScrapeConfig ServiceMonitor",
  "snapshot.storage.k8s.io": "VolumeSnapshotClass",
};

interface ClaimOwner {
  readonly replicas?: number;
  readonly persistentVolumeClaimRetentionPolicy?: Partial<Record<"whenDeleted" | "whenScaled", string>>;
}

/** A StatefulSet's field, which Prometheus and Alertmanager hand on to theirs. */
export function deletesClaims({ spec }: KubeObject, when: "whenDeleted" | "whenScaled"): boolean {
  return (spec as ClaimOwner | undefined)?.persistentVolumeClaimRetentionPolicy?.[when] === "Delete";
}

export function isStatelessKind({ apiVersion, kind }: KubeObject): boolean {
  const group = apiVersion.split("/").slice(0, -1).join();
  return Object.hasOwn(STATELESS, group) && STATELESS[group]?.split(" ").includes(kind) === true;
}

export function holdsData(object: KubeObject): boolean {
  return !isStatelessKind(object) || deletesClaims(object, "whenDeleted");
}

export function scalesClaimsAway(before: KubeObject, after: KubeObject): boolean {
  const [from = 1, to = from] = [before, after].map(({ spec }) => (spec as ClaimOwner | undefined)?.replicas);
  return to < from && deletesClaims(after, "whenScaled");
}
