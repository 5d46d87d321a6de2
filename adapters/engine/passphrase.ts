import path from "node:path";
import { UsageError } from "../../model/common/errors";
import { readIfPresent, writeAtomically } from "../system/files";
import type { Stack } from "../stack";

type Choice = "empty" | "exported";

const SETTINGS_FORMAT = 1;
export const EMPTY_PASSPHRASE = { PULUMI_CONFIG_PASSPHRASE: "", PULUMI_CONFIG_PASSPHRASE_FILE: undefined };

export function exportedPassphrase(): string | undefined {
  const { PULUMI_CONFIG_PASSPHRASE: phrase, PULUMI_CONFIG_PASSPHRASE_FILE: file } = process.env;
  return phrase ?? (file ? readIfPresent(file)?.trim() : undefined);
}

function settingsPath(stack: Stack): string {
  return path.join(stack.folder, "passphrase.json");
}

function rememberedChoice(stack: Stack): Choice | undefined {
  const text = readIfPresent(settingsPath(stack));
  return text ? (JSON.parse(text) as { passphrase: Choice }).passphrase : undefined;
}

/** One shell serves both stacks, so a bench made with no passphrase must not be handed production's later. */
export function rememberPassphraseChoice(stack: Stack): void {
  const passphrase: Choice = exportedPassphrase() ? "exported" : "empty";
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
