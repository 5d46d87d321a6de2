import { image } from "../../../model/upstream/images";
import { refOf, resourceOf, type KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import { bindingOf, grant, manifest, serviceOf } from "../../bricks/manifests";
import { deploymentOf, rolledOut, type Probe } from "../../bricks/workload";

const server = { namespace: "kube-system", name: "metrics-server" };
const [group, version] = ["metrics.k8s.io", "v1beta1"];
const PORT = 10250;
const READ = ["get", "list", "watch"];

const apiService = manifest(
  "APIService",
  { name: `${version}.${group}` },
  {
    spec: {
      group,
      version,
      service: server,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  },
);

function access(): KubeObject[] {
  const aggregated = Object.fromEntries(
    ["view", "edit", "admin"].map((role) => [`rbac.authorization.k8s.io/aggregate-to-${role}`, "true"]),
  );
  return [
    manifest("ServiceAccount", server, {}),
    ...grant(server, { name: "system:metrics-server" }, [
      { apiGroups: [""], resources: ["nodes/metrics"], verbs: ["get"] },
      { apiGroups: [""], resources: ["nodes", "pods"], verbs: READ },
    ]),
    bindingOf(
      { name: "metrics-server:system:auth-delegator" },
      { kind: "ClusterRole", name: "system:auth-delegator" },
      server,
    ),
    bindingOf(
      { ...server, name: "metrics-server-auth-reader" },
      { kind: "Role", name: "extension-apiserver-authentication-reader" },
      server,
    ),
    manifest(
      "ClusterRole",
      { name: "system:aggregated-metrics-reader", labels: aggregated },
      { rules: [{ apiGroups: [group], resources: ["nodes", "pods"], verbs: READ }] },
    ),
  ];
}

function deployment(topology: Topology): KubeObject {
  const answers = (path: string): Probe["httpGet"] => ({ path, port: "https", scheme: "HTTPS" });
  return deploymentOf({
    ...server,
    image: image(topology, "metrics-server"),
    uid: 1000,
    serviceAccount: server.name,
    replicas: topology.replicas[server.name],
    args: [
      "--cert-dir=/tmp",
      `--secure-port=${PORT}`,
      "--metric-resolution=15s",
      "--kubelet-preferred-address-types=InternalIP",
      "--kubelet-use-node-status-port",
      // kubeadm's kubelets sign their own serving certificates.
      "--kubelet-insecure-tls",
    ],
    ports: { https: PORT },
    mounts: { tmp: { path: "/tmp" } },
    probe: { httpGet: answers("/livez") },
    // Ready from its second scrape on, which is its first figure: there is no fixed delay.
    container: {
      readinessProbe: { httpGet: answers("/readyz"), periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 30 },
    },
    resources: { cpu: "100m", memory: "200Mi", memoryLimit: "1Gi" },
    pod: { priorityClassName: "system-cluster-critical" },
  });
}

export const phase: PhaseDefinition = {
  name: "metrics-server",
  level: "Run",
  slow: true,
  images: {
    "metrics-server":
      "registry.k8s.io/metrics-server/metrics-server:v0.8.0@sha256:89258156d0e9af60403eafd44da9676fd66f600c7934d468ccc17e42b199aee2",
  },
  maxReplicas: { "metrics-server": 2 },
  // prettier-ignore
  endpoints: () => [
    { id: "metrics-server", title: "Metrics API", purpose: "CPU and memory figures for kubectl top", rank: 7,
      namespace: "kube-system", service: "metrics-server", port: 443, protocol: "https" },
  ],
  plan(topology) {
    const objects = [...access(), deployment(topology), serviceOf(server, server.name, { https: 443 }), apiService];
    const kinds = new Map(objects.map((object) => [resourceOf(object), object.metadata.namespace]));
    return {
      perimeter: { labelled: [...kinds].map(([resource, namespace]) => ({ resource, namespace })) },
      steps: [{ kind: "objects", objects }],
      gate: {
        checks: [
          rolledOut(server),
          { kind: "condition", object: refOf(apiService), type: "Available" },
          { kind: "api-list", path: `/apis/${group}/${version}/nodes` },
        ],
        timeoutSeconds: 240,
      },
    };
  },
};
