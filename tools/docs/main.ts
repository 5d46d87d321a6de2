// Writes the files that derive from the code. With --check it writes nothing, and fails if one is stale.
import fs from "node:fs";
import path from "node:path";
import * as prettier from "prettier";
import { readIfPresent } from "../../adapters/system/files";
import { packageRoot } from "../../adapters/system/project";
import { readTopologyFile } from "../../adapters/stack/topology-file";
import { NestorError, UsageError } from "../../model/common/errors";
import { renderInertInventory } from "../../model/hosts/inventory";
import { asSvg } from "../../model/phase/pictures/svg";
import { needsOf } from "../../model/phase/sequence";
import type { Topology } from "../../model/topology/types";
import { runScript } from "../script";
import { commandBlocks } from "./command-reference";
import { withBlocks } from "./markdown";
import { phaseBlocks, sizeBlocks, sourceBlocks } from "./phase-reference";
import { jsonSchema, topologyBlocks } from "./topology-reference";

function example(name: string): Topology {
  return readTopologyFile(path.join(packageRoot, "topologies", `${name}.example.yaml`)).topology;
}

/** Each makes a file's text from what it holds now. */
const GENERATORS: Readonly<Record<string, (current: string) => string>> = {
  "topologies/topology.schema.json": () => JSON.stringify(jsonSchema(), null, 2),
  "artifacts/ansible/hosts.example.yaml": () => renderInertInventory(example("dirqual")),
  "docs/graph.svg": () => `${asSvg(needsOf(example("banc")))}\n`,
  "docs/topology.md": (page) => withBlocks(page, topologyBlocks()),
  "docs/commands.md": (page) => withBlocks(page, commandBlocks()),
  "docs/phases.md": (page) => withBlocks(page, phaseBlocks()),
  "docs/sizes.md": (page) => withBlocks(page, sizeBlocks()),
  "docs/sources.md": (page) => withBlocks(page, sourceBlocks()),
};

async function formatted(file: string, text: string): Promise<string> {
  if (!/\.(md|json)$/.test(file)) return text;
  return prettier.format(text, { ...(await prettier.resolveConfig(file)), filepath: file });
}

runScript(async (args) => {
  if (args.some((arg) => arg !== "--check")) throw new UsageError("Usage: npm run docs [-- --check]");
  const stale: string[] = [];
  for (const [name, generate] of Object.entries(GENERATORS)) {
    const file = path.join(packageRoot, name);
    const current = readIfPresent(file) ?? "";
    const text = await formatted(file, generate(current));
    if (text === current) continue;
    stale.push(name);
    if (args.length === 0) fs.writeFileSync(file, text);
  }
  if (stale.length === 0) console.log("The generated files are up to date.");
  else if (args.length === 0) console.log(`Wrote ${stale.join(", ")}.`);
  else throw new NestorError(`Out of date: ${stale.join(", ")}. Run \`npm run docs\`.`);
});
