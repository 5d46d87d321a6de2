import { cephDisksOf } from "../../../model/topology/ceph-disks";
import { sortedNodes } from "../../../model/cluster/shape";
import type { Topology } from "../../../model/topology/types";

/** One node's entry in a CephCluster. Rook then looks at no other disk. */
export interface CephNode {
  readonly name: string;
  readonly devices?: readonly { readonly name: string }[];
  readonly devicePathFilter?: string;
  readonly config?: { readonly metadataDevice: string };
}

/** Anchored, so that `/dev/sd[b-m]` takes neither a partition nor `/dev/sdba`. */
export function globToPattern(glob: string): string {
  const body = glob.replace(/\[!?[^\]]+\]|[^\w/-]/g, (token) => {
    if (token.length > 1) return token.replace("[!", "[^");
    return { "*": "[^/]*", "?": "[^/]" }[token] ?? (/[.+[\]]/.test(token) ? `\\${token}` : token);
  });
  return `^${body}$`;
}

/** Rook takes a kernel name, or the whole path of a link. */
function deviceName(device: string): string {
  return device.replace(/^\/dev\/([^/]+)$/, "$1");
}

/** The storage nodes that have data disks: their own, or else those of `ceph.data_device_glob`. */
export function cephNodesOf(topology: Topology): CephNode[] {
  return sortedNodes(topology.nodes).flatMap((node): CephNode[] => {
    const disks = cephDisksOf(topology, node);
    if (!disks) return [];
    const { data, glob, metadata } = disks;
    const devices = glob
      ? { devicePathFilter: globToPattern(glob) }
      : { devices: data.map((disk) => ({ name: deviceName(disk) })) };
    return [{ name: node.name, ...devices, ...(metadata && { config: { metadataDevice: deviceName(metadata) } }) }];
  });
}
