import { UsageError } from "../../model/common/errors";
import { allNeeds } from "../../model/topology/graph";
import { asDot, asMermaid, asRails, type Needs } from "../../model/phase/pictures/text";
import { asSvg } from "../../model/phase/pictures/svg";
import { needsOf, withOwnPhases } from "../../model/phase/sequence";
import type { CommandRunner, Invocation } from "../command";
import { choiceOption } from "../options";

const PICTURES = { text: asRails, mermaid: asMermaid, dot: asDot, svg: asSvg };

async function needsFor({ options, stack }: Invocation): Promise<Needs> {
  const backend = choiceOption(options, "backend", ["local-path", "ceph"]);
  if (!backend) return needsOf((await stack()).topology);
  if (options.stack ?? options.file) throw new UsageError("--backend draws the whole graph: give it no stack.");
  return withOwnPhases(allNeeds(backend));
}

export const run: CommandRunner = async (invocation) => {
  const format = choiceOption(invocation.options, "format", ["text", "mermaid", "dot", "svg"]) ?? "text";
  const needs = await needsFor(invocation);
  invocation.report({ sequence: Object.keys(needs), needs }, () => PICTURES[format](needs));
};
