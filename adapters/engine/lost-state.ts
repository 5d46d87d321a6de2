// A run on an empty state draws a new secret seed, and so changes every password of a cluster that is alive.
import fs from "node:fs";
import path from "node:path";
import { Refusal } from "../../model/common/errors";
import { shellCommand } from "../../model/common/shell";
import { recordedPhases } from "../../model/engine/state";
import type { IdentityRecord } from "../../model/hosts/identity";
import { isDisposable } from "../../model/topology/destruction";
import { backendOf } from "../stack/backend";
import { readRecord } from "../stack/identity-record";
import { restoreStage } from "../stack/restoring";
import type { Stack } from "../stack";
import { newestCopyOfState } from "./checkpoint";
import { hasProviderRoute } from "./provider-files";
import { readState, type Deployment } from "./state";

/** A stack that was only adopted has a cluster and no state yet. */
function wasMounted(stack: Stack, { fingerprint, mounted, adopted, hosts }: IdentityRecord): boolean {
  if (!fingerprint) return false;
  // For a record that does not say: a run left its digest, or created the cluster.
  return mounted ?? (hasProviderRoute(stack) || (!adopted && Object.keys(hosts).length > 0));
}

export function hasLostState(stack: Stack): boolean {
  const record = readRecord(stack);
  // A restore empties state before it puts the backup's there.
  if (!record || !wasMounted(stack, record) || restoreStage(stack) === "rebuilding") return false;
  return recordedPhases(readState(stack).resources ?? []).length === 0;
}

/** The command that puts back the newest copy that a `file://` backend has, if it has one. */
export function commandToRecoverState(stack: Stack): string | undefined {
  const id = readRecord(stack)?.id;
  const found = newestCopyOfState(stack, backendOf(stack), ({ resources = [] }: Deployment) =>
    recordedPhases(resources).some(({ stackId }) => stackId === id),
  );
  if (!found) return undefined;
  const folder = path.dirname(found.file);
  return `${fs.existsSync(folder) ? "" : `${shellCommand(["mkdir", "-p", folder])} && `}${shellCommand(["cp", found.copy, found.file])}`;
}

export function refuseLostState(stack: Stack): void {
  if (!hasLostState(stack)) return;
  const { name, topology } = stack;
  const command = commandToRecoverState(stack);
  const remedies = [
    `\`nestor stack recover -s ${name}\` brings it back from a backup, or from the nodes' copy.`,
    `Or restore that backend from your own backup, or copy the newest file of its .pulumi/backups/nestor/${name} to .pulumi/stacks/nestor/${name}.json.`,
    `If there is no copy and the cluster runs, \`nestor stack adopt -s ${name} --take-over all\` keeps its live passwords.`,
    ...(topology.backups || topology.kind === "prod"
      ? [`If the cluster is lost too, run \`nestor backup restore -s ${name}\`.`]
      : []),
    ...(isDisposable(topology) ? [`To start again, run \`nestor destroy -s ${name}\`.`] : []),
  ];
  throw new Refusal(
    `${name} is mounted, and ${backendOf(stack).name} has no state for it. Mounting it again would change every password.\n` +
      (command ? `Put back the newest copy of its state:\n  ${command}` : remedies.join("\n")),
  );
}
