import fs from "node:fs";
import { rekeying } from "../../adapters/backup/keys";
import { refreshCopies } from "../../adapters/backup/node-copies";
import { refuseLostState } from "../../adapters/engine/lost-state";
import {
  generatedPassphrasePath,
  isPassphraseOf,
  newPassphraseIn,
  passphraseOf,
  rememberPassphraseChoice,
  usesGeneratedPassphrase,
} from "../../adapters/engine/passphrase";
import { hasState } from "../../adapters/engine/state";
import { shareFiles } from "../../adapters/stack/shared-files";
import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { textOption } from "../options";
import { askPassword } from "../passwords";
import { resumeEngine } from "../runs/changes";
import { setUp } from "../runs/tools";

const FLAG = "--new-file";

async function newPassphrase(file: string | undefined): Promise<string> {
  if (file) return newPassphraseIn(file, FLAG);
  const phrase = await askPassword("The new passphrase", FLAG);
  if (phrase !== (await askPassword("Once more", FLAG))) throw new UsageError("They differ. Try again.");
  // Pulumi would drop them here, and keep them in PULUMI_CONFIG_PASSPHRASE.
  if (phrase !== phrase.trim()) throw new UsageError("A passphrase can't start or end with a space. Choose another.");
  return phrase;
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  refuseLostState(stack);
  if (!hasState(stack))
    return console.log(
      `${stack.name} holds nothing yet, and takes the passphrase that is exported at its first \`up\`.`,
    );
  const [old, wasGenerated] = [passphraseOf(stack), usesGeneratedPassphrase(stack)];
  const phrase = await newPassphrase(textOption(invocation.options, "newFile"));
  if (isPassphraseOf(stack, phrase)) throw new UsageError("That is the passphrase in use. Choose another.");
  await invocation.confirm(`Change the passphrase of ${stack.name}?`);
  await setUp(stack, stack.topology.backups ? ["pulumi", "restic"] : ["pulumi"]);
  const engine = await resumeEngine(stack);
  // Verifies the old one before the backups are touched.
  await engine.exportPlainState();
  await rekeying(stack, { old, phrase }, async () => {
    await engine.changePassphrase(phrase);
    rememberPassphraseChoice(stack, phrase);
    await shareFiles(stack);
  });
  if (wasGenerated) fs.rmSync(generatedPassphrasePath(stack));
  (await refreshCopies(stack, phrase)).forEach(warn);
  console.log(`${stack.name} has its new passphrase. Export it from now on, in every clone and pipeline.`);
};
