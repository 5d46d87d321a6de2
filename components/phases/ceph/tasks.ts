import { z } from "zod";
import { attemptOnNode, runOnNode } from "../../../adapters/hosts/ssh";
import type { Stack } from "../../../adapters/stack";
import type { TopologyNode } from "../../../model/topology/types";
import { cephIsInUse, osdHosts } from "../../../adapters/kube/ceph/in-use";
import { clusterOf } from "../../../adapters/kube/credentials";
import { cephDisksOf, devicePath, type CephDisks } from "../../../model/topology/ceph-disks";
import { NestorError } from "../../../model/common/errors";
import { defineTask, shaped } from "../../runner/task";
import type { CephNode } from "./devices";
import { miscount, reportOn, type BlockDevice, type NodeDisks } from "./disk-report";
import { wipeCephDisks } from "./wipe";

/**
 * Prints the node's whole disks, then a line for each path, with what lsblk says of it and what it holds.
 * lsblk has that from udev, which may not know yet.
 */
const LIST_DISKS = `
lsblk --nodeps --noheadings --paths --output NAME | grep -Ev '^/dev/(z?ram|loop|sr)[0-9]' | xargs
{ [ -z "$1" ] || compgen -G "$1" | sort; shift; printf '%s\\n' "$@"; } | while read -r disk; do
  tree=$(lsblk --json --output NAME,FSTYPE,MOUNTPOINTS "$disk" | tr -d '\\n')
  [ -z "$disk" ] || printf '%s\\t%s\\t%s\\n' "$disk" "$tree" "$(blkid -p -o value -s TYPE "$disk")"
done`;

async function disksOf(stack: Stack, node: TopologyNode, { data, glob, metadata }: CephDisks): Promise<NodeDisks> {
  const command = ["bash", "-c", LIST_DISKS, "list-disks", glob ?? "", ...data];
  const [all = "", ...lines] = (await runOnNode(stack, node.name, command, { sudo: true })).split("\n");
  const chosen = lines.filter(Boolean).map((line) => {
    const [disk = "", tree, fstype = null] = line.split("\t");
    const [device] = (JSON.parse(tree || "{}") as { blockdevices?: BlockDevice[] }).blockdevices ?? [];
    return [disk, device && { ...device, fstype }] as const;
  });
  return { node: node.name, chosen: new Map(chosen), all: all.split(" ").filter(Boolean), glob, metadata };
}

async function lacksOf(stack: Stack, { name, config }: CephNode): Promise<string[]> {
  const holds = async (...command: string[]): Promise<boolean> =>
    (await attemptOnNode(stack, name, command, { sudo: true })).exitCode === 0;
  const lacks = (await holds("lvm", "help")) ? [] : [`${name} has no lvm2. Install that package there.`];
  const metadata = config && devicePath(config.metadataDevice);
  if (metadata && !(await holds("test", "-b", metadata)))
    lacks.push(`${name} has no disk ${metadata}. Correct the topology.`);
  return lacks;
}

/**
 * Says, node by node, which disks Ceph takes, and refuses another count than the topology's.
 * Where Ceph is in use, on the nodes `serving`, only the others are looked at: a disk that has died is the gate's affair.
 */
export async function requireDisks(
  stack: Stack,
  nodes: readonly CephNode[],
  say: (line: string) => void,
  serving?: readonly string[],
): Promise<void> {
  const { topology } = stack;
  const isNew = ({ name }: { name: string }): boolean => !serving?.includes(name);
  const reading = topology.nodes.filter(isNew).flatMap((node) => {
    const disks = cephDisksOf(topology, node);
    return disks ? disksOf(stack, node, disks).then(reportOn) : [];
  });
  const [reports, lacks] = await Promise.all([
    Promise.all(reading),
    Promise.all(nodes.filter(isNew).map((node) => lacksOf(stack, node))),
  ]);
  const unfit = reports.flatMap(({ isFit, line }) =>
    isFit ? [] : `${line}. Correct the topology, or free the disks.`,
  );
  const problems = [lacks, serving ? unfit : (miscount(reports, topology.storage.osdExpected) ?? [])].flat(2);
  if (problems.length > 0) throw new NestorError(problems.join("\n"));
  for (const { line } of reports) say(line);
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
  const client = await clusterOf(stack);
  const serving = (await cephIsInUse(client)) ? await osdHosts(client) : undefined;
  await requireDisks(stack, input, (line) => [log, progress].forEach((tell) => tell(line)), serving);
});

export const wipeDisks = defineTask("wipe-ceph-disks", z.void(), async ({ stack, log, progress }) => {
  progress("wiping Ceph's disks");
  for (const line of await wipeCephDisks(stack)) log(line);
});
