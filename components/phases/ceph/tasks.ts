import path from "node:path";
import { z } from "zod";
import { attemptOnNode, runOnNode } from "../../../adapters/hosts/ssh";
import type { Stack } from "../../../adapters/stack";
import type { Kubectl } from "../../../adapters/kube/kubectl";
import { packageRoot } from "../../../adapters/system/project";
import { shellCommand } from "../../../model/common/shell";
import { CEPH_NAMESPACE } from "../../../model/topology/storage";
import { cephIsInUse, osdHosts, osdUuids } from "../../../adapters/kube/ceph";
import { clusterOf } from "../../../adapters/kube/credentials";
import { cephDisksOf, namedDisks, type CephDisks } from "../../../model/topology/ceph-disks";
import { NestorError } from "../../../model/common/errors";
import { defineTask, shaped } from "../../runner/task";
import type { CephNode } from "./devices";
import {
  formerOsdDisks,
  miscount,
  reportOn,
  unfitMetadata,
  type BlockDevice,
  type LiveCeph,
  type NodeDisks,
} from "./disk-report";
import { wipeCephDisks } from "./wipe";

/**
 * Prints the node's whole disks, then the stores of monitors, then a line for each path: what lsblk says of it, what it
 * holds, and its OSDs. lsblk has the second from udev, which may not know yet. An OSD is named by BlueStore's label or,
 * on a volume that need not be active, by a tag.
 */
const LIST_DISKS = `
osds() {
  for device in "$1" $(lsblk --noheadings --list --paths --output NAME "$1" | tail -n +2); do
    head -c 60 "$device" | grep -a -A1 -x 'bluestore block device'
    pvs --readonly --noheadings --options lv_tags "$device" | grep -o 'ceph\\.osd_fsid=[^,]*'
  done 2>/dev/null | grep -aoE '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}' | xargs
}
lsblk --nodeps --noheadings --paths --output NAME | grep -Ev '^/dev/(z?ram|loop|sr)[0-9]' | xargs
compgen -G '/var/lib/rook/mon-*' | xargs
{ [ -z "$1" ] || compgen -G "$1" | sort; shift; printf '%s\\n' "$@"; } | while read -r disk; do
  [ -n "$disk" ] || continue
  tree=$(lsblk --json --output NAME,FSTYPE,MOUNTPOINTS "$disk" | tr -d '\\n')
  printf '%s\\t%s\\t%s\\t%s\\n' "$disk" "$tree" "$(blkid -p -o value -s TYPE "$disk")" "$(osds "$disk" </dev/null)"
done`;

async function disksOf(stack: Stack, node: string, disks: CephDisks = { data: [] }): Promise<NodeDisks> {
  const { glob, metadata } = disks;
  const command = ["bash", "-c", LIST_DISKS, "list-disks", glob ?? "", ...namedDisks(disks)];
  const [all = "", stores, ...lines] = (await runOnNode(stack, node, command, { sudo: true })).split("\n");
  const words = (text: string = ""): string[] => text.split(" ").filter(Boolean);
  const seen = lines.filter(Boolean).map((line) => {
    const [disk = "", tree, fstype = null, osds] = line.split("\t");
    const [device] = (JSON.parse(tree || "{}") as { blockdevices?: BlockDevice[] }).blockdevices ?? [];
    return [disk, device && { ...device, fstype, osds: words(osds) }] as const;
  });
  const [chosen, metadataDevice] = [
    new Map(seen.filter(([disk]) => disk !== metadata)),
    new Map(seen).get(metadata ?? ""),
  ];
  return { node, chosen, all: words(all), glob, metadata, metadataDevice, hasMonitorStore: Boolean(stores) };
}

async function lacksOf(stack: Stack, { name }: CephNode): Promise<string[]> {
  const { exitCode } = await attemptOnNode(stack, name, ["lvm", "help"], { sudo: true });
  return exitCode === 0 ? [] : [`${name} has no lvm2. Install that package there.`];
}

/** A monitor does not start on another Ceph's store. */
function remainsOf({ name }: Stack, nodes: readonly NodeDisks[], live: LiveCeph | undefined): string[] {
  const script = shellCommand([path.join(packageRoot, "artifacts", "cleanup.sh")]);
  const found = nodes.flatMap((disks) => {
    const [former, hasStore] = [formerOsdDisks(disks, live), disks.hasMonitorStore && !live];
    if (former.length === 0 && !hasStore) return [];
    const what = [...former, ...(hasStore ? ["/var/lib/rook"] : [])].join(", ");
    if (live?.isSilent) return `  ${disks.node}: ${what}`;
    const args = [...(hasStore ? ["--rook-data"] : []), ...former].join(" ");
    return `  ${disks.node}: ${what}\n    nestor ssh -s ${name} ${disks.node} sudo bash -s -- ${args} <${script}`;
  });
  if (found.length === 0) return [];
  if (live?.isSilent) {
    const remedy = `Wipe nothing: bring Ceph back, as \`nestor status -s ${name}\` says, and run this again.`;
    return [
      `These hold OSDs that Rook has not deployed, and Ceph can't be asked whether they are its own. ${remedy}`,
      ...found,
    ];
  }
  return [
    "These hold what another Ceph, or a purged OSD, has left, and Rook can't use them. Each command erases that for " +
      "good, so run none if it may be the only copy of your data:",
    ...found,
  ];
}

/**
 * Says, node by node, which disks Ceph takes, and refuses another count than the topology's.
 * Where Ceph is in use, only nodes with no OSD are looked at: a disk that has died is the gate's affair.
 */
export async function requireDisks(
  stack: Stack,
  nodes: readonly CephNode[],
  say: (line: string) => void,
  live?: LiveCeph,
): Promise<void> {
  const { topology } = stack;
  const isNew = ({ name }: { name: string }): boolean => !live?.serving?.includes(name);
  // A monitor may be put on any node.
  const examined = topology.nodes.filter((node) => isNew(node) && (!live || cephDisksOf(topology, node)));
  const [seen, lacks] = await Promise.all([
    Promise.all(examined.map((node) => disksOf(stack, node.name, cephDisksOf(topology, node)))),
    Promise.all(nodes.filter(isNew).map((node) => lacksOf(stack, node))),
  ]);
  const reports = seen.filter(({ glob, chosen }) => glob ?? chosen.size > 0).map(reportOn);
  const unfit = reports.flatMap(({ isFit, line }) =>
    isFit ? [] : `${line}. Correct the topology, or free the disks.`,
  );
  const counted = live?.serving ? unfit : (miscount(reports, topology.storage.osdExpected) ?? []);
  const problems = [lacks, seen.map(unfitMetadata), counted, remainsOf(stack, seen, live)].flat(2);
  if (problems.length > 0) throw new NestorError(problems.join("\n"));
  for (const { line } of reports) say(line);
}

async function liveCephOf(kubectl: Kubectl): Promise<LiveCeph | undefined> {
  if ((await kubectl.list("cephcluster.ceph.rook.io", { namespace: CEPH_NAMESPACE })).length === 0) return undefined;
  const serving = (await cephIsInUse(kubectl)) ? await osdHosts(kubectl) : undefined;
  return { ...(await osdUuids(kubectl)), serving };
}

const schema = z.array(shaped<CephNode>({ name: z.string() }));

/** Says at once what Ceph's gate would otherwise take twenty minutes to fail on. */
export const checkDisks = defineTask("check-ceph-disks", schema, async ({ stack, input, log, progress }) => {
  if (input.length === 0) {
    throw new NestorError(
      "Ceph takes declared disks only, and none is declared. " +
        "List them in `nodes[].disks`, or set `ceph.data_device_glob`, such as /dev/sd[a-l].",
    );
  }
  const live = await liveCephOf(await clusterOf(stack));
  await requireDisks(stack, input, (line) => [log, progress].forEach((tell) => tell(line)), live);
});

export const wipeDisks = defineTask("wipe-ceph-disks", z.void(), async ({ stack, log, progress }) => {
  progress("wiping Ceph's disks");
  for (const line of await wipeCephDisks(stack)) log(line);
});
