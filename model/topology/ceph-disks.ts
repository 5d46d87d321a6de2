import { storageNodes } from "./nodes";
import type { Topology, TopologyNode } from "./types";

/** A disk is declared as `vdb` or by its path. */
export function devicePath(name: string): string {
  return name.startsWith("/") ? name : `/dev/${name}`;
}

/** What Ceph has of one node, by path. Its data disks are either `data` or those that `glob` matches. */
export interface CephDisks {
  readonly data: readonly string[];
  readonly glob?: string;
  readonly metadata?: string;
}

/** The one answer for the mount, the wipe and the audit. There is no default, and a node with no data disk gives none. */
export function cephDisksOf(topology: Topology, { name, disks }: TopologyNode): CephDisks | undefined {
  if (!storageNodes(topology).some((node) => node.name === name)) return undefined;
  const { dataDeviceGlob, metadataDevice } = topology.storage;
  // The topology's device may be another node's declared disk, which this node then has no claim to.
  const isShared = !topology.nodes.some((node) => node.disks.some(({ role }) => role === "metadata"));
  const device = disks.find(({ role }) => role === "metadata")?.name ?? (isShared ? metadataDevice : undefined);
  const metadata = device && devicePath(device);
  const data = disks.filter(({ role }) => role === "data").map((disk) => devicePath(disk.name));
  if (data.length > 0) return { data, metadata };
  return dataDeviceGlob ? { data, glob: dataDeviceGlob, metadata } : undefined;
}

/** All but those that the glob matches, which only the node can list. */
export function namedDisks({ data, metadata }: CephDisks): string[] {
  return metadata ? [...data, metadata] : [...data];
}

/** Ceph's disks of a node, as arguments of cleanup.sh. */
export function cleanupArguments(topology: Topology, node: TopologyNode): string[] {
  const disks = cephDisksOf(topology, node);
  return disks ? [...(disks.glob ? ["--matching", disks.glob] : []), ...namedDisks(disks)] : [];
}
