import { digestOf } from "../common/digest";
import { POLICY_IMAGE } from "../upstream/images/cluster";
import type { KubeObject } from "../phase/kube-object";
import type { ClusterSettings } from "./kubeadm-settings";
import { HASH_ANNOTATION } from "./network";
import { account, fromPod, NODE_AGENT, READ, rule, SYSTEM } from "./system-objects";

export const ENFORCER = "kube-router";
const HEALTH_PORT = 20244;
const LOCK = "/run/xtables.lock";

function podsOf({ serviceCidr }: ClusterSettings): object {
  const container = {
    name: ENFORCER,
    image: POLICY_IMAGE,
    args: [
      ...["--run-firewall=true", "--run-router=false", "--run-service-proxy=false", "--enable-cni=false"],
      `--service-cluster-ip-range=${serviceCidr}`,
      `--health-port=${HEALTH_PORT}`,
    ],
    env: [fromPod("NODE_NAME", "spec.nodeName")],
    securityContext: { capabilities: { add: ["NET_ADMIN", "NET_RAW"] } },
    startupProbe: { httpGet: { path: "/healthz", port: HEALTH_PORT }, periodSeconds: 1, failureThreshold: 300 },
    livenessProbe: { httpGet: { path: "/healthz", port: HEALTH_PORT }, periodSeconds: 30, timeoutSeconds: 10 },
    resources: { requests: { cpu: "10m", memory: "32Mi" } },
    volumeMounts: [{ name: "lock", mountPath: LOCK }],
  };
  const volumes = [{ name: "lock", hostPath: { path: LOCK, type: "FileOrCreate" } }];
  return { ...NODE_AGENT, serviceAccountName: ENFORCER, containers: [container], volumes };
}

export function enforcerHash(settings: ClusterSettings): string {
  return digestOf(podsOf(settings));
}

/** The bridge knows nothing of network policies. kube-router, with all else switched off, turns them into iptables. */
export function enforcerObjects(settings: ClusterSettings): KubeObject[] {
  const labels = { "k8s-app": ENFORCER };
  return [
    ...account(ENFORCER, [
      rule("", "namespaces pods services endpoints nodes", READ),
      rule("networking.k8s.io", "networkpolicies", READ),
      rule("discovery.k8s.io", "endpointslices", READ),
    ]),
    {
      apiVersion: "apps/v1",
      kind: "DaemonSet",
      metadata: { name: ENFORCER, namespace: SYSTEM, annotations: { [HASH_ANNOTATION]: enforcerHash(settings) } },
      spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podsOf(settings) } },
    },
  ];
}
