// The files of a stack's folder that travel with its state. A shared backend keeps them in a stack of their own,
// `<name>.record`, which can be written while the engine holds the stack itself.
import fs from "node:fs";
import path from "node:path";
import { digestOf } from "../../model/common/digest";
import { Refusal } from "../../model/common/errors";
import { readIfPresent, withFileLock, writeAtomically } from "../system/files";
import {
  answerOf,
  askBackend,
  backendAt,
  backendOf,
  creationOf,
  hasProjectCheckpoint,
  isShared,
  lacksStack,
  PROJECT,
  PROJECT_BACKEND_URL,
  removalOf,
  type Backend,
} from "./backend";
import type { Stack } from ".";

export type StackFiles = Readonly<Record<string, string>>;

export const RECORD_FILE = "identity.json";
/** None holds a secret. */
const TRAVELLING = [
  RECORD_FILE,
  ...["passphrase.json", "provider-digest", "bastion-known-hosts", "take-over.json", "restoring"],
];

/** Where this clone last kept the stack, and the digest of the files as they were there. */
interface Link {
  readonly format: 1;
  readonly backend: string;
  readonly synced: string;
}

const linkPath = (stack: Stack): string => path.join(stack.folder, "backend.json");
const holderOf = (stack: Stack): string => `${stack.name}.record`;
const idIn = (files: StackFiles): string | undefined => /"id": *"(\w+)"/.exec(files[RECORD_FILE] ?? "")?.[1];
const digestIn = (files: StackFiles): string => digestOf(TRAVELLING.map((name) => files[name] ?? null));

export function stackFiles(stack: Stack): StackFiles {
  const texts = TRAVELLING.map((name) => [name, readIfPresent(path.join(stack.folder, name))]);
  return Object.fromEntries(texts.filter(([, text]) => text !== undefined));
}

export function writeStackFiles(stack: Stack, files: StackFiles): void {
  for (const name of TRAVELLING) {
    const [file, text] = [path.join(stack.folder, name), files[name]];
    if (text === undefined) fs.rmSync(file, { force: true });
    else if (text !== readIfPresent(file)) writeAtomically(file, text);
  }
}

/** For a bench that is gone. */
export function forgetStackFiles(stack: Stack): void {
  const passphrase = stackFiles(stack)["passphrase.json"];
  writeStackFiles(stack, passphrase ? { "passphrase.json": passphrase } : {});
}

function linkOf(stack: Stack): Link | undefined {
  const text = readIfPresent(linkPath(stack));
  if (text?.endsWith("}")) return JSON.parse(text) as Link;
  return hasProjectCheckpoint(stack) ? { format: 1, backend: PROJECT_BACKEND_URL, synced: "" } : undefined;
}

function link(stack: Stack, { name }: Backend, files: StackFiles): void {
  writeAtomically(linkPath(stack), JSON.stringify({ format: 1, backend: name, synced: digestIn(files) }));
}

/** Where this clone last kept the stack, whatever the file and the shell now say. */
export function lastBackendOf(stack: Stack): Backend {
  const [chosen, last] = [backendOf(stack), linkOf(stack)?.backend];
  return !last || last === chosen.name ? chosen : backendAt(last, stack.root);
}

/** The files that a stack of that name holds as its outputs. */
export async function fetchHeld(backend: Backend, name: string): Promise<StackFiles | undefined> {
  const outcome = await askBackend(backend, ["stack", "export", "--stack", name]);
  if (lacksStack(outcome)) return undefined;
  type Export = { deployment?: { resources?: { outputs?: StackFiles }[] } };
  const [holder] = (JSON.parse(answerOf(backend, outcome)) as Export).deployment?.resources ?? [];
  return holder && (holder.outputs ?? {});
}

export async function sendFiles(stack: Stack, backend: Backend): Promise<void> {
  if (isShared(backend)) await sendHeld(backend, holderOf(stack), stackFiles(stack));
}

export async function sendHeld(backend: Backend, name: string, files: StackFiles): Promise<void> {
  const type = "pulumi:pulumi:Stack";
  const resource = { urn: `urn:pulumi:${name}::${PROJECT}::${type}::${PROJECT}-${name}`, type, custom: false };
  const input = JSON.stringify({
    version: 3,
    deployment: { resources: [{ ...resource, outputs: files }] },
  });
  const send = (): ReturnType<typeof askBackend> =>
    askBackend(backend, ["stack", "import", "--stack", name], { input });
  const first = await send();
  if (first.exitCode === 0) return;
  // Writers of the record hold the stack's own lock, so one on the holder is a dead writer's.
  await askBackend(backend, lacksStack(first) ? creationOf(name) : ["cancel", "--yes", "--stack", name]);
  answerOf(backend, await send());
}

/** The last step of a move. */
export async function relink(stack: Stack, from: Backend, to: Backend): Promise<void> {
  link(stack, to, stackFiles(stack));
  if (isShared(from)) await askBackend(from, removalOf(holderOf(stack)));
}

/** Sends what has changed here since the last exchange. */
export async function shareFiles(stack: Stack): Promise<void> {
  const [backend, files, last] = [backendOf(stack), stackFiles(stack), linkOf(stack)];
  if (!isShared(backend) || (last?.backend === backend.name && last.synced === digestIn(files))) return;
  await sendFiles(stack, backend);
  link(stack, backend, files);
}

function refuseOtherPlace(stack: Stack, backend: Backend, last: Link | undefined, theirs?: StackFiles): void {
  const id = idIn(stackFiles(stack));
  if (!id || id === idIn(theirs ?? {})) return;
  if (last && last.backend !== backend.name) {
    throw new Refusal(
      `the state of ${stack.name} is in ${last.backend}, and ${backend.name} does not have it. Move it with ` +
        `\`nestor stack move '${backend.name}' -s ${stack.name}\`, or set backend.url, or PULUMI_BACKEND_URL, back.`,
    );
  }
  // With a link to it, another id only means that another clone has made the bench anew.
  if (!isShared(backend) || Boolean(last) === Boolean(theirs)) return;
  throw new Refusal(
    theirs
      ? `${backend.name} has another stack called ${stack.name} than this clone. To use it, move ${stack.folder} away.`
      : `${backend.name} no longer has the stack ${stack.name}. If it was moved, set backend.url to its new place. ` +
          `If it is lost, move ${stack.folder} away, and run \`nestor stack recover -s ${stack.name}\`.`,
  );
}

/** Brings this clone's files up to date with the backend's. Refuses a backend that is not this stack's. */
export async function receiveFiles(stack: Stack): Promise<void> {
  const backend = backendOf(stack);
  if (!isShared(backend)) return refuseOtherPlace(stack, backend, linkOf(stack));
  await withFileLock(path.join(stack.folder, RECORD_FILE), async () => {
    const [last, theirs] = [linkOf(stack), await fetchHeld(backend, holderOf(stack))];
    refuseOtherPlace(stack, backend, last, theirs);
    // What a run could not send stays, unless the backend has moved on.
    const isKnown = last?.backend === backend.name && last.synced === digestIn(theirs ?? {});
    if (!theirs || (isKnown && idIn(stackFiles(stack)))) return;
    writeStackFiles(stack, theirs);
    link(stack, backend, theirs);
  });
}
