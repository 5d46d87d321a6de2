// The scripts of artifacts/backup, and how a node is made to run one.
import fs from "node:fs";
import path from "node:path";
import type { Scripts } from "../../model/backup/schedule";
import { shellCommand } from "../../model/common/shell";
import { markerOf } from "../../model/hosts/identity";
import { changeCommand, type Change } from "../hosts/change";
import { sshTarget } from "../hosts/ssh";
import { packageRoot } from "../system/project";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";

export const TAKE_SCRIPT: string = path.join(packageRoot, "artifacts", "backup", "take.py");

function artifact(file: string): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", file), "utf8");
}

/** Each comes after those that it imports. */
const PART_MODULES = ["cluster", "packs", "volumes", "postgres", "buckets", "part"];
/** Its arguments are the name and the text of each module, and then those of part.py. */
const LOADER = `import sys, types
for _ in range(${PART_MODULES.length}):
    module = types.ModuleType(sys.argv.pop(1))
    sys.modules[module.__name__] = module
    exec(compile(sys.argv.pop(1), module.__name__ + ".py", "exec"), vars(module))
module.main()`;

export function snapshotScript(): string {
  return artifact("ansible/roles/node/files/etcd-snapshot");
}

export function partCommand(): string[] {
  return ["python3", "-I", "-c", LOADER, ...PART_MODULES.flatMap((name) => [name, artifact(`backup/${name}.py`)])];
}

/** A restore, too, lets others read the node meanwhile: it writes only to volumes that no pod has yet. */
function partChange(name: "backup" | "restore"): Change {
  return { name, command: partCommand(), sharesLock: true };
}

/** What the schedule installs. A timer's backup passes the marker, the lock and the audit log like any other. */
export function scheduledScripts(stack: Stack): Scripts {
  const record = readRecord(stack);
  const change = { ...partChange("backup"), operator: "schedule", formerMarker: record && markerOf(record) };
  return {
    take: artifact("backup/take.py"),
    snapshot: snapshotScript(),
    sendCopy: artifact("backup/send-copy.py"),
    part: `#!/bin/sh\nexec ${shellCommand(changeCommand(stack, "", change))} --restricted "$@"\n`,
  };
}

/** The script is sent along, so a node needs nothing but Python. */
export async function wayTo(
  stack: Stack,
  node: string,
  purpose: "backup" | "restore" = "backup",
): Promise<{ ssh: string[]; part: string }> {
  const { options, host } = await sshTarget(stack, node);
  const part = shellCommand(["sudo", "-n", "--", ...changeCommand(stack, node, partChange(purpose))]);
  // restic gives its variables to what it starts, and an SSH configuration may send them on.
  const unset = ["RESTIC_PASSWORD", "AWS_SECRET_ACCESS_KEY"].flatMap((name) => ["-u", name]);
  return { ssh: ["env", ...unset, "ssh", ...options, "--", host], part };
}
