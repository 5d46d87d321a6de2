import type { KubeObject } from "../phase/kube-object";
import { CONTROL_PLANE_ROLE, DEFAULT_DOMAIN, takesPods, type Tuning } from "../topology/tuning";
import type { TopologyNode } from "../topology/types";
import type { ClusterSettings } from "./kubeadm-settings";
import { API_ADDRESS_ANNOTATION } from "./network";
import type { Tweak } from "./state";
import type { LiveDeployment } from "../phase/live-objects";

const NO_BALANCER_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers";
/** On CoreDNS's pods: the site's settings that they started with. */
const DNS_ANNOTATION = "nestor/dns";
/** The servers of the root zone, which kubeadm's Corefile has first. */
const FORWARD = /(?<=^\.:53 \{[^]*?)^(\s*forward \. )([^{\n]*[^{\s])/m;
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

export function upstreamsIn(corefile: string): string[] {
  return (FORWARD.exec(corefile)?.[2]?.split(/\s+/) ?? []).filter((server) => !server.startsWith("/"));
}

/** The platform's own names end in cluster.local, so that zone is served beside the site's. */
function withBothDomains(corefile: string, domain: string | undefined): string {
  const zones = `kubernetes ${domain} in-addr.arpa`;
  return domain ? corefile.replace(zones, `kubernetes ${domain} ${DEFAULT_DOMAIN} in-addr.arpa`) : corefile;
}

/** The pods are replaced one by one, since CoreDNS takes minutes to notice a new Corefile. */
function tuneDns(coredns: KubeObject, corefile: string, { clusterDomain, upstreamDns }: Tuning): Tweak[] {
  const known = templateOf(coredns).metadata?.annotations?.[DNS_ANNOTATION];
  const wanted = [clusterDomain ?? [], upstreamDns].flat().join(" ") || undefined;
  if (known === undefined && wanted === undefined) return [];
  const key = upstreamDns.length > 0 || !clusterDomain ? "network.upstream_dns" : "network.cluster_domain";
  const servers = upstreamDns.join(" ") || "/etc/resolv.conf";
  const Corefile = withBothDomains(corefile, clusterDomain).replace(FORWARD, `$1${servers}`);
  const restart = (mark: string | null): Tweak => {
    const template = { metadata: { annotations: { [DNS_ANNOTATION]: mark } } };
    return { resource: "deployment", name: "coredns", patch: { spec: { template } }, key };
  };
  if (Corefile === corefile) return known === wanted ? [] : [restart(wanted ?? null)];
  return [{ resource: "configmap", name: "coredns", patch: { data: { Corefile } }, key }];
}

/** A pod keeps the /etc/hosts that it started with, so kube-proxy restarts when the API moves to or from a VIP. */
function followApi(kubeProxy: KubeObject, { apiAddress, addresses }: ClusterSettings): Tweak[] {
  const known = templateOf(kubeProxy).metadata?.annotations?.[API_ADDRESS_ANNOTATION];
  if (known === undefined ? Object.values(addresses).includes(apiAddress) : known === apiAddress) return [];
  const metadata = { annotations: { [API_ADDRESS_ANNOTATION]: apiAddress } };
  return [{ resource: "daemonset", name: "kube-proxy", patch: { spec: { template: { metadata } } } }];
}

/** JSON merge patches, for what is not yet as wanted. */
export function pendingTweaks(
  objects: KubeadmObjects,
  settings: ClusterSettings,
  declared: readonly TopologyNode[],
): Tweak[] {
  const { nodes, coredns, corefile, kubeProxy } = objects;
  const unlabel = { metadata: { labels: { [NO_BALANCER_LABEL]: null } } };
  const labelled = declared.filter(({ labels }) => NO_BALANCER_LABEL in labels).map(({ name }) => name);
  const dnsHosts = declared.filter((node) => takesPods(node, CONTROL_PLANE_ROLE));
  return [
    ...nodes
      .filter(({ metadata }) => metadata.labels?.[NO_BALANCER_LABEL] !== undefined && !labelled.includes(metadata.name))
      .map(({ metadata }) => ({ resource: "node", name: metadata.name, patch: unlabel })),
    ...(coredns && corefile ? tuneDns(coredns, corefile, settings.tuning) : []),
    ...(coredns ? spreadDns(coredns, dnsHosts.length > 1) : []),
    ...(kubeProxy ? followApi(kubeProxy, settings) : []),
  ];
}
