import fs from "node:fs";
import { NestorError, Refusal } from "../../model/common/errors";
import { recordedPhases } from "../../model/engine/state";
import { answerOf, askBackend, creationOf, EMPTY_PASSPHRASE, removalOf, type Backend } from "../stack/backend";
import { relink, sendFiles } from "../stack/shared-files";
import type { Stack } from "../stack";
import { holding, releaseDeadLocks } from "./locks";
import { refuseLostState } from "./lost-state";
import { passphraseEnvironment, wrongPassphrase } from "./passphrase";
import { forgetExports, hasState, readState, storedState } from "./state";

function lastChangeIn(stack: Stack, backend: Backend): number {
  const { resources = [] } = readState(stack, backend);
  return resources.reduce((last, { modified }) => Math.max(last, Date.parse(modified ?? "") || 0), 0);
}

function refuseOccupied(stack: Stack, from: Backend, to: Backend): void {
  const [ours, theirs] = [from, to].map((backend) => recordedPhases(readState(stack, backend).resources ?? [])[0]);
  // The same id is what a move that was cut short has left.
  if (!theirs) return;
  if (theirs.stackId === ours?.stackId) {
    if (lastChangeIn(stack, to) <= lastChangeIn(stack, from)) return;
    throw new Refusal(
      `${to.name} has a newer state of ${stack.name} than ${from.name}. Set backend.url to it instead.`,
    );
  }
  throw new Refusal(`${to.name} already has another stack called ${stack.name}. Choose another backend, or prefix.`);
}

async function copy(stack: Stack, from: Backend, to: Backend): Promise<void> {
  const isNew = !hasState(stack, from);
  const env = passphraseEnvironment(stack, isNew);
  if (env === EMPTY_PASSPHRASE && !to.folder && !isNew) {
    throw new Refusal(
      `${stack.name} has an empty passphrase, so whoever reads ${to.name} would read its secrets. ` +
        `Run \`nestor stack passphrase -s ${stack.name} --new-file FILE\` first.`,
    );
  }
  const input = answerOf(from, await askBackend(from, ["stack", "export", "--stack", stack.name]));
  if (to.folder) fs.mkdirSync(to.folder, { recursive: true });
  releaseDeadLocks(stack, to);
  refuseOccupied(stack, from, to);
  if (!storedState(stack, to)) answerOf(to, await askBackend(to, creationOf(stack.name)));
  const imported = await askBackend(to, ["stack", "import", "--stack", stack.name], { env, input });
  if (imported.stderr.includes("incorrect passphrase")) throw wrongPassphrase(stack);
  answerOf(to, imported);
  await sendFiles(stack, to);
  forgetExports();
  const [there, here] = [to, from].map((backend) => (readState(stack, backend).resources ?? []).map(({ urn }) => urn));
  if (there?.join() !== here?.join())
    throw new NestorError(`${to.name} gives back another state than it was sent, so the stack stays in ${from.name}.`);
}

/** The stack leaves `from` only once `to` has it whole, and `commit` has pointed the topology there. */
export async function moveStack(stack: Stack, from: Backend, to: Backend, commit: () => void): Promise<void> {
  if (!storedState(stack, from)) {
    // Another clone has put it there, and this one has nothing to add.
    if (storedState(stack, to)) return commit();
    refuseLostState(stack);
    await sendFiles(stack, to);
    commit();
    return relink(stack, from, to);
  }
  await holding(stack, from, async () => {
    await copy(stack, from, to);
    commit();
    await relink(stack, from, to);
  });
  // Two copies would each take the cluster for their own.
  answerOf(from, await askBackend(from, removalOf(stack.name)));
}
