import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { isAlive, signalChildren, STOP_SIGNALS } from "../system/process";

const PREFIX = "nestor-ansible-";
const open = new Set<string>();

function remove(folder: string): void {
  // An Ansible that is still ending would put its report in a folder that has just been emptied.
  const aside = `${folder}-gone`;
  try {
    fs.renameSync(folder, aside);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
  }
  fs.rmSync(aside, { recursive: true, force: true, maxRetries: 3 });
}

function removeAll(): void {
  open.forEach(remove);
}

/** A signal that nobody handles would end the process with no `exit` event. */
function exitUnlessHandled(signal: NodeJS.Signals): void {
  if (process.listenerCount(signal) > 1) return;
  signalChildren(signal);
  process.exit(128 + os.constants.signals[signal]);
}

function listen(method: "on" | "off"): void {
  process[method]("exit", removeAll);
  for (const signal of STOP_SIGNALS) process[method](signal, exitUnlessHandled);
}

/** Removes what runs that were killed outright left behind. */
export function sweepWorkspaces(): void {
  for (const entry of fs.readdirSync(os.tmpdir())) {
    const owner = new RegExp(`^${PREFIX}(\\d+)-`).exec(entry)?.[1];
    if (!owner || isAlive(Number(owner))) continue;
    const folder = path.join(os.tmpdir(), entry);
    if (fs.lstatSync(folder, { throwIfNoEntry: false })?.uid === os.userInfo().uid) remove(folder);
  }
}

/** Lends a private folder outside the project, which is gone when the work or the process ends. */
export async function withWorkspace<T>(work: (folder: string) => Promise<T>): Promise<T> {
  sweepWorkspaces();
  if (open.size === 0) listen("on");
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), `${PREFIX}${process.pid}-`));
  open.add(folder);
  try {
    return await work(folder);
  } finally {
    remove(folder);
    open.delete(folder);
    if (open.size === 0) listen("off");
  }
}
