import fs from "node:fs";
import path from "node:path";
import { isMap, isSeq, parseDocument, type Document } from "yaml";
import { NestorError } from "../../../model/common/errors";
import { fingerprintOf, kubeconfigOf, type ClusterEntry, type Credentials } from "../../../model/hosts/kubeconfig";
import type { Kubeconfig } from "../../../model/hosts/kubeconfig";
import { writeAtomically } from "../../system/files";
import { poll, unlessHeld } from "../../system/wait";
import { inlineFiles, parseKubeconfig, readKubeconfigText, SECTIONS } from "./read";

const EMPTY = "apiVersion: v1\nkind: Config\n";

/** kubectl's own lock is a file beside the kubeconfig that only one process can create. */
async function takeKubectlLock(lock: string): Promise<void> {
  const create = (): Promise<unknown> =>
    fs.promises.writeFile(lock, "", { flag: "wx" }).then(() => true, unlessHeld("EEXIST"));
  if (await poll({ seconds: 5, pauseMs: 50 }, create, Boolean)) return;
  throw new NestorError(`${lock} is held. If no kubectl is running, remove it.`);
}

async function edit(file: string, change: (document: Document) => boolean): Promise<void> {
  fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
  await takeKubectlLock(`${file}.lock`);
  try {
    const text = readKubeconfigText(file);
    parseKubeconfig(text, file);
    const document = parseDocument(text.trim() || EMPTY);
    if (document.errors.length || !isMap(document.contents)) {
      throw new NestorError(`${file} is not a kubeconfig. Fix it, or move it away.`);
    }
    if (change(document)) writeAtomically(file, document.toString({ lineWidth: 0 }));
  } finally {
    fs.rmSync(`${file}.lock`, { force: true });
  }
}

/** Whether the entries that bear the stack's names are this cluster's, another's, or not there. */
function ownerOfNames(document: Document, file: string, stack: string, fingerprint: string): "us" | "other" | "none" {
  const { clusters, users, contexts } = document.toJS() as Partial<Kubeconfig>;
  const isOurs = (name: string): boolean => {
    const entry = clusters?.find((candidate) => candidate.name === name)?.cluster;
    return entry !== undefined && fingerprintOf(inlineFiles(entry, file) as ClusterEntry) === fingerprint;
  };
  const involved = [
    ...(clusters ?? []).filter(({ name }) => name === stack).map(({ name }) => name),
    ...(contexts ?? [])
      .filter(({ name, context }) => name === stack || context?.user === `${stack}-admin`)
      .map(({ context }) => context?.cluster),
  ];
  if (involved.length) return involved.every(isOurs) ? "us" : "other";
  return users?.some(({ name }) => name === `${stack}-admin`) ? "other" : "none";
}

function dropEntries(document: Document, stack: string): void {
  for (const section of SECTIONS) {
    const entries = document.get(section);
    const name = section === "users" ? `${stack}-admin` : stack;
    if (isSeq(entries)) entries.items = entries.items.filter((item) => !isMap(item) || item.get("name") !== name);
  }
}

/** Adds or renews the stack's context, keeping all else. With `select`, a file with no current context gets this one. */
export function mergeContext(file: string, stack: string, credentials: Credentials, select = false): Promise<void> {
  return edit(file, (document) => {
    if (ownerOfNames(document, file, stack, fingerprintOf(credentials.cluster)) === "other") {
      throw new NestorError(`${file} already has entries named ${stack}, for another cluster. Rename or delete them.`);
    }
    const before = (document.toJS() as Partial<Kubeconfig>).contexts?.find(({ name }) => name === stack);
    const ours = kubeconfigOf(stack, credentials);
    // The operator may have given the context a namespace.
    const contexts = ours.contexts.map(({ name, context }) => ({ name, context: { ...before?.context, ...context } }));
    dropEntries(document, stack);
    for (const section of SECTIONS) {
      const entries = document.get(section);
      const [entry] = { ...ours, contexts }[section];
      if (isSeq(entries) && entries.items.length) entries.add(document.createNode(entry));
      else document.set(section, document.createNode([entry]));
    }
    if (select && !document.get("current-context")) document.set("current-context", stack);
    return true;
  });
}

/** Takes the stack's entries out, if they are this cluster's. A namesake for another cluster stays. */
export async function removeContext(file: string, stack: string, fingerprint: string): Promise<void> {
  if (!fs.existsSync(file)) return;
  await edit(file, (document) => {
    if (ownerOfNames(document, file, stack, fingerprint) !== "us") return false;
    dropEntries(document, stack);
    if (document.get("current-context") === stack) document.set("current-context", "");
    return true;
  });
}
