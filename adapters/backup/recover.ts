// Finds the saved state of a cluster that is alive. Nothing here changes a node.
import path from "node:path";
import { chooseBackup } from "../../model/backup/catalogue";
import { hasSeed } from "../../model/backup/node-copies";
import { namesOf } from "../../model/cluster/hosts";
import { NestorError, Refusal } from "../../model/common/errors";
import { isOfNamesake, MARKER_PATH, markerOf, type IdentityRecord } from "../../model/hosts/identity";
import { fingerprintOf } from "../../model/hosts/kubeconfig";
import { controlNodes } from "../../model/topology/nodes";
import { runOnNode } from "../hosts/ssh";
import { surveyHosts } from "../hosts/survey";
import type { Stack } from "../stack";
import { refuseChangedDriver, requireRecord, updateRecord } from "../stack/identity-record";
import { credentialsInTexts } from "../stack/kubeconfig/read";
import { writeStackFiles } from "../stack/shared-files";
import { statesOnNodes } from "./node-copies";
import { Repository } from "./repository";
import { savedAt, underId, type SavedStack } from "./stack-part";

/** The newest backup of each stack that has had this name, or the one that `id` starts. */
async function statesInBackups(stack: Stack, id: string | undefined): Promise<SavedStack[]> {
  const repository = new Repository(stack);
  const all = await repository.backups({ ofAnyStack: true });
  const chosen = id
    ? [chooseBackup(all, id, repository.name)]
    : [...new Map(all.map((backup) => [backup.stackId, backup])).values()];
  return (await Promise.all(chosen.map((backup) => repository.savedStackOf(backup)))).flatMap((it) => it ?? []);
}

async function savedStates(stack: Stack, id: string | undefined, warn: (text: string) => void): Promise<SavedStack[]> {
  if (id) return statesInBackups(stack, id);
  const onNodes = await statesOnNodes(stack);
  if (!stack.topology.backups) return onNodes;
  // The S3 keys may have gone with the state.
  const inBackups = await statesInBackups(stack, undefined).catch((error: unknown) => {
    if (onNodes.length === 0 || !(error instanceof NestorError)) throw error;
    warn(`the backups were passed over. ${error.message}`);
    return [];
  });
  return [...onNodes, ...inBackups].sort((one, other) => savedAt(other) - savedAt(one));
}

/** Asks the control nodes, under the keys that the saved record pins. Returns why not, if it is not their cluster's. */
async function matchCluster(stack: Stack, saved: SavedStack, folder: string): Promise<SavedStack | string[]> {
  const trial = { ...stack, folder };
  writeStackFiles(trial, saved.part.files);
  const read = ["sh", "-c", `echo "@@$(cat ${MARKER_PATH})@@"; cat /etc/kubernetes/admin.conf`];
  const causes: string[] = [];
  for (const node of namesOf(controlNodes(stack.topology))) {
    try {
      const [, marker = "", adminConf = ""] = (await runOnNode(trial, node, read, { sudo: true })).split("@@");
      const [admin] = credentialsInTexts([{ file: "admin.conf", text: adminConf }]);
      const id = /^\S+ ([0-9a-f]{16})$/.exec(marker)?.[1];
      if (!admin || fingerprintOf(admin.cluster) !== saved.record.fingerprint)
        causes.push(`${node} runs another cluster`);
      else if (!id || !isOfNamesake(marker, stack.name)) causes.push(`${node} has the marker "${marker}"`);
      else return underId(saved, id);
    } catch (error) {
      if (!(error instanceof NestorError)) throw error;
      causes.push(error instanceof Refusal ? `${node} shows another SSH host key` : error.message);
    }
  }
  return causes.map((cause) => `${saved.source}: ${cause}`);
}

/** The newest state of the cluster that the topology's control nodes run. `folder` is private. */
export async function findRecovery(
  stack: Stack,
  id: string | undefined,
  folder: string,
  warn: (text: string) => void,
): Promise<SavedStack> {
  const { name, topology } = stack;
  const states = (await savedStates(stack, id, warn)).filter(({ part }) => hasSeed(part.state.resources));
  if (states.length === 0) {
    const places = topology.backups ? `${topology.backups.to} has no backup` : "the topology has no backups.to";
    throw new NestorError(
      `There is no state of ${name} to recover: no node that answers has a copy, and ${places}. ` +
        `\`nestor doctor -s ${name}\` checks the way to the nodes. If there is no other copy, ` +
        `\`nestor stack adopt -s ${name} --take-over all\` makes a new state that keeps the live passwords.`,
    );
  }
  const causes: string[] = [];
  for (const saved of states) {
    refuseChangedDriver(stack, saved.record);
    const found = await matchCluster(stack, saved, path.join(folder, "stack"));
    if (!Array.isArray(found)) return found;
    causes.push(...found);
  }
  throw new Refusal(
    `no control node of ${name} runs the cluster whose state was saved:${causes.map((it) => `\n  ${it}`).join("")}\n` +
      `Nothing was changed. If the control nodes are lost, reinstall those alone, and run \`nestor backup restore -s ${name}\`.`,
  );
}

/** Without the hosts that have left since, nor the marks of work that was under way. */
export function recoveredRecord({ topology }: Stack, record: IdentityRecord): IdentityRecord {
  const listed = namesOf([...topology.nodes, ...topology.retiredNodes]);
  const hosts = Object.entries(record.hosts).filter(([node]) => listed.includes(node));
  return { ...record, hosts: Object.fromEntries(hosts), resetting: undefined, mounted: true };
}

/** For a stack that adopted its own cluster under a new id. Returns whether that was so. */
export async function reclaimOwnCluster(stack: Stack): Promise<boolean> {
  const record = requireRecord(stack);
  if (!record.adopted) return false;
  const { hosts, unreachable } = await surveyHosts(stack);
  const origins = hosts.flatMap(({ runsKubernetes, origin }) => (runsKubernetes ? origin : []));
  const isOwn = origins.every((it) => isOfNamesake(it, stack.name)) && origins.some((it) => it !== markerOf(record));
  if (unreachable.length > 0 || !isOwn) return false;
  await updateRecord(stack, (current) => ({ ...current, adopted: undefined }));
  return true;
}
