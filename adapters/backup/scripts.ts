// The scripts of artifacts/backup, and how a node is made to run one.
import fs from "node:fs";
import path from "node:path";
import { shellCommand } from "../../model/common/shell";
import { sshTarget } from "../hosts/ssh";
import { packageRoot } from "../system/project";
import type { Stack } from "../stack";

export const TAKE_SCRIPT: string = path.join(packageRoot, "artifacts", "backup", "take.py");

function artifact(file: string): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", file), "utf8");
}

export function scriptTexts(): Record<"take" | "part" | "snapshot", string> {
  const snapshot = artifact("ansible/roles/etcd_snapshots/files/etcd-snapshot");
  return { take: artifact("backup/take.py"), part: artifact("backup/part.py"), snapshot };
}

/** The script is sent along, so a node needs nothing but Python. */
export async function wayTo(stack: Stack, node: string): Promise<{ ssh: string[]; part: string }> {
  const { options, host } = await sshTarget(stack, node);
  const part = shellCommand(["sudo", "-n", "--", "python3", "-c", scriptTexts().part]);
  // restic gives its variables to what it starts, and an SSH configuration may send them on.
  const unset = ["RESTIC_PASSWORD", "AWS_SECRET_ACCESS_KEY"].flatMap((name) => ["-u", name]);
  return { ssh: ["env", ...unset, "ssh", ...options, "--", host], part };
}
