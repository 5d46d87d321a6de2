// Keeps the nodes' copies fresh, and reads them back for a clone that may know nothing of the stack.
import fs from "node:fs";
import path from "node:path";
import { manifestSchema } from "../../model/backup/catalogue";
import { allHolders, COPIES_FOLDER, COPY_KEY_NAME, copyHolders, seedIn } from "../../model/backup/node-copies";
import { STATE_COPY, storedCopies } from "../../model/backup/node-copies";
import { SEND_COPY, STACK_FILE } from "../../model/backup/schedule";
import { namesOf } from "../../model/cluster/hosts";
import { messageOf, NestorError, unlessUnreachable, UsageError } from "../../model/common/errors";
import { recordedPhases } from "../../model/engine/state";
import { deriveSecret } from "../../model/phase/placeholders";
import { hasSchedulePhase, SCHEDULE_PHASE } from "../../model/topology/backups";
import { controlNodes } from "../../model/topology/nodes";
import { download } from "../cluster/backup";
import { passphraseOf } from "../engine/passphrase";
import { readState } from "../engine/state";
import { changeNode } from "../hosts/change";
import { firstContact, runOnNode } from "../hosts/ssh";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { writeStackFiles } from "../stack/shared-files";
import { writeAtomically } from "../system/files";
import { decryptControlPlane, decryptState, encryptState } from "./encryption";
import { savedAt, savedStackIn, stackPartOf, type SavedStack, type StackPart } from "./stack-part";
import { unpackControlPlane, type RestorePoint } from "./verify";

/** For root alone, and whole or not at all: a connection that is cut looks like the end of the input. */
const WRITE_PRIVATE =
  'umask 022 && mkdir -p -m 700 "${1%/*}" && umask 077 && cat >"$1.$$" && test "$(stat -c %s "$1.$$")" = "$2" && sync "$1.$$" && ' +
  'mv "$1.$$" "$1" || { rm -f "$1.$$"; exit 1; }';

export function writePrivate(stack: Stack, node: string, file: string, input: string): Promise<string> {
  const command = ["sh", "-c", WRITE_PRIVATE, "sh", file, String(Buffer.byteLength(input))];
  return changeNode(stack, node, { name: `write-${path.posix.basename(file)}`, command, sharesLock: true }, { input });
}

/** A project's own `bootstrap` may bind no host. */
export function boundAmong(stack: Stack, nodes: readonly string[]): string[] {
  const hosts = readRecord(stack)?.hosts ?? {};
  return nodes.filter((node) => hosts[node]);
}

/** What went wrong in work that must stop nothing else. */
async function faultsOf(work: readonly Promise<unknown>[]): Promise<string[]> {
  const outcomes = await Promise.allSettled(work);
  return outcomes.flatMap((outcome) => {
    if (outcome.status === "fulfilled") return [];
    if (outcome.reason instanceof NestorError) return outcome.reason.message;
    throw outcome.reason;
  });
}

/** The holders get it encrypted. The control nodes get it in clear, if they are to back it up. */
export function sendState(stack: Stack, part: StackPart, passphrase: string = passphraseOf(stack)): Promise<string>[] {
  const { topology } = stack;
  const text = JSON.stringify(part);
  const holders = boundAmong(stack, allHolders(topology));
  const encrypted = holders.length > 0 ? encryptState(text, passphrase) : "";
  const controls = topology.backups?.schedule ? boundAmong(stack, namesOf(controlNodes(topology))) : [];
  return [
    ...holders.map((node) => writePrivate(stack, node, STATE_COPY, encrypted)),
    ...controls.map((node) => writePrivate(stack, node, STACK_FILE, text)),
  ];
}

/** Returns the control nodes' faults. The script takes each node's lock itself. */
function sendEtcd(stack: Stack): Promise<string[]> {
  const sources = Object.entries(copyHolders(stack.topology)).flatMap(([node, own]) => (own.length > 0 ? node : []));
  const options = { sudo: true, timeoutSeconds: 600 };
  return faultsOf(boundAmong(stack, sources).map((node) => runOnNode(stack, node, SEND_COPY, options)));
}

const owedPath = (stack: Stack): string => path.join(stack.folder, "copies-owed");

/** Whether this clone's last `refreshCopies` failed, or was cut short. */
export function owesCopies(stack: Stack): boolean {
  return fs.existsSync(owedPath(stack));
}

/**
 * After a run: the nodes get the state that it left, and a copy of etcd to go with it. The run has done its work
 * whatever happens here, so faults come back as warnings.
 */
export async function refreshCopies(stack: Stack, passphrase?: string): Promise<string[]> {
  const { name, topology } = stack;
  if (!hasSchedulePhase(topology) || boundAmong(stack, namesOf(topology.nodes)).length === 0) return [];
  if (!recordedPhases(readState(stack).resources ?? []).some((it) => it.name === SCHEDULE_PHASE && it.ready)) return [];
  writeAtomically(owedPath(stack), "");
  const state = stackPartOf(stack, passphrase).then((part) => faultsOf(sendState(stack, part, passphrase)));
  const [ofState, ofEtcd] = await Promise.all([state.catch((error: unknown) => [messageOf(error)]), sendEtcd(stack)]);
  if (ofState.length + ofEtcd.length === 0) fs.rmSync(owedPath(stack), { force: true });
  return [
    ...ofState.map(
      (fault) => `a node's copy of the state is out of date: ${fault}\nRun \`nestor up -s ${name}\` again.`,
    ),
    ...ofEtcd.map((fault) => `etcd was not copied: ${fault}\nThe control nodes must reach the others' SSH.`),
  ];
}

/** The newest first. The hosts' keys are not known yet, and a copy that the passphrase opens holds them. */
export async function statesOnNodes(stack: Stack): Promise<SavedStack[]> {
  if (stack.topology.kind !== "prod") return [];
  const passphrase = passphraseOf(stack);
  const read = ["sh", "-c", `echo @@; sudo -n cat ${STATE_COPY} 2>/dev/null; true`];
  const answers = await Promise.all(
    namesOf(stack.topology.nodes).map(async (node) => {
      const answer = await firstContact(stack, node, read).catch(unlessUnreachable);
      return { node, copy: answer?.stdout.split("@@").at(-1)?.trim() ?? "" };
    }),
  );
  const held = answers.filter(({ copy }, at) => copy && answers.findIndex((it) => it.copy === copy) === at);
  const opened = held.flatMap(({ node, copy }) => {
    const text = decryptState(copy, passphrase);
    return (text && savedStackIn(text, `the copy on ${node}`)) || [];
  });
  if (held.length > 0 && opened.length === 0 && !stack.topology.backups) {
    throw new UsageError(
      `The exported passphrase does not open the copy of the state on ${held.map(({ node }) => node).join(", ")}. ` +
        `Export that of the stack ${stack.name}.`,
    );
  }
  return opened.filter(({ record }) => record.stack === stack.name).sort((one, other) => savedAt(other) - savedAt(one));
}

/** The newest sound copy of etcd, with the newest state, laid out in the private `folder`. */
export async function newestOnNodes(
  stack: Stack,
  folder: string,
  warn: (text: string) => void,
): Promise<RestorePoint | undefined> {
  const [saved] = await statesOnNodes(stack);
  if (!saved) return undefined;
  const trial = { ...stack, folder: path.join(folder, "stack") };
  writeStackFiles(trial, saved.part.files);
  const key = deriveSecret(seedIn(saved.part.state.resources) ?? "", COPY_KEY_NAME);
  // A node that was lost has other keys, or does not answer.
  const listings = await Promise.allSettled(
    boundAmong(trial, namesOf(stack.topology.nodes)).map(async (node) =>
      storedCopies(node, (await runOnNode(trial, node, ["ls", COPIES_FOLDER], { sudo: true })).split("\n")),
    ),
  );
  const copies = listings.flatMap((listing) => (listing.status === "fulfilled" ? listing.value : []));
  for (const { node, file, date } of copies.sort((one, other) => other.date.localeCompare(one.date))) {
    try {
      const opened = decryptControlPlane(await download(trial, node, file), key);
      if (!opened) throw new NestorError("it is damaged");
      const manifest = manifestSchema.parse({ format: 2, ...JSON.parse(opened.survey) });
      const point = { ...saved, source: `the copy of ${date.replace(".000", "")} on ${node}`, date, manifest, folder };
      fs.writeFileSync(path.join(folder, "control-plane.tar"), opened.archive, { mode: 0o600 });
      await unpackControlPlane(point);
      return point;
    } catch (error) {
      if (!(error instanceof NestorError)) throw error;
      warn(`${file} on ${node} was passed over: ${error.message}`);
    }
  }
  return undefined;
}
