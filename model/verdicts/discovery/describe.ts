import { LAYER_PHASES, withNeeds } from "../../topology/graph";
import { isIpv4 } from "../../topology/addresses";
import { DEDICATED_TAINT, isUnset } from "../../topology/tuning";
import { withValue } from "../../topology-file/edit";
import type { NodeEntry, TopologyFile } from "../../topology-file/schema";
import type { Kind, Topology } from "../../topology/types";
import type { Observation, ObservedNode } from "./observation";

export function nodeEntryOf(node: ObservedNode, kind: Kind): NodeEntry {
  const { name, roles, address, labels, taints = [] } = node;
  const marks = Object.entries({ labels, taints }).filter(([, value]) => !isUnset(value));
  return { name, roles: [...roles], address: kind === "prod" ? address : undefined, ...Object.fromEntries(marks) };
}

function isDedicated({ roles, taints }: ObservedNode): boolean {
  return roles.includes("control") && taints?.includes(DEDICATED_TAINT) === true;
}

/** Without the taint that `dedicated_control_nodes` stands for. */
function undedicated(node: ObservedNode): ObservedNode {
  return isDedicated(node) ? { ...node, taints: node.taints?.filter((taint) => taint !== DEDICATED_TAINT) } : node;
}

function balancerOf(
  { nodes, endpoint }: Observation,
  known?: Topology,
): NonNullable<TopologyFile["network"]>["control_plane_lb"] {
  if (known?.network.balancer) return known.network.balancer;
  if (nodes.filter(({ roles }) => roles.includes("control")).length < 2) return undefined;
  // Whatever carries that address today, nestor does not manage it.
  return { mode: "external", vip: endpoint && isIpv4(endpoint) ? endpoint : undefined };
}

/** `known` is the cluster's stack, if it has one. It gives what no API shows: the driver, the supply, the balancer. */
export function topologyFileOf(seen: Observation, known?: Topology): TopologyFile {
  const kind = known?.kind ?? "prod";
  const balancer = balancerOf(seen, known);
  const network = {
    cni: seen.cni,
    pod_cidr: seen.podCidr,
    service_cidr: seen.serviceCidr,
    control_plane_endpoint: balancer && !balancer.vip && kind === "prod" ? seen.endpoint : undefined,
    control_plane_lb: balancer,
  };
  const file: TopologyFile = {
    target_kind: kind,
    machines: known && { driver: known.driver, supply: known.supply },
    nodes: seen.nodes.map((node) => nodeEntryOf(undedicated(node), kind)),
    kubernetes: seen.kubernetesVersion ? { version: seen.kubernetesVersion } : undefined,
    network: Object.values(network).some(Boolean) ? network : undefined,
    storage: { backend: seen.backend ?? "local-path", osd_expected: seen.osds },
    layers: [...seen.layers],
    exposition: seen.exposition && { mode: seen.exposition },
    hardening: seen.hardened ? { enabled: true, tags: known && [...known.hardening.tags] } : undefined,
  };
  const settings = {
    ...seen.settings,
    "kubernetes.dedicated_control_nodes": seen.nodes.some(isDedicated) || undefined,
  };
  return Object.entries(settings)
    .filter(([, value]) => value !== undefined)
    .reduce((sofar, [key, value]) => withValue(sofar, key.split("."), value) as TopologyFile, file);
}

/** What the file can't say, or says unchecked. */
export function notesOn(seen: Observation, known?: Topology): string[] {
  const lacking = withNeeds(seen.layers, seen.backend ?? "local-path").filter(
    (phase) => LAYER_PHASES.includes(phase) && !seen.layers.includes(phase),
  );
  const notReady = seen.nodes.filter(({ ready }) => !ready).map(({ name }) => name);
  const notes: [applies: boolean, note: string][] = [
    [!known, "The cluster belongs to no stack here, so it is written as prod."],
    [notReady.length > 0, `Not Ready: ${notReady.join(", ")}.`],
    [lacking.length > 0, `Absent, but needed by its layers, so \`up\` would add: ${lacking.join(", ")}.`],
    [seen.hardened === undefined, "Hardening is unconfirmed: the hosts were not read."],
    [seen.cni === undefined, "The CNI is neither Cilium nor nestor's bridge."],
    [
      !!seen.otherPhases?.length,
      `Add-ons or own phases, whose files no cluster shows: ${seen.otherPhases?.join(", ")}.`,
    ],
    [seen.otherNamespaces.length > 0, `Namespaces of no phase: ${seen.otherNamespaces.join(", ")}.`],
  ];
  return notes.filter(([applies]) => applies).map(([, note]) => note);
}
