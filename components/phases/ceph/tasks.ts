import { z } from "zod";
import { attemptOnNode } from "../../../adapters/hosts/ssh";
import type { Stack } from "../../../adapters/stack";
import { devicePath } from "../../../model/topology/ceph-disks";
import { NestorError } from "../../../model/common/errors";
import { defineTask, shaped } from "../../runner/task";
import type { CephNode } from "./devices";
import { wipeCephDisks } from "./wipe";

async function problemsOf(stack: Stack, { name, devices = [], config }: CephNode): Promise<string[]> {
  const holds = async (...command: string[]): Promise<boolean> =>
    (await attemptOnNode(stack, name, command, { sudo: true })).exitCode === 0;
  const problems = (await holds("lvm", "help")) ? [] : [`${name} has no lvm2. Install that package there.`];
  for (const device of [...devices.map((disk) => disk.name), ...(config ? [config.metadataDevice] : [])]) {
    const file = devicePath(device);
    if (!(await holds("test", "-b", file))) problems.push(`${name} has no disk ${file}. Correct the topology.`);
  }
  return problems;
}

const schema = z.array(shaped<CephNode>({ name: z.string() }));

/** Says at once what Ceph's gate would otherwise take twenty minutes to fail on. */
export const checkDisks = defineTask("check-ceph-disks", schema, async ({ stack, input }) => {
  if (input.length === 0) {
    throw new NestorError(
      "Ceph takes declared disks only, and none is declared. " +
        "List them in `nodes[].disks`, or set `ceph.data_device_glob`, such as /dev/sd[b-m].",
    );
  }
  const problems = (await Promise.all(input.map((node) => problemsOf(stack, node)))).flat();
  if (problems.length > 0) throw new NestorError(problems.join("\n"));
});

export const wipeDisks = defineTask("wipe-ceph-disks", z.void(), async ({ stack, log, progress }) => {
  progress("wiping Ceph's disks");
  for (const line of await wipeCephDisks(stack)) log(line);
});
