// When a backup may be restored.
import { cniAmong, fixedSettings } from "../cluster/fixed-settings";
import { Refusal } from "../common/errors";
import { markerOf, type IdentityRecord } from "../hosts/identity";
import type { HostFacts } from "../hosts/preflight";
import { workerNodes } from "../topology/nodes";
import { recordedPhases, type StateResource } from "../engine/state";
import { storagePhaseOf } from "../topology/graph";
import type { Backend, Topology } from "../topology/types";
import { keepingVersion, minorNumber, OLDEST_MOUNTED_MINOR } from "../topology/versions";
import type { Manifest } from "./catalogue";

function refusal(problems: readonly string[], remedy: string): Refusal {
  return new Refusal(`the backup can't be restored:${problems.map((it) => `\n  ${it}`).join("")}\n${remedy}`);
}

type SavedState = { readonly resources?: readonly StateResource[] };

/** Undefined where no phase tells. */
function backendIn({ resources = [] }: SavedState): Backend | undefined {
  const mounted = recordedPhases(resources).map(({ name }) => name);
  return (["ceph", "local-path"] as const).find((backend) => mounted.includes(storagePhaseOf(backend)));
}

/** Why the backup can't be restored onto this topology, one line each. */
export function restoreObstacles(
  topology: Topology,
  manifest: Manifest,
  record: IdentityRecord,
  state: SavedState = {},
): string[] {
  const { version, podCidr, serviceCidr, clusterDomain, endpoint, daemonSets = [] } = manifest;
  const networking = { podSubnet: podCidr, serviceSubnet: serviceCidr, dnsDomain: clusterDomain };
  const configuration = { kubernetesVersion: version, controlPlaneEndpoint: endpoint, networking };
  const fixed = [
    ["the stack's name", record.stack, topology.stack],
    ["machines.driver", record.driver, topology.driver],
    ["storage.backend", backendIn(state), topology.storage.backend],
    ["kubernetes.version", version, keepingVersion(topology, version).kubernetesVersion],
    ...fixedSettings(topology, { configuration, cni: cniAmong(daemonSets) }),
  ];
  const tooOld = `it is of Kubernetes ${version}, and nestor creates clusters of 1.${OLDEST_MOUNTED_MINOR} or later`;
  return [
    ...fixed.flatMap(([key, was, is]) => (was && was !== is ? `${key} is ${is}, and the backup needs ${was}` : [])),
    ...(minorNumber(version) < OLDEST_MOUNTED_MINOR ? [tooOld] : []),
  ];
}

export function refuseUnfitTopology(
  topology: Topology,
  manifest: Manifest,
  record: IdentityRecord,
  state?: SavedState,
): void {
  const problems = restoreObstacles(topology, manifest, record, state);
  if (problems.length > 0) throw refusal(problems, "Fix the topology, or choose another backup. Nothing was changed.");
}

/** One that can't be seen may be running the cluster. */
export function refuseUnreachableHosts(
  unreachable: readonly { readonly node: string; readonly reason: string }[],
): void {
  if (unreachable.length === 0) return;
  const problems = unreachable.map(({ node, reason }) => `${node} does not answer: ${reason}`);
  throw refusal(
    problems,
    "Nothing was changed. A restore must see each machine, to tell those that are blank from those that survive.",
  );
}

type Seen = Pick<HostFacts, "node" | "marker" | "runsKubernetes">;

/** The stack's own workers that are still in the cluster. They keep their pods and their disks. */
export function survivorsAmong<T extends Seen>(topology: Topology, record: IdentityRecord, hosts: readonly T[]): T[] {
  const workers = workerNodes(topology).map(({ name }) => name);
  return hosts.filter((it) => workers.includes(it.node) && it.runsKubernetes && it.marker === markerOf(record));
}

/** `begun` are the nodes that this same restore found blank, and bound, before it was cut short. */
export function refuseHostsInUse(record: IdentityRecord, hosts: readonly Seen[], begun: readonly string[]): void {
  const problems = hosts.flatMap(({ node, marker, runsKubernetes }) => {
    if (marker && marker !== markerOf(record)) return `${node} belongs to another stack: found "${marker}"`;
    return runsKubernetes && !(begun.includes(node) && marker) ? `${node} is a member of a cluster that is alive` : [];
  });
  if (problems.length === 0) return;
  throw refusal(
    problems,
    "Nothing was changed. Wipe none of them: a restore is for a cluster whose control nodes are all lost.\n" +
      "If only this clone's state is lost, run `nestor stack recover`. `nestor etcd restore` takes a live cluster back, " +
      "and `nestor stack adopt` lets in a node that was reinstalled.",
  );
}

interface CephOnNode {
  /** Of the disks that the topology gives Ceph there. */
  readonly osds: readonly string[];
  readonly blank: readonly string[];
  /** Missing, or with partitions, encryption or another label, under which an OSD may be. */
  readonly unknown: readonly string[];
  readonly hasMonitor: boolean;
}
export type CephRemains = Readonly<Record<string, CephOnNode>>;

/** Refuses a Ceph that is neither gone nor sure to serve, since a new one would need its disks and drop its map. */
export function needsNewCeph(remains: CephRemains): boolean {
  const nodes = Object.entries(remains);
  const listed = (kind: "osds" | "unknown", words: string): string[] =>
    nodes.flatMap(([node, found]) => (found[kind].length > 0 ? `${node} ${words} ${found[kind].join(", ")}` : []));
  const [held, unknown] = [listed("osds", "has Ceph's data on"), listed("unknown", "has no blank disk at")];
  if (held.length + unknown.length === 0) return true;
  const emptied = nodes.flatMap(([node, { osds, unknown: unsure, blank }]) =>
    blank.length > 0 && osds.length + unsure.length === 0 ? node : [],
  );
  const lacks = [
    ...(nodes.some(([, { hasMonitor }]) => hasMonitor) ? [] : ["no node has a monitor's store in /var/lib/rook"]),
    ...(emptied.length > 1
      ? [`the disks of ${emptied.join(", ")} are blank, and Ceph can spare those of one node`]
      : []),
  ];
  if (lacks.length === 0) return false;
  throw refusal(
    [...held, ...unknown, ...lacks],
    "Nothing was changed. Do not wipe these disks: their data may be whole, and newer than any backup.\n" +
      "Put back what is missing; ceph-objectstore-tool rebuilds a monitor's store from the OSDs. " +
      "To restore from the backup instead, give the topology blank disks.",
  );
}
