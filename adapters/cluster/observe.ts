import { parse } from "yaml";
import { internalAddressOf } from "../../model/contract/node-address";
import { NestorError, Unreachable } from "../../model/common/errors";
import type { KubeObject } from "../../model/phase/kube-object";
import { namesOf } from "../../model/cluster/hosts";
import { API_NAME } from "../../model/cluster/kubeadm-settings";
import { pendingTweaks } from "../../model/cluster/kubeadm-tweaks";
import { STAMP_ANNOTATION } from "../../model/cluster/network";
import { ENFORCER } from "../../model/cluster/policy-enforcer";
import { KUBERNETES_REGISTRY } from "../../model/upstream/images/cluster";
import type { ClusterView, HostsView, LiveNode, NodeState } from "../../model/cluster/state";
import { nodeStateSource } from "../ansible/node-state";
import { settingsOf } from "../ansible/variables";
import { requireRecord } from "../stack/identity-record";
import type { Kubectl } from "../kube/kubectl";
import { runOnNode } from "../hosts/ssh";
import { supplyOf } from "../ansible/site-supply";
import { eventually } from "../system/wait";
import { outsideEtcd } from "./etcd";
import type { Session, Work } from "./session";

export const DRAINED_ANNOTATION = "nestor/drained";
/** Reading a node waits for work that an earlier, killed run left going there. */
const LONGEST_ORPHAN_SECONDS = 20 * 60;
const SYSTEM = "kube-system";

interface NodeObject extends KubeObject {
  readonly spec: { readonly podCIDR?: string };
  readonly status: {
    readonly nodeInfo: { readonly kubeletVersion: string };
    readonly conditions?: readonly { readonly type: string; readonly status: string }[];
    readonly addresses?: readonly { readonly type: string; readonly address: string }[];
  };
}

interface ClusterConfiguration {
  readonly kubernetesVersion: string;
  readonly controlPlaneEndpoint?: string;
  readonly networking?: { readonly podSubnet?: string; readonly serviceSubnet?: string };
  readonly etcd?: { readonly local?: { readonly imageTag?: string } };
  readonly dns?: { readonly imageTag?: string };
}

async function readNode({ stack, log }: Work, node: string): Promise<NodeState | undefined> {
  try {
    const options = { sudo: true, input: nodeStateSource(), timeoutSeconds: LONGEST_ORPHAN_SECONDS };
    return JSON.parse(await runOnNode(stack, node, ["python3", "-"], options)) as NodeState;
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    log(error.message);
    return undefined;
  }
}

/** Reads every bound node, or takes `earlier`'s word for all but the `touched` ones. */
export async function observeHosts(
  work: Work,
  earlier?: HostsView,
  touched: readonly string[] = [],
): Promise<HostsView> {
  const { stack } = work;
  const record = requireRecord(stack);
  const states = await Promise.all(
    Object.keys(record.hosts).map(async (name) => {
      const state = earlier && !touched.includes(name) ? earlier.nodes.get(name) : await readNode(work, name);
      return state ? [[name, state] as const] : [];
    }),
  );
  const settings = await settingsOf(stack);
  // A file of the site that can't be read stops what installs, and must stop no backup or restore.
  const { stamp } = await supplyOf(stack, settings).catch(() => ({ stamp: "" }));
  return { topology: stack.topology, record, settings, supplyStamp: stamp, nodes: new Map(states.flat()) };
}

function liveNodeOf({ metadata, spec, status }: NodeObject): LiveNode {
  return {
    name: metadata.name,
    kubeletVersion: /\d+\.\d+\.\d+/.exec(status.nodeInfo.kubeletVersion)?.[0] ?? "",
    ready: status.conditions?.some(({ type, status: value }) => type === "Ready" && value === "True") ?? false,
    control: metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined,
    address: internalAddressOf({ status }) ?? "",
    podSubnet: spec.podCIDR,
    drained: metadata.annotations?.[DRAINED_ANNOTATION] !== undefined,
  };
}

export async function liveNodesOf(kubectl: Kubectl): Promise<LiveNode[]> {
  return (await kubectl.list<NodeObject>("nodes")).map(liveNodeOf);
}

async function readApi(session: Session, hosts: HostsView): Promise<ClusterView> {
  const { kubectl } = session;
  const named = [
    "cm/kubeadm-config",
    "cm/coredns",
    "deployment/coredns",
    "ds/kube-proxy",
    "ds/cilium",
    `ds/${ENFORCER}`,
  ];
  const [nodes, text] = await Promise.all([
    kubectl.list<NodeObject>("nodes"),
    kubectl.run(["get", "-n", SYSTEM, ...named, "--ignore-not-found", "-o", "json"], { timeoutSeconds: 10 }),
  ]);
  const { items } = JSON.parse(text || '{"items":[]}') as { items: (KubeObject & { data?: Record<string, string> })[] };
  const find = (kind: string, name: string): (typeof items)[number] | undefined =>
    items.find((object) => object.kind === kind && object.metadata.name === name);
  const stored = find("ConfigMap", "kubeadm-config")?.data?.ClusterConfiguration;
  if (!stored) throw new NestorError(`the cluster has no ConfigMap ${SYSTEM}/kubeadm-config`);
  const { kubernetesVersion, controlPlaneEndpoint, networking, etcd, dns } = parse(stored) as ClusterConfiguration;
  const cilium = find("DaemonSet", "cilium");
  const objects = {
    nodes,
    coredns: find("Deployment", "coredns"),
    corefile: find("ConfigMap", "coredns")?.data?.Corefile,
    kubeProxy: find("DaemonSet", "kube-proxy"),
  };
  const liveNodes = nodes.map(liveNodeOf);
  const drainedControls = namesOf(liveNodes.filter(({ control, drained }) => control && drained));
  return {
    ...hosts,
    liveNodes,
    expelled: await outsideEtcd(session, hosts, drainedControls),
    version: kubernetesVersion.replace(/^v/, ""),
    endpoint: controlPlaneEndpoint || `${API_NAME}:${hosts.settings.apiPort}`,
    hasEndpoint: Boolean(controlPlaneEndpoint),
    podCidr: networking?.podSubnet,
    serviceCidr: networking?.serviceSubnet,
    ciliumStamp: cilium && (cilium.metadata.annotations?.[STAMP_ANNOTATION] ?? ""),
    enforcerStamp: find("DaemonSet", ENFORCER)?.metadata.annotations?.[STAMP_ANNOTATION],
    pinnedImages: Object.entries({ etcd: etcd?.local?.imageTag, "coredns/coredns": dns?.imageTag }).flatMap(
      ([name, tag]) => (tag ? `${KUBERNETES_REGISTRY}/${name}:${tag}` : []),
    ),
    tweaks: pendingTweaks(objects, hosts.settings, hosts.topology.nodes.length),
  };
}

export function observeCluster(session: Session, hosts: HostsView): Promise<ClusterView> {
  return eventually("the API", 120, () => readApi(session, hosts));
}

/** Waits until each of the nodes is in the API and passes `test`. */
export function awaitNodes(
  { kubectl }: Session,
  names: readonly string[],
  condition: string,
  test: (node: LiveNode) => boolean,
): Promise<void> {
  return eventually(`${names.join(", ")} to be ${condition}`, 300, async () => {
    const passing = (await liveNodesOf(kubectl)).filter(test).map(({ name }) => name);
    const late = names.filter((name) => !passing.includes(name));
    if (late.length > 0) throw new NestorError(`${late.join(", ")} is not. \`journalctl -u kubelet\` there tells why.`);
  });
}
