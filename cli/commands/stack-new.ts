import { existsSync } from "node:fs";
import path from "node:path";
import { writeAtomically } from "../../adapters/system/files";
import { projectRoot } from "../../adapters/system/project";
import { selectStack } from "../../adapters/stack";
import { parseTopologyAt, shownPath, topologiesFolder } from "../../adapters/stack/topology-file";
import { UsageError } from "../../model/common/errors";
import { LAYER_NAMES, layersOfProfile, PROFILES } from "../../model/topology/graph";
import { draftTopology, type Choices } from "../../model/topology-file/draft";
import { TopologyError } from "../../model/topology-file/problem";
import { MAX_NODES } from "../../model/topology-file/rules";
import { requireStackName } from "../../model/topology-file/stack-name";
import { topologyFileText } from "../../model/topology-file/write";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { choiceOption, countOption, oneOf, textOption } from "../options";

const SCHEMA_HINT = "yaml-language-server: $schema=topology.schema.json";

function choicesIn(options: Invocation["options"]): Partial<Choices> {
  const profile = choiceOption(options, "profile", PROFILES);
  const layers = textOption(options, "layers")
    ?.split(/[\s,]+/)
    .filter(Boolean);
  if (profile && layers) throw new UsageError("Give --profile or --layers, not both.");
  const driver = choiceOption(options, "driver", ["lima", "sandbox", "existing"]);
  if (driver === "existing" && options.disposable)
    throw new UsageError("Existing servers are prod: drop --disposable.");
  return {
    driver,
    controlPlanes: countOption(options, "controlPlanes", 1, MAX_NODES),
    workers: countOption(options, "workers", 0, MAX_NODES),
    backend: choiceOption(options, "backend", ["local-path", "ceph"]),
    layers: profile ? layersOfProfile(profile) : layers?.map((layer) => oneOf("--layers", layer, LAYER_NAMES)),
    disposable: options.disposable ? true : undefined,
    balancer: choiceOption(options, "balancer", ["keepalived", "external"]),
    vip: textOption(options, "vip"),
  };
}

function withDefaults(given: Partial<Choices>): Choices {
  const { driver = "lima", controlPlanes = 1, workers = 2, backend = "local-path", layers = [] } = given;
  return { ...given, driver, controlPlanes, workers, backend, layers, disposable: given.disposable ?? false };
}

function checked(file: string, text: string): readonly string[] {
  try {
    return parseTopologyAt(file, text).warnings;
  } catch (error) {
    if (!(error instanceof TopologyError)) throw error;
    const causes = error.problems.map((problem) => `  ${problem.slice(shownPath(file).length).replace(/^:\d+: /, "")}`);
    throw new UsageError(["These choices make no valid topology, so nothing was written:", ...causes].join("\n"));
  }
}

export const run: CommandRunner = async ({ args: [name = ""], options }) => {
  requireStackName(name);
  const root = projectRoot();
  const base = path.join(topologiesFolder(root), name);
  const file = existsSync(`${base}.yml`) && !existsSync(`${base}.yaml`) ? `${base}.yml` : `${base}.yaml`;
  if (existsSync(file) && !options.force) {
    throw new UsageError(`${shownPath(file)} exists. Pick another name, or replace it with --force.`);
  }
  const given = choicesIn(options);
  const mayAsk = options.input !== false && process.stdin.isTTY && process.stderr.isTTY;
  const choices = withDefaults(mayAsk ? await (await import("../stack-wizard")).askChoices(given) : given);
  const text = topologyFileText(draftTopology(choices), [SCHEMA_HINT]);
  const warnings = checked(file, text);
  writeAtomically(file, text, 0o644);
  warnings.forEach(warn);
  if (options.activate) selectStack(name, root);
  const addresses = choices.driver === "existing" ? " Give each node its real name and `address`." : "";
  console.log(`Wrote ${shownPath(file)}.${addresses} Next: nestor preview -s ${name}`);
};
