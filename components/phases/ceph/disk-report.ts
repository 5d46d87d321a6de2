// Which of a node's disks Ceph would take, from what lsblk says of them.

export interface BlockDevice {
  readonly name: string;
  readonly fstype: string | null;
  readonly mountpoints: readonly (string | null)[];
  readonly children?: readonly BlockDevice[];
  /** Of a whole disk: the UUIDs of the OSDs that have their data or their database on it. */
  readonly osds?: readonly string[];
}

export interface NodeDisks {
  readonly node: string;
  /** Its data disks by path, as declared or as the glob expands there. One that does not exist has no device. */
  readonly chosen: ReadonlyMap<string, BlockDevice | undefined>;
  /** Every whole disk of the node, by path. */
  readonly all: readonly string[];
  readonly glob?: string;
  readonly metadata?: string;
  readonly metadataDevice?: BlockDevice;
  readonly hasMonitorStore: boolean;
}

/** What Rook runs on the cluster. */
export interface LiveCeph {
  /** The UUIDs of its OSDs. */
  readonly osds: readonly string[];
  /** Ceph did not answer, so it may have other OSDs than those that Rook has deployed. */
  readonly isSilent?: boolean;
  /** The nodes that have OSDs, once it has pools. */
  readonly serving?: readonly string[];
}

function treeOf(device: BlockDevice): BlockDevice[] {
  return [device, ...(device.children ?? []).flatMap(treeOf)];
}

function hasCephMarks(device: BlockDevice): boolean {
  const isMarked = ({ name, fstype }: BlockDevice): boolean => fstype === "ceph_bluestore" || name.startsWith("ceph--");
  return Boolean(device.osds?.length) || treeOf(device).some(isMarked);
}

/** Rook makes no OSD on another Ceph's disk, and starts a purged OSD again, for ever in vain. */
export function formerOsdDisks({ chosen, metadata, metadataDevice }: NodeDisks, live?: LiveCeph): string[] {
  const isKnown = ({ osds = [] }: BlockDevice): boolean => osds.some((osd) => live?.osds.includes(osd));
  const all = new Map([...chosen, ...(metadata ? [[metadata, metadataDevice] as const] : [])]);
  return [...all].flatMap(([disk, device]) => (device && hasCephMarks(device) && !isKnown(device) ? disk : []));
}

/** Why Rook would pass over it. One that Ceph has already taken counts as taken. */
function objectionTo(device: BlockDevice | undefined): string | undefined {
  if (!device) return "does not exist";
  if (hasCephMarks(device)) return undefined;
  const tree = treeOf(device);
  const mounts = tree.flatMap(({ mountpoints }) => mountpoints).filter(Boolean);
  if (mounts.length > 0) return `is mounted on ${mounts.join(", ")}`;
  if (tree.length > 1) return "has partitions or volumes";
  return device.fstype ? `holds ${device.fstype}` : undefined;
}

/** Unlike a data disk, it may be in a volume group. */
export function unfitMetadata({ node, metadata, metadataDevice }: NodeDisks): string[] {
  const why = metadata && metadataDevice?.fstype !== "LVM2_member" && objectionTo(metadataDevice);
  return why ? [`${node}: the metadata disk ${metadata} ${why}. Correct the topology, or free it.`] : [];
}

export interface DiskReport {
  readonly taken: number;
  /** Ceph takes some disk, and all that are declared by name. */
  readonly isFit: boolean;
  readonly line: string;
}

export function reportOn({ node, chosen, all, glob, metadata }: NodeDisks): DiskReport {
  const why = (disk: string): string | undefined => {
    if (disk === metadata) return "is the metadata device";
    if (chosen.has(disk)) return objectionTo(chosen.get(disk));
    return glob ? `does not match ${glob}` : "is not declared";
  };
  const disks = [...new Set([...chosen.keys(), ...all])];
  const taken = disks.filter((disk) => !why(disk));
  const left = disks.flatMap((disk) => (why(disk) ? `; ${disk} ${why(disk)}` : []));
  const isFit = taken.length > 0 && (glob !== undefined || taken.length === chosen.size);
  return { taken: taken.length, isFit, line: `${node}: Ceph takes ${taken.join(", ") || "no disk"}${left.join("")}` };
}

/** Undefined if Ceph would get the OSDs that its gate waits for. */
export function miscount(reports: readonly DiskReport[], expected: number): string | undefined {
  const taken = reports.reduce((sum, report) => sum + report.taken, 0);
  if (taken === expected) return undefined;
  return [
    `Ceph would get ${taken} disks, and the topology expects ${expected}:`,
    ...reports.map(({ line }) => `  ${line}`),
    "Correct `nodes[].disks` or `ceph.data_device_glob` (a shell pattern, not a regular expression), free the disks, " +
      "or set `storage.osd_expected`.",
  ].join("\n");
}
