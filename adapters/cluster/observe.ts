import { parse } from "yaml";
import { internalAddressOf } from "../../model/contract/names";
import { NestorError, Unreachable } from "../../model/common/errors";
import type { KubeObject } from "../../model/phase/kube-object";
import { isOwnPool, POOL_NAME, POOL_RESOURCES } from "../../model/cluster/address-pool";
import { whyForeign, type NetworkObjects } from "../../model/cluster/adopted";
import { ciliumVersionOf, keepingCilium, keepingClusterName } from "../../model/cluster/cilium";
import { cniAmong } from "../../model/cluster/fixed-settings";
import { remarking } from "../../model/cluster/node-marks";
import { DRAINED_ANNOTATION } from "../../model/cluster/removal";
import { recordedSettings, SETTINGS_RECORD } from "../../model/cluster/stored-settings";
import type { LiveNode } from "../../model/phase/live-objects";
import { namesOf } from "../../model/cluster/hosts";
import { API_NAME } from "../../model/cluster/kubeadm-settings";
import { pendingTweaks } from "../../model/cluster/kubeadm-tweaks";
import { HASH_ANNOTATION } from "../../model/cluster/network";
import { ENFORCER } from "../../model/cluster/policy-enforcer";
import { keepingVersion } from "../../model/topology/versions";
import { KUBERNETES_REGISTRY } from "../../model/upstream/images/cluster";
import type {
  ApiView,
  ClusterConfiguration,
  ClusterView,
  HostsView,
  NodeSummary,
  NodeState,
} from "../../model/cluster/state";
import { factsReader } from "../ansible/node-state";
import { settingsOf } from "../ansible/variables";
import type { Stack } from "../stack";
import { readRecord, requireRecord } from "../stack/identity-record";
import type { Kubectl } from "../kube/kubectl";
import { runOnNode } from "../hosts/ssh";
import { packageSourcesOf } from "../ansible/package-sources";
import { eventually } from "../system/wait";
import { outsideEtcd } from "./etcd";
import { readFlagFiles } from "./flag-files";
import type { Session, Work } from "./session";
import { LONGEST_ORPHAN_SECONDS } from "./settle";

const SYSTEM = "kube-system";

async function readNode(
  { stack, log, patienceSeconds = LONGEST_ORPHAN_SECONDS }: Work,
  node: string,
): Promise<NodeState | undefined> {
  try {
    const { command, input } = factsReader();
    const options = { sudo: true, input, timeoutSeconds: patienceSeconds };
    return JSON.parse(await runOnNode(stack, node, command, options)) as NodeState;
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
  const { hash } = await packageSourcesOf(stack, settings).catch(() => ({ hash: "" }));
  const flagFiles =
    earlier?.flagFiles ??
    (await Promise.resolve(stack)
      .then(readFlagFiles)
      .catch(() => undefined));
  return { topology: stack.topology, record, settings, sourcesHash: hash, flagFiles, nodes: new Map(states.flat()) };
}

function summaryOf({ metadata, spec, status }: LiveNode): NodeSummary {
  return {
    name: metadata.name,
    kubeletVersion: /\d+\.\d+\.\d+/.exec(status?.nodeInfo?.kubeletVersion ?? "")?.[0] ?? "",
    ready: status?.conditions?.some(({ type, status: value }) => type === "Ready" && value === "True") ?? false,
    control: metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined,
    address: internalAddressOf({ status }) ?? "",
    podSubnet: spec.podCIDR,
    drained: metadata.annotations?.[DRAINED_ANNOTATION] !== undefined,
  };
}

export async function liveNodesOf(kubectl: Kubectl): Promise<NodeSummary[]> {
  return (await kubectl.list<LiveNode>("nodes")).map(summaryOf);
}

type SystemObject = KubeObject & { readonly data?: Record<string, string> };

export interface SystemObjects extends Pick<ApiView, "recorded">, NetworkObjects {
  readonly cni?: string;
  find(kind: string, name: string): SystemObject | undefined;
}

const SYSTEM_OBJECTS = [
  ...["kubeadm-config", "coredns", "cilium-config", SETTINGS_RECORD].map((name) => ({ resource: "configmap", name })),
  ...["kube-proxy", "cilium", ENFORCER].map((name) => ({ resource: "daemonset.apps", name })),
  { resource: "deployment.apps", name: "coredns" },
];

export async function readSystemObjects(kubectl: Kubectl): Promise<SystemObjects> {
  const found = await Promise.all(
    SYSTEM_OBJECTS.map((ref) => kubectl.get<SystemObject>({ ...ref, namespace: SYSTEM })),
  );
  const items = found.filter((object) => object !== undefined);
  const find: SystemObjects["find"] = (kind, name) =>
    items.find((object) => object.kind === kind && object.metadata.name === name);
  const stored = find("ConfigMap", "kubeadm-config")?.data?.ClusterConfiguration;
  return {
    find,
    cilium: find("DaemonSet", "cilium"),
    enforcer: find("DaemonSet", ENFORCER),
    ciliumConfig: find("ConfigMap", "cilium-config")?.data,
    configuration: stored ? (parse(stored) as ClusterConfiguration) : undefined,
    recorded: recordedSettings(find("ConfigMap", SETTINGS_RECORD)),
    cni: cniAmong(items.flatMap(({ kind, metadata }) => (kind === "DaemonSet" ? metadata.name : []))),
  };
}

/** Why nestor leaves the pod network to its owner, if it does. */
export async function foreignNetworkOf(stack: Stack, kubectl: Kubectl): Promise<string | undefined> {
  return readRecord(stack)?.adopted ? whyForeign(await readSystemObjects(kubectl)) : undefined;
}

/** The objects that have the name of nestor's pool, whoever made them. */
export async function readPoolNamesakes(kubectl: Kubectl): Promise<KubeObject[]> {
  const found = POOL_RESOURCES.map((resource) => kubectl.get({ resource, name: POOL_NAME }, { managedFields: true }));
  return (await Promise.all(found)).filter((object) => object !== undefined);
}

export async function readPool(kubectl: Kubectl, { settings }: HostsView): Promise<KubeObject[]> {
  if (settings.cni !== "cilium") return [];
  return (await readPoolNamesakes(kubectl)).filter(isOwnPool);
}

export async function readApi(session: Session, hosts: HostsView): Promise<ClusterView> {
  const { kubectl } = session;
  const [nodes, system, pool] = await Promise.all([
    kubectl.list<LiveNode>("nodes"),
    readSystemObjects(kubectl),
    readPool(kubectl, hosts),
  ]);
  const { find, configuration, recorded, cilium, enforcer, ciliumConfig } = system;
  if (!configuration) throw new NestorError(`the cluster has no ConfigMap ${SYSTEM}/kubeadm-config`);
  const { kubernetesVersion, controlPlaneEndpoint, etcd, dns } = configuration;
  const ciliumVersion = ciliumVersionOf(cilium);
  const objects = {
    nodes,
    coredns: find("Deployment", "coredns"),
    corefile: find("ConfigMap", "coredns")?.data?.Corefile,
    kubeProxy: find("DaemonSet", "kube-proxy"),
  };
  const liveNodes = nodes.map(summaryOf);
  const drainedControls = namesOf(liveNodes.filter(({ control, drained }) => control && drained));
  const unmarked = hosts.topology.nodes.flatMap((declared) => {
    const live = nodes.find(({ metadata }) => metadata.name === declared.name);
    const change = live && remarking(live, declared);
    return change ? { node: declared.name, finding: change.finding, fields: change.fields } : [];
  });
  const version = kubernetesVersion.replace(/^v/, "");
  // The record may be behind the cluster, or be from before it had a version.
  const topology = keepingClusterName(
    keepingCilium(keepingVersion(hosts.topology, version), ciliumVersion),
    ciliumConfig,
  );
  return {
    ...hosts,
    topology,
    settings: { ...hosts.settings, version: topology.kubernetesVersion, ciliumVersion: topology.ciliumVersion },
    liveNodes,
    expelled: await outsideEtcd(session, hosts, drainedControls),
    version,
    endpoint: controlPlaneEndpoint || `${API_NAME}:${hosts.settings.apiPort}`,
    hasEndpoint: Boolean(controlPlaneEndpoint),
    configuration,
    recorded,
    unmarked,
    pool,
    foreignNetwork: hosts.record.adopted ? whyForeign(system) : undefined,
    ciliumVersion,
    ciliumConfig,
    ciliumMtu: Number(ciliumConfig?.mtu) || undefined,
    ciliumHash: cilium && (cilium.metadata.annotations?.[HASH_ANNOTATION] ?? ""),
    enforcerHash: enforcer?.metadata.annotations?.[HASH_ANNOTATION],
    pinnedImages: Object.entries({ etcd: etcd?.local?.imageTag, "coredns/coredns": dns?.imageTag }).flatMap(
      ([name, tag]) => (tag ? `${KUBERNETES_REGISTRY}/${name}:${tag}` : []),
    ),
    tweaks: pendingTweaks(objects, hosts.settings, hosts.topology.nodes),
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
  test: (node: NodeSummary) => boolean,
): Promise<void> {
  const look = async (): Promise<void> => {
    const passing = (await liveNodesOf(kubectl)).filter(test).map(({ name }) => name);
    const late = names.filter((name) => !passing.includes(name));
    if (late.length > 0) throw new NestorError(`${late.join(", ")} is not. \`journalctl -u kubelet\` there tells why.`);
  };
  return eventually(`${names.join(", ")} to be ${condition}`, 300, look, 300);
}
