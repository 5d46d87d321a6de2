import fs from "node:fs";
import path from "node:path";
import { attemptPlaybook, missedHosts, PLAYBOOK_FOLDER } from "../../adapters/ansible/run";
import { OS_UPGRADE, rollDebian } from "../../adapters/cluster/os-upgrade";
import { verifyIdentity } from "../../adapters/kube/guard";
import { requireRecord } from "../../adapters/stack/identity-record";
import { refuseOtherInventory } from "../../model/hosts/inventory";
import { NestorError, UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

/** The user's own file wins over a playbook of ours with the same name. */
function findPlaybook(name: string): string {
  const ours = fs.readdirSync(PLAYBOOK_FOLDER).map((file) => path.basename(file, ".yaml"));
  const short = name.replace(/^bootstrap\/|\.ya?ml$/g, "");
  if (fs.statSync(name, { throwIfNoEntry: false })?.isFile()) return path.resolve(name);
  if (ours.includes(short)) return path.join(PLAYBOOK_FOLDER, `${short}.yaml`);
  throw new UsageError(`There is no playbook ${name}. Give a file's path, or one of nestor's: ${ours.join(", ")}.`);
}

export const run: CommandRunner = async (invocation) => {
  refuseOtherInventory(invocation.args);
  const [playbook = "", ...args] = invocation.args;
  const file = findPlaybook(playbook);
  const stack = await invocation.stack();
  requireRecord(stack);
  await setUp(stack, ["ansible", "kubectl", "runner"]);
  for (const { status, detail } of await verifyIdentity(stack)) {
    if (status === "skip") console.error(`Unconfirmed: ${detail}`);
  }
  const { exitCode, report } = await attemptPlaybook(stack, file, { args, interactive: true });
  const missed = exitCode === 0 && report && missedHosts(report);
  if (missed) throw new NestorError(`${playbook} failed: ${missed}. The groups are cloud, control and workers.`);
  if (exitCode === 0 && report && file === path.join(PLAYBOOK_FOLDER, `${OS_UPGRADE}.yaml`)) {
    const log = (text: string): void => console.log(text.trimEnd());
    await rollDebian({ stack, log, progress: console.error }, report, args);
  }
  return exitCode;
};
