import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { openStack } from "../../adapters/stack";
import { topologyText } from "./topology";

/** A stack in a temporary folder, for tests that call a driver with no engine. `declare` rewrites its topology. */
export function createBench(file: Record<string, unknown>) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-bench-"));
  fs.mkdirSync(path.join(root, "topologies"));
  const declare = (changes: Record<string, unknown> = {}) => {
    fs.writeFileSync(path.join(root, "topologies/bench.yaml"), topologyText({ ...file, ...changes }));
    return openStack("bench", root);
  };
  return { root, stack: declare(), declare, remove: () => fs.rmSync(root, { recursive: true, force: true }) };
}
