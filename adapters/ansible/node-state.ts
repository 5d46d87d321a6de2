import fs from "node:fs";
import path from "node:path";
import type { DiskQuestion } from "../../model/verdicts/audit/host-facts";
import { ANSIBLE_FOLDER } from "./run";

/** Run as root, it prints a node's `NodeState` or, asked about its disks, what the audits judge. Nothing is copied there. */
export function factsReader(audit?: DiskQuestion): { command: string[]; input: string } {
  return {
    command: ["python3", "-IS", "-", ...(audit ? [JSON.stringify(audit)] : [])],
    input: fs.readFileSync(path.join(ANSIBLE_FOLDER, "module_utils", "node_state.py"), "utf8"),
  };
}
