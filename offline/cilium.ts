// Cilium's agent and operator with no chart, for a mirror that was filled where Cilium's own site can't be reached.
import { digestOf } from "../model/common/digest";
import { ciliumImages } from "../model/upstream/images/cluster";
import type { KubeObject } from "../model/phase/kube-object";
import { CONTROL_PLANE_ROLE } from "../model/topology/tuning";
import { CONTAINER_CAPABILITIES, type CiliumSettings } from "../model/cluster/cilium";
import { API_NAME } from "../model/cluster/kubeadm-settings";
import { account, fromPod, NODE_AGENT, READ, rule, SYSTEM } from "../model/cluster/system-objects";

const CONFIG = "cilium-config";
const CONFIG_FOLDER = "/etc/cilium";
const CGROUP_ROOT = "/run/cilium/cgroupv2";
const WRITE = [...READ, "create", "update", "patch", "delete", "deletecollection"];

const WATCHED = [
  rule("", "namespaces services pods endpoints nodes", READ),
  rule("discovery.k8s.io", "endpointslices", READ),
  rule("cilium.io", "*", WRITE),
];
const AGENT_RULES = [
  ...WATCHED,
  rule("networking.k8s.io", "networkpolicies", READ),
  rule("apiextensions.k8s.io", "customresourcedefinitions", READ),
];
const OPERATOR_RULES = [
  ...WATCHED,
  rule("", "pods", ["delete"]),
  rule("", "nodes nodes/status services/status", ["patch"]),
  rule("apiextensions.k8s.io", "customresourcedefinitions", [...READ, "create", "update"]),
  rule("coordination.k8s.io", "leases", ["create", "get", "update"]),
];

/** The node's folders, and where the agent has them. */
const FOLDERS = [
  { name: "maps", host: "/sys/fs/bpf", mountPath: "/sys/fs/bpf" },
  { name: "state", host: "/run/cilium", mountPath: "/var/run/cilium" },
  { name: "namespaces", host: "/run/netns", mountPath: "/var/run/cilium/netns" },
  { name: "networks", host: "/etc/cni/net.d", mountPath: "/host/etc/cni/net.d" },
  { name: "plugins", host: "/opt/cni/bin", mountPath: "/host/opt/cni/bin" },
  { name: "network-settings", host: "/proc/sys/net", mountPath: "/host/proc/sys/net" },
  { name: "kernel-settings", host: "/proc/sys/kernel", mountPath: "/host/proc/sys/kernel" },
];

function configurationOf(settings: CiliumSettings): Record<string, string> {
  return {
    "cluster-name": settings.cluster.name,
    "cluster-id": String(settings.cluster.id),
    ipam: "cluster-pool",
    "cluster-pool-ipv4-cidr": settings.podCidr,
    "cluster-pool-ipv4-mask-size": "24",
    "identity-allocation-mode": "crd",
    "enable-ipv6": String(settings.podCidrV6 !== undefined),
    ...(settings.podCidrV6 && { "cluster-pool-ipv6-cidr": settings.podCidrV6, "cluster-pool-ipv6-mask-size": "64" }),
    "kube-proxy-replacement": "true",
    "enable-l7-proxy": "false",
    "enable-wireguard": String(settings.encrypted),
    "write-cni-conf-when-ready": "/host/etc/cni/net.d/05-cilium.conflist",
    mtu: String(settings.mtu ?? 0),
    procfs: "/host/proc",
    "cgroup-root": `/var${CGROUP_ROOT}`,
    "operator-api-serve-addr": "127.0.0.1:9234",
    ...(settings.announces && { "enable-l2-announcements": "true" }),
    ...(settings.contained && { devices: "eth+" }),
  };
}

function program(
  name: string,
  image: string,
  command: string,
  healthPort: number,
  { apiPort }: CiliumSettings,
): object {
  const httpGet = { host: "127.0.0.1", port: healthPort, path: "/healthz" };
  return {
    name,
    image,
    command: [command, `--config-dir=${CONFIG_FOLDER}`],
    env: [
      fromPod("K8S_NODE_NAME", "spec.nodeName"),
      fromPod("CILIUM_K8S_NAMESPACE", "metadata.namespace"),
      { name: "KUBERNETES_SERVICE_HOST", value: API_NAME },
      { name: "KUBERNETES_SERVICE_PORT", value: String(apiPort) },
    ],
    startupProbe: { httpGet, periodSeconds: 2, failureThreshold: 300 },
    readinessProbe: { httpGet, periodSeconds: 30, timeoutSeconds: 5 },
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
}

const CONFIG_MOUNT = { name: "configuration", mountPath: CONFIG_FOLDER };
const CONFIG_VOLUME = { name: "configuration", configMap: { name: CONFIG } };

/** Run in the node's own namespaces, so that the mounts outlive the agent and its programs keep working. */
function onNode(name: string, image: string, script: string): object {
  const command = ["nsenter", "--cgroup=/proc/1/ns/cgroup", "--mount=/proc/1/ns/mnt", "sh", "-ec", script];
  return { name, image, command, securityContext: { privileged: true } };
}

function agentPods(settings: CiliumSettings, image: string): object {
  const mounts = FOLDERS.map(({ name, mountPath }) => ({ name, mountPath, mountPropagation: "HostToContainer" }));
  const mount = (type: string, folder: string): string =>
    `mkdir -p ${folder}; mountpoint -q ${folder} || mount -t ${type} none ${folder}`;
  const add = [...CONTAINER_CAPABILITIES, ...(settings.contained ? [] : ["SYS_MODULE", "SYS_RESOURCE", "SYSLOG"])];
  return {
    ...NODE_AGENT,
    hostPID: true,
    serviceAccountName: "cilium",
    terminationGracePeriodSeconds: 1,
    securityContext: { appArmorProfile: { type: "Unconfined" } },
    initContainers: [
      onNode("mount", image, `${mount("bpf", "/sys/fs/bpf")}; ${mount("cgroup2", CGROUP_ROOT)}`),
      { name: "plugin", image, command: ["/install-plugin.sh"], volumeMounts: mounts },
      // systemd would turn reverse path filtering on for each new interface of a pod.
      onNode("sysctl", image, "echo '-net.ipv4.conf.lxc*.rp_filter = 0' >/etc/sysctl.d/99-zzz-override_cilium.conf"),
    ],
    containers: [
      {
        ...program("cilium-agent", image, "cilium-agent", 9879, settings),
        securityContext: { capabilities: { add, drop: ["ALL"] } },
        volumeMounts: [...mounts, CONFIG_MOUNT],
      },
    ],
    volumes: [
      ...FOLDERS.map(({ name, host }) => ({ name, hostPath: { path: host, type: "DirectoryOrCreate" } })),
      CONFIG_VOLUME,
    ],
  };
}

function operatorPods(settings: CiliumSettings, image: string): object {
  const operator = program("cilium-operator", image, "cilium-operator-generic", 9234, settings);
  return {
    hostNetwork: true,
    priorityClassName: "system-cluster-critical",
    // Never that of a node which is being drained, or is gone.
    tolerations: ["node.kubernetes.io/not-ready", CONTROL_PLANE_ROLE].map((key) => ({
      key,
      operator: "Exists",
      effect: "NoSchedule",
    })),
    serviceAccountName: "cilium-operator",
    containers: [{ ...operator, ports: [{ containerPort: 9234 }], volumeMounts: [CONFIG_MOUNT] }],
    volumes: [CONFIG_VOLUME],
  };
}

/** They have the names and the selectors that the chart gives, so that either can follow the other. */
export function plainCiliumObjects(settings: CiliumSettings, version: string): KubeObject[] {
  const images = ciliumImages(version);
  const workload = (kind: string, name: string, labels: object, pods: object, more: object = {}): KubeObject => {
    const metadata = { labels, annotations: { "nestor/configuration": digestOf(settings) } };
    const spec = { ...more, selector: { matchLabels: labels }, template: { metadata, spec: pods } };
    return { apiVersion: "apps/v1", kind, metadata: { name, namespace: SYSTEM }, spec };
  };
  const operator = { "io.cilium/app": "operator", name: "cilium-operator" };
  const oneAtATime = { replicas: settings.operators, strategy: { rollingUpdate: { maxUnavailable: 1 } } };
  return [
    ...account(
      "cilium",
      settings.announces ? [...AGENT_RULES, rule("coordination.k8s.io", "leases", WRITE)] : AGENT_RULES,
    ),
    ...account("cilium-operator", OPERATOR_RULES),
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: CONFIG, namespace: SYSTEM },
      data: configurationOf(settings),
    },
    workload("DaemonSet", "cilium", { "k8s-app": "cilium" }, agentPods(settings, images.agent)),
    workload("Deployment", "cilium-operator", operator, operatorPods(settings, images.operator), oneAtATime),
  ];
}
