import { existsSync } from "node:fs";
import { targetInKubeconfig, targetOfStack, type DiscoveryTarget } from "../../adapters/verdicts/discovery/target";
import { projectRoot } from "../../adapters/system/project";
import { parseTopologyAt } from "../../adapters/stack/topology-file";
import { notesOn, topologyFileOf } from "../../model/verdicts/discovery/describe";
import { UsageError } from "../../model/common/errors";
import { TopologyError } from "../../model/topology-file/problem";
import { topologyFileText } from "../../model/topology-file/write";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { observe } from "../observe";
import { textOption } from "../options";
import { writeOutput } from "../output-file";

async function targetOf({ options, stack }: Invocation): Promise<DiscoveryTarget> {
  const kubeconfig = textOption(options, "kubeconfig");
  if (kubeconfig === undefined) {
    if (options.context !== undefined) throw new UsageError("--context goes with --kubeconfig.");
    return targetOfStack(await stack());
  }
  if (options.stack ?? options.file) throw new UsageError("Give a stack or --kubeconfig, not both.");
  return targetInKubeconfig(kubeconfig, textOption(options, "context"), projectRoot());
}

/** A cluster may be one that no valid file describes, such as Ceph on one node. */
function problemsIn(text: string, file: string): readonly string[] {
  try {
    parseTopologyAt(file, text);
    return [];
  } catch (error) {
    if (error instanceof TopologyError) return error.problems;
    throw error;
  }
}

export const run: CommandRunner = async (invocation) => {
  const { options, report } = invocation;
  const output = textOption(options, "output");
  if (output !== undefined && existsSync(output) && !options.force) {
    throw new UsageError(`${output} exists. Replace it with --force, or update it with \`nestor refresh\`.`);
  }
  const target = await targetOf(invocation);
  const seen = await observe(target);
  const topology = topologyFileOf(seen, target.stack?.topology);
  const notes = notesOn(seen, target.stack?.topology);
  const text = topologyFileText(topology, ["Written by `nestor discover`.", ...notes]);
  const problems = problemsIn(text, output ?? "discovered.yaml");
  problems.forEach(warn);
  if (output !== undefined) writeOutput(output, text);
  if (output === undefined || options.json) report({ topology, notes, problems }, () => text.trimEnd());
  else for (const note of notes) console.error(note);
};
