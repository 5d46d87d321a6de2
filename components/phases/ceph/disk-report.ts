// Which of a node's disks Ceph would take, from what lsblk says of them.

export interface BlockDevice {
  readonly name: string;
  readonly fstype: string | null;
  readonly mountpoints: readonly (string | null)[];
  readonly children?: readonly BlockDevice[];
}

export interface NodeDisks {
  readonly node: string;
  /** Its data disks by path, as declared or as the glob expands there. One that does not exist has no device. */
  readonly chosen: ReadonlyMap<string, BlockDevice | undefined>;
  /** Every whole disk of the node, by path. */
  readonly all: readonly string[];
  readonly glob?: string;
  readonly metadata?: string;
}

function treeOf(device: BlockDevice): BlockDevice[] {
  return [device, ...(device.children ?? []).flatMap(treeOf)];
}

/** Why Rook would pass over it. One that Ceph has already taken counts as taken. */
function objectionTo(device: BlockDevice | undefined): string | undefined {
  if (!device) return "does not exist";
  const tree = treeOf(device);
  const mounts = tree.flatMap(({ mountpoints }) => mountpoints).filter(Boolean);
  if (tree.some(({ name, fstype }) => fstype === "ceph_bluestore" || name.startsWith("ceph--"))) return undefined;
  if (mounts.length > 0) return `is mounted on ${mounts.join(", ")}`;
  if (tree.length > 1) return "has partitions or volumes";
  return device.fstype ? `holds ${device.fstype}` : undefined;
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
