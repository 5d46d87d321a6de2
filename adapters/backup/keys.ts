// A repository has several keys: the stack's passphrase, and a random one for the control nodes.
import { randomBytes } from "node:crypto";
import type { Stack } from "../stack";
import { Repository, WRONG_PASSWORD } from "./repository";

interface Key {
  readonly id: string;
  readonly current: boolean;
  readonly userName: string;
}

const NODES = "nestor-schedule";

async function keysOf(repository: Repository): Promise<Key[]> {
  return JSON.parse(await repository.run(["key", "list", "--json", "--no-lock"])) as Key[];
}

/** The new key comes first and the old one goes last, so that the passphrase of the state always opens the backups. */
export async function rekeying(
  stack: Stack,
  { old, phrase }: { old: string; phrase: string },
  change: () => Promise<void>,
): Promise<void> {
  // The two are the same when only the state has a misread passphrase.
  const before = old !== phrase && stack.topology.backups && new Repository(stack, old);
  if (!before || !(await before.exists())) return change();
  const after = new Repository(stack, phrase);
  const former = (await keysOf(before)).find(({ current }) => current);
  if ((await after.probe()).exitCode === WRONG_PASSWORD) await before.run(["key", "add"], { input: `${phrase}\n` });
  await change();
  await after.run(["unlock"]);
  await after.run(["key", "remove", former?.id ?? ""]);
}

/** So that no node holds the passphrase. Its former keys go once `install` has replaced them. */
export async function withNewNodeKey(
  repository: Repository,
  install: (key: string) => Promise<unknown>,
): Promise<void> {
  const former = (await keysOf(repository)).filter(({ userName }) => userName === NODES);
  const key = randomBytes(32).toString("hex");
  await repository.run(["unlock"]);
  await repository.run(["key", "add", "--user", NODES], { input: `${key}\n` });
  await install(key);
  for (const { id } of former) await repository.run(["key", "remove", id]);
}
