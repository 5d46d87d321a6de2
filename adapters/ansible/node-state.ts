import fs from "node:fs";
import path from "node:path";
import { ANSIBLE_FOLDER } from "./run";

/** The one reader of a node's facts. As a program, it waits for the node's lock and prints them. */
export function nodeStateSource(): string {
  return fs.readFileSync(path.join(ANSIBLE_FOLDER, "module_utils", "node_state.py"), "utf8");
}

/** A script for `python3 -` that can import `node_state`, though nothing is copied to the node. */
export function withNodeState(script: string): string {
  const module = 'sys.modules.setdefault("node_state", type(sys)("node_state"))';
  return `import sys; exec(${JSON.stringify(nodeStateSource())}, vars(${module}))\n${script}`;
}
