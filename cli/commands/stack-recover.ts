import fs from "node:fs";
import { withWorkspace } from "../../adapters/ansible/workspace";
import { findRecovery, reclaimOwnCluster, recoveredRecord } from "../../adapters/backup/recover";
import { filesWith, savedAt, type SavedStack } from "../../adapters/backup/stack-part";
import { receiveCredentials } from "../../adapters/engine/shared-stack";
import { readState } from "../../adapters/engine/state";
import { credentialsPath, publishContext } from "../../adapters/kube/credentials";
import { verifyIdentity } from "../../adapters/kube/guard";
import type { Stack } from "../../adapters/stack";
import { readRecord, recordPath, requireRecord, updateRecord } from "../../adapters/stack/identity-record";
import { credentialsIn } from "../../adapters/stack/kubeconfig/read";
import { refuseHalfRestored } from "../../adapters/stack/restoring";
import { stackFiles, writeStackFiles } from "../../adapters/stack/shared-files";
import { refuseProdExample } from "../../components/base/preflight";
import { hasSeed } from "../../model/backup/node-copies";
import { Refusal } from "../../model/common/errors";
import { recordedPhases } from "../../model/engine/state";
import { shortFingerprint } from "../../model/hosts/kubeconfig";
import type { CommandRunner, Invocation } from "../command";
import { warn } from "../invocation";
import { importSavedState } from "../runs/saved-state";
import { setUp } from "../runs/tools";

/** The id of the stack whose passwords this clone's state holds, if it holds any. */
function idInState(stack: Stack): string | undefined {
  const { resources = [] } = readState(stack);
  return hasSeed(resources) ? recordedPhases(resources)[0]?.stackId : undefined;
}

function refuseOtherStack(stack: Stack, { record }: SavedStack): void {
  const [id, fingerprint] = [idInState(stack), readRecord(stack)?.fingerprint];
  if ((!id || id === record.id) && (!fingerprint || fingerprint === record.fingerprint)) return;
  throw new Refusal(
    `this clone has another stack called ${stack.name} than the one that runs on these hosts. Nothing was changed. ` +
      `Check the addresses in ${stack.file}, or recover in a new clone.`,
  );
}

async function recover(invocation: Invocation, stack: Stack): Promise<string> {
  const found = await withWorkspace((folder) => findRecovery(stack, invocation.args[0], folder, warn));
  refuseOtherStack(stack, found);
  const { source, part, record } = found;
  const hasOwnState = idInState(stack) !== undefined;
  const what = hasOwnState ? "the identity record" : `the state of ${new Date(savedAt(found)).toISOString()}`;
  const cluster = shortFingerprint(record.fingerprint ?? "");
  await invocation.confirm(`Bind ${stack.name} to the cluster ${cluster}, with ${what} from ${source}?`);

  // This clone's own record knows the hosts as they are now.
  const own = readRecord(stack);
  const bound = own?.fingerprint && own.id === record.id ? own : record;
  // With no record, every other command is refused until this one has ended.
  fs.rmSync(recordPath(stack), { force: true });
  if (!hasOwnState) await importSavedState(stack, part);
  const { restoring: _ended, ...saved } = part.files;
  const passphrase = stackFiles(stack)["passphrase.json"];
  const files = { ...saved, ...(passphrase && { "passphrase.json": passphrase }) };
  writeStackFiles(stack, filesWith(files, recoveredRecord(stack, bound)));
  await updateRecord(stack);
  return source;
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const { name } = stack;
  refuseProdExample(stack);
  refuseHalfRestored(stack);
  await setUp(stack, stack.topology.backups ? ["pulumi", "restic"] : ["pulumi"]);
  const id = idInState(stack);
  const source = id && id === readRecord(stack)?.id ? undefined : await recover(invocation, stack);
  const { fingerprint } = requireRecord(stack);
  if (fingerprint && credentialsIn([credentialsPath(stack)]).length === 0) await receiveCredentials(stack, fingerprint);
  const notice = await publishContext(stack);
  if (notice) warn(notice);
  for (const { status, detail } of await verifyIdentity(stack)) if (status === "skip") warn(`unconfirmed: ${detail}`);
  const reclaimed = await reclaimOwnCluster(stack);
  invocation.report({ stack: name, source, reclaimed }, () =>
    [
      source ? `Recovered ${name} from ${source}. The cluster was not changed.` : `${name} has its state, which stays.`,
      ...(reclaimed ? ["nestor created this cluster, so it no longer counts as adopted."] : []),
      `\`nestor preview -s ${name}\` shows how it differs from the topology.`,
    ].join("\n"),
  );
};
