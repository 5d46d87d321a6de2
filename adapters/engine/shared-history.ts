// A shared backend keeps the latest runs in a stack of their own, apart from the identity record, since commands that
// hold no lock write them too. Each exchange sends all that both sides know, so a write that loses a race is made good.
import { parseHistory, unreadableLines } from "../../model/engine/history";
import { askBackend, isShared, removalOf, type Backend } from "../stack/backend";
import { fetchHeld, lastBackendOf, sendHeld } from "../stack/shared-files";
import { isProdExample, type Stack } from "../stack";
import { appendRun, readHistory } from "./history";

const FILE = "history.jsonl";
const MOST_RUNS = 500;

const holderOf = (stack: Stack): string => `${stack.name}.history`;

export function sharesHistory(stack: Stack, backend: Backend = lastBackendOf(stack)): boolean {
  return isShared(backend) && !isProdExample(stack);
}

/** Adds the backend's runs to this clone's. Returns what the backend holds. */
export async function receiveHistory(stack: Stack, backend: Backend = lastBackendOf(stack)): Promise<string> {
  if (!sharesHistory(stack, backend)) return "";
  const text = (await fetchHeld(backend, holderOf(stack)))?.[FILE] ?? "";
  const ours = new Map(readHistory(stack).runs.map(({ id, outcome }) => [id, outcome]));
  const isNews = (known: string | undefined, told: string): boolean =>
    !known || (known === "unfinished" && told !== known);
  appendRun(stack, ...parseHistory(text).runs.filter(({ id, outcome }) => isNews(ours.get(id), outcome)));
  return text;
}

export async function exchangeHistory(stack: Stack, backend: Backend = lastBackendOf(stack)): Promise<void> {
  if (!sharesHistory(stack, backend)) return;
  const theirs = await receiveHistory(stack, backend);
  const runs = readHistory(stack).runs.slice(-MOST_RUNS);
  // A newer nestor may have written the others.
  const text = [...unreadableLines(theirs), ...runs.map((run) => JSON.stringify(run))].join("\n");
  if (text !== theirs) await sendHeld(backend, holderOf(stack), { [FILE]: text });
}

/** For a stack that has moved. */
export async function moveHistory(stack: Stack, from: Backend, to: Backend): Promise<void> {
  await receiveHistory(stack, from);
  await exchangeHistory(stack, to);
  if (isShared(from)) await askBackend(from, removalOf(holderOf(stack)));
}
