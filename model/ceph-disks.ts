import { storageNodes } from "./topology/nodes";
import type { Topology, TopologyNode } from "./topology/types";

/** A disk is declared as `vdb` or by its path. */
export function devicePath(name: string): string {
  return name.startsWith("/") ? name : `/dev/${name}`;
}

/** The disks of a node that the topology gives to Ceph, as arguments of cleanup.sh. There is no default. */
export function cleanupArguments(topology: Topology, node: TopologyNode): string[] {
  if (node.disks.length > 0) return node.disks.map(({ name }) => devicePath(name));
  const { dataDeviceGlob, metadataDevice } = topology.storage;
  if (!dataDeviceGlob || !storageNodes(topology).some(({ name }) => name === node.name)) return [];
  return ["--matching", dataDeviceGlob, ...(metadataDevice ? [devicePath(metadataDevice)] : [])];
}
