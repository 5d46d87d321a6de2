import path from "node:path";
import { UsageError } from "../../model/common/errors";
import { readIfPresent, writeAtomically } from "../system/files";
import { EMPTY_PASSPHRASE } from "../stack/backend";
import type { Stack } from "../stack";

type Choice = "empty" | "exported";

const SETTINGS_FORMAT = 1;
const SALT = /^encryptionsalt: *(\S*)\n?/m;

export function exportedPassphrase(): string | undefined {
  const { PULUMI_CONFIG_PASSPHRASE: phrase, PULUMI_CONFIG_PASSPHRASE_FILE: file } = process.env;
  if (phrase !== undefined || !file) return phrase;
  const text = readIfPresent(file);
  if (text === undefined) throw new UsageError(`PULUMI_CONFIG_PASSPHRASE_FILE names ${file}, which does not exist.`);
  return text.trim();
}

function settingsPath(stack: Stack): string {
  return path.join(stack.folder, "passphrase.json");
}

function rememberedChoice(stack: Stack): Choice | undefined {
  const text = readIfPresent(settingsPath(stack));
  return text ? (JSON.parse(text) as { passphrase: Choice }).passphrase : undefined;
}

/** One shell serves both stacks, so a bench made with no passphrase must not be handed production's later. */
export function rememberPassphraseChoice(stack: Stack, phrase: string | undefined = exportedPassphrase()): void {
  const passphrase: Choice = phrase ? "exported" : "empty";
  writeAtomically(settingsPath(stack), `${JSON.stringify({ format: SETTINGS_FORMAT, passphrase })}\n`);
}

/** The variables that give the engine this stack's passphrase. */
export function passphraseEnvironment(stack: Stack, isNew: boolean): NodeJS.ProcessEnv {
  const choice = isNew ? undefined : rememberedChoice(stack);
  const isBench = stack.topology.kind === "bench";
  if (isBench && choice === "empty") return EMPTY_PASSPHRASE;
  if (exportedPassphrase()) return {};
  if (isBench && !choice) return EMPTY_PASSPHRASE;
  const reason = isBench ? "was created with a passphrase" : "is prod, so its state holds admin credentials";
  throw new UsageError(
    `The stack ${stack.name} ${reason}. Export PULUMI_CONFIG_PASSPHRASE, or PULUMI_CONFIG_PASSPHRASE_FILE.`,
  );
}

/** For what else it encrypts. Empty on a bench that has none. */
export function passphraseOf(stack: Stack): string {
  return passphraseEnvironment(stack, false) === EMPTY_PASSPHRASE ? "" : (exportedPassphrase() ?? "");
}

export function wrongPassphrase({ name }: Stack): UsageError {
  const { PULUMI_CONFIG_PASSPHRASE: phrase, PULUMI_CONFIG_PASSPHRASE_FILE: file } = process.env;
  const source = phrase === undefined && file ? `${file}, which PULUMI_CONFIG_PASSPHRASE_FILE names,` : undefined;
  if (phrase === undefined && !file)
    return new UsageError(`The stack ${name} has a passphrase. Export PULUMI_CONFIG_PASSPHRASE, or its _FILE form.`);
  const hidden = !source && file ? " It overrides PULUMI_CONFIG_PASSPHRASE_FILE, even when it is empty." : "";
  return new UsageError(
    `${source ?? "PULUMI_CONFIG_PASSPHRASE"} does not hold the passphrase of the stack ${name}.${hidden}`,
  );
}

export function saltIn(configFile: string): string | undefined {
  return SALT.exec(readIfPresent(configFile) ?? "")?.[1];
}

/** State decides: a new clone has no salt, and another may have changed the passphrase. `drop` leaves none. */
export function setSalt(configFile: string, salt: string | undefined, drop: boolean): void {
  if (salt === saltIn(configFile) || (!salt && !drop)) return;
  const rest = (readIfPresent(configFile) ?? "").replace(SALT, "").replace(/^\{\}\n?$/, "");
  writeAtomically(configFile, `${salt ? `encryptionsalt: ${salt}\n` : ""}${rest}`, 0o644);
}
