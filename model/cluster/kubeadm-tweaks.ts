import type { KubeObject } from "../phase/kube-object";
import type { ClusterSettings } from "./kubeadm-settings";
import { API_ADDRESS_ANNOTATION } from "./network";
import type { Tweak } from "./state";
import type { LiveDeployment } from "../phase/live-objects";

const NO_BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";
const HARD_RULE = "requiredDuringSchedulingIgnoredDuringExecution";

/** The objects of kubeadm's that we adjust. It writes them anew at each upgrade. */
export interface KubeadmObjects {
  readonly nodes: readonly KubeObject[];
  readonly coredns?: KubeObject;
  readonly corefile?: string;
  readonly kubeProxy?: KubeObject;
}

function templateOf(workload: KubeObject): LiveDeployment["spec"]["template"] {
  return (workload.spec as LiveDeployment["spec"]).template;
}

/** With several nodes, losing one must not take both DNS pods. With one, the rule would leave a pod pending. */
function spreadDns(coredns: KubeObject, wanted: boolean): Tweak[] {
  if (Boolean(templateOf(coredns).spec?.affinity?.podAntiAffinity?.[HARD_RULE]) === wanted) return [];
  const rule = { labelSelector: { matchLabels: { "k8s-app": "kube-dns" } }, topologyKey: "kubernetes.io/hostname" };
  const affinity = { podAntiAffinity: { [HARD_RULE]: wanted ? [rule] : null } };
  return [{ resource: "deployment", name: "coredns", patch: { spec: { template: { spec: { affinity } } } } }];
}

/** kubeadm's Corefile uses the cache's `disable` option, on which CoreDNS before 1.9.4 crashes. */
function suitOldDns(coredns: KubeObject, corefile: string): Tweak[] {
  const isOld = /:v?1\.([0-8]\.\d+|9\.[0-3])$/.test(templateOf(coredns).spec?.containers[0]?.image ?? "");
  const Corefile = corefile.replace(/^\s*disable (success|denial) .*\n/gm, "");
  return isOld && Corefile !== corefile
    ? [{ resource: "configmap", name: "coredns", patch: { data: { Corefile } } }]
    : [];
}

/** A pod keeps the /etc/hosts that it started with, so kube-proxy restarts when the API moves to or from a VIP. */
function followApi(kubeProxy: KubeObject, { apiAddress, addresses }: ClusterSettings): Tweak[] {
  const known = templateOf(kubeProxy).metadata?.annotations?.[API_ADDRESS_ANNOTATION];
  if (known === undefined ? Object.values(addresses).includes(apiAddress) : known === apiAddress) return [];
  const metadata = { annotations: { [API_ADDRESS_ANNOTATION]: apiAddress } };
  return [{ resource: "daemonset", name: "kube-proxy", patch: { spec: { template: { metadata } } } }];
}

/** JSON merge patches, for what is not yet as wanted. */
export function pendingTweaks(objects: KubeadmObjects, settings: ClusterSettings, nodeCount: number): Tweak[] {
  const { nodes, coredns, corefile, kubeProxy } = objects;
  const unlabel = { metadata: { labels: { [NO_BALANCER_LABEL]: null } } };
  return [
    ...nodes
      .filter(({ metadata }) => metadata.labels?.[NO_BALANCER_LABEL] !== undefined)
      .map(({ metadata }) => ({ resource: "node", name: metadata.name, patch: unlabel })),
    ...(coredns && corefile ? suitOldDns(coredns, corefile) : []),
    ...(coredns ? spreadDns(coredns, nodeCount > 1) : []),
    ...(kubeProxy ? followApi(kubeProxy, settings) : []),
  ];
}
