import { storageNodes } from "./topology/nodes";
import type { Topology } from "./topology/types";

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
  const { dataDeviceGlob, metadataDevice } = topology.storage;
  // The topology's device may be another node's declared disk, which this node then has no claim to.
  const isShared = !topology.nodes.some(({ disks }) => disks.some(({ role }) => role === "metadata"));
  return storageNodes(topology).flatMap(({ name, disks }): CephNode[] => {
    const devices = disks.filter(({ role }) => role === "data").map((disk) => ({ name: deviceName(disk.name) }));
    const metadata = disks.find(({ role }) => role === "metadata")?.name ?? (isShared ? metadataDevice : undefined);
    const config = metadata ? { config: { metadataDevice: deviceName(metadata) } } : {};
    if (devices.length > 0) return [{ name, devices, ...config }];
    return dataDeviceGlob ? [{ name, devicePathFilter: globToPattern(dataDeviceGlob), ...config }] : [];
  });
}
