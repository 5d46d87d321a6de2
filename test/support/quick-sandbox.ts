import fs from "node:fs";
import path from "node:path";
import { parse, stringify } from "yaml";
import { packageRoot } from "../../adapters/system/project";
import { SLOW_PHASES } from "../../tools/setup/test-needs";

/** The example sandbox without `layers`, nor those whose programs the e2e suite does not build. */
export function quickSandbox(...layers: string[]): string {
  const file = path.join(packageRoot, "topologies/sandbox.example.yaml");
  const example = parse(fs.readFileSync(file, "utf8")) as { layers: string[] };
  const leftOut = [...SLOW_PHASES, ...layers];
  return stringify({ ...example, layers: example.layers.filter((layer) => !leftOut.includes(layer)) });
}
