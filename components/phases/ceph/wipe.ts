import fs from "node:fs";
import path from "node:path";
import { cleanupArguments } from "../../../model/topology/ceph-disks";
import { refuseUnlessDisposable } from "../../../model/topology/destruction";
import { NestorError, Refusal } from "../../../model/common/errors";
import type { TopologyNode } from "../../../model/topology/types";
import { describeFailure } from "../../../adapters/system/process";
import { packageRoot } from "../../../adapters/system/project";
import { attemptChange } from "../../../adapters/hosts/change";
import { attemptOnNode } from "../../../adapters/hosts/ssh";
import type { Stack } from "../../../adapters/stack";

const REFUSED = 2;

async function cleanUp(stack: Stack, flags: readonly string[], nodes: readonly TopologyNode[]): Promise<string[]> {
  const script = fs.readFileSync(path.join(packageRoot, "artifacts", "cleanup.sh"), "utf8");
  const outcomes = await Promise.all(
    nodes.map(async (node) => {
      const command = [
        "bash",
        "-c",
        script,
        "cleanup.sh",
        "--rook-data",
        ...flags,
        ...cleanupArguments(stack.topology, node),
      ];
      const outcome = flags.includes("--check")
        ? await attemptOnNode(stack, node.name, command, { sudo: true })
        : await attemptChange(stack, node.name, { name: "wipe-ceph-disks", command });
      return { node: node.name, ...outcome };
    }),
  );
  const lines = (node: string, text: string): string[] =>
    text.split("\n").flatMap((line) => (line ? `${node}: ${line}` : []));
  const failed = outcomes.filter(({ exitCode }) => exitCode !== 0);
  if (failed.length === 0) return outcomes.flatMap(({ node, stdout }) => lines(node, stdout));
  const causes = failed.flatMap((outcome) => lines(outcome.node, describeFailure(outcome))).join("\n  ");
  if (failed.some(({ exitCode }) => exitCode !== REFUSED)) throw new NestorError(`cleanup.sh failed:\n  ${causes}`);
  throw new Refusal(`these disks cannot be wiped:\n  ${causes}\nFree them, or take them out of ${stack.file}.`);
}

/** Wipes Ceph's disks and Rook's data. One disk refused on one node spares them all. Returns what was done. */
export async function wipeCephDisks(stack: Stack, nodes = stack.topology.nodes): Promise<string[]> {
  refuseUnlessDisposable(stack.topology, "wiping Ceph's disks");
  await cleanUp(stack, ["--check"], nodes);
  return cleanUp(stack, [], nodes);
}
