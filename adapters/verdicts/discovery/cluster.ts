import { EXPOSED_LABEL, endpointsOf } from "../../../model/contract";
import { signsOf, type Observation } from "../../../model/verdicts/discovery/observation";
import * as readings from "../../../model/verdicts/discovery/readings";
import { SETTINGS_RECORD } from "../../../model/cluster/stored-settings";
import { settingsIn } from "../../../model/verdicts/discovery/settings";
import { NestorError } from "../../../model/common/errors";
import { phaseRow, storagePhaseOf } from "../../../model/topology/graph";
import type { Live } from "../../../model/verdicts/health/live";
import { PHASE_LABEL, type ObjectRef } from "../../../model/phase/kube-object";
import type { PhasePlan } from "../../../model/phase";
import type { Topology } from "../../../model/topology/types";
import type { KubeClient } from "../../kube/client";
import type { Kubectl } from "../../kube/kubectl";
import type { LiveConfigMap, LiveNode, LivePod } from "../../../model/phase/live-objects";

/** A topology with every layer of one backend, and its plans. */
export interface Variant {
  readonly topology: Topology;
  readonly plans: ReadonlyMap<string, PhasePlan>;
}

/** A stopped cluster costs the first wait alone. Once it has answered, a large one gets time. */
const SECONDS = { first: 8, later: 30 };
const SYSTEM = "kube-system";
const CONFIG_MAPS = ["kubeadm-config", "coredns", SETTINGS_RECORD];
const BUILT_IN_NAMESPACES = ["default", SYSTEM, "kube-public", "kube-node-lease", "cilium-secrets"];

/** Reads the nodes, which also shows that the cluster answers. */
export async function readNodes(kubectl: Kubectl): Promise<LiveNode[]> {
  const nodes = await kubectl.within(() => SECONDS.first).list<LiveNode>(["nodes"]);
  if (nodes.length === 0) throw new NestorError("The cluster has no node, so it has no topology yet.");
  return nodes;
}

async function layersOn(client: KubeClient, variants: readonly Variant[], namespaces: string[]): Promise<string[]> {
  const exists = async (ref: ObjectRef): Promise<boolean> =>
    (!ref.namespace || namespaces.includes(ref.namespace)) && (await client.get(ref)) !== undefined;
  const signs = [...signsOf(variants.map(({ plans }) => plans))];
  const found = await Promise.all(signs.map(([, refs]) => Promise.all(refs.map(exists))));
  return signs.filter((_, index) => found[index]?.includes(true)).map(([phase]) => phase);
}

/** kube-proxy beside no other network agent is what the bridge CNI looks like from the API. */
function cniOf(daemonSets: readonly Live[]): Observation["cni"] {
  const names = daemonSets.map(({ metadata }) => metadata.name);
  if (names.includes("cilium")) return "cilium";
  const hasAgent = names.some((name) => /calico|canal|flannel|weave|antrea|kindnet|kube-router|ovn/.test(name));
  return names.includes("kube-proxy") && !hasAgent ? "bridge" : undefined;
}

/** Read-only. It reads no Secret, and no host. */
export async function discoverCluster(kubectl: Kubectl, variants: readonly Variant[]): Promise<Observation> {
  const nodes = await readNodes(kubectl);
  const client = kubectl.within(() => SECONDS.later);
  const listed = await client.list<Live>(["namespaces", "daemonsets.apps", "services"]);
  const ofKind = <T extends Live>(kind: string): T[] => listed.filter((object) => object.kind === kind) as T[];
  const namespaces = ofKind("Namespace").map(({ metadata }) => metadata.name);
  const [layers, [kubeadm, dns, record], osdPods, exposedPods] = await Promise.all([
    layersOn(client, variants, namespaces),
    Promise.all(
      CONFIG_MAPS.map((name) => client.get<LiveConfigMap>({ resource: "configmap", namespace: SYSTEM, name })),
    ),
    client.list<LivePod>(["pods"], { selector: "app=rook-ceph-osd" }),
    client.list<LivePod>(["pods"], { selector: EXPOSED_LABEL }),
  ]);
  const backend = layers.includes("ceph")
    ? "ceph"
    : layers.includes(storagePhaseOf("local-path"))
      ? "local-path"
      : undefined;
  const endpoints = variants
    .flatMap(({ topology }) => endpointsOf(topology))
    .filter(({ phase }) => layers.includes(phase));
  const owned = variants.flatMap(({ plans }) =>
    [...plans.values()].flatMap(({ perimeter }) => perimeter.namespaces ?? []),
  );
  const phaseOf = new Map(ofKind("Namespace").map(({ metadata }) => [metadata.name, metadata.labels?.[PHASE_LABEL]]));
  const foreign = namespaces.filter((name) => ![...BUILT_IN_NAMESPACES, ...owned].includes(name));
  return {
    nodes: readings.nodesIn(nodes, osdPods),
    layers,
    backend,
    osds: backend === "ceph" ? osdPods.length || undefined : undefined,
    exposition: readings.expositionIn(endpoints, ofKind("Service"), exposedPods),
    kubernetesVersion: readings.versionIn(nodes),
    cni: cniOf(ofKind("DaemonSet")),
    ...readings.kubeadmSettingsIn(kubeadm),
    settings: settingsIn(kubeadm, dns, record),
    otherPhases: [...new Set(foreign.flatMap((name) => phaseOf.get(name) ?? []))].filter((name) => !phaseRow(name)),
    otherNamespaces: foreign.filter((name) => !phaseOf.get(name)),
  };
}
