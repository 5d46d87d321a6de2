// Pulumi takes a passphrase file's bytes as they are, so only plain UTF-8 gives it the passphrase as it was typed.
// Any other file is refused at its first use. A stack that already has state under such a file still opens with it.
import { createDecipheriv, pbkdf2Sync, randomBytes } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { z } from "zod";
import { messageOf, UsageError } from "../../model/common/errors";
import { parsedAs } from "../../model/common/json";
import { readIfPresent, writeAtomically } from "../system/files";
import { decoded, readBytes } from "../system/user-file";
import { EMPTY_PASSPHRASE } from "../stack/backend";
import { restoreStage } from "../stack/restoring";
import type { Stack } from "../stack";
import { readState } from "./state";

const CHOICES = ["empty", "exported", "generated"] as const;
type Choice = (typeof CHOICES)[number];

interface PassphraseFile {
  readonly file: string;
  /** What restic gets. It is the passphrase as typed, if the file can be decoded. */
  readonly phrase: string;
  readonly isAsTyped: boolean;
  /** Whether Pulumi, reading the file itself, gets `phrase`. */
  readonly isPlain: boolean;
}

const SETTINGS_FORMAT = 1;
const SALT = /^encryptionsalt: *(\S*)\n?/m;
/** What Go trims. Unlike JavaScript, it keeps a byte order mark. */
const GO_SPACE = /^\p{White_Space}+|\p{White_Space}+$/gu;
const NOT_PLAIN = "is not plain UTF-8: it has a byte order mark, or another encoding";

function readPassphraseFile(file: string, source: string): PassphraseFile {
  try {
    const bytes = readBytes(file);
    const [typed, lossy] = [decoded(bytes)?.trim(), bytes.toString()];
    // Backups may exist under the lossy reading, unless it has a NUL, which no variable can hold.
    const phrase = lossy.includes("\0") ? (typed ?? lossy.replaceAll("\0", "").trim()) : lossy.trim();
    return { file, phrase, isAsTyped: phrase === typed, isPlain: lossy.replace(GO_SPACE, "") === typed };
  } catch (error) {
    throw new UsageError(`${source}: ${messageOf(error)}`);
  }
}

let withheld: string | undefined;

/** Takes it out of the environment, so that only the programs that are given it get it. */
export function withholdPassphrase(): void {
  withheld = process.env.PULUMI_CONFIG_PASSPHRASE;
  delete process.env.PULUMI_CONFIG_PASSPHRASE;
}

function exportedFile(): PassphraseFile | undefined {
  const { PULUMI_CONFIG_PASSPHRASE: phrase = withheld, PULUMI_CONFIG_PASSPHRASE_FILE: file } = process.env;
  if (phrase !== undefined || !file) return undefined;
  if (fs.existsSync(file) && fs.statSync(file).isFIFO()) {
    throw new UsageError(
      `PULUMI_CONFIG_PASSPHRASE_FILE names the pipe ${file}, which can be read only once. Export PULUMI_CONFIG_PASSPHRASE instead.`,
    );
  }
  return readPassphraseFile(file, "PULUMI_CONFIG_PASSPHRASE_FILE");
}

export function exportedPassphrase(): string | undefined {
  return exportedFile()?.phrase ?? process.env.PULUMI_CONFIG_PASSPHRASE ?? withheld;
}

function notPlain(file: string, next: string): UsageError {
  return new UsageError(
    `The passphrase file ${file} ${NOT_PLAIN}, so Pulumi would not read it as it was typed. ` +
      `Write the passphrase to a new file, in UTF-8 with no byte order mark, and ${next}.`,
  );
}

/** The passphrase that `file` will give once it is exported. `flag` names it. */
export function newPassphraseIn(file: string, flag: string): string {
  const { phrase, isPlain } = readPassphraseFile(file, flag);
  if (!isPlain) throw notPlain(file, `name that with ${flag}`);
  // Pulumi and restic read one line for a new passphrase, but the whole file to open with it.
  if (!phrase || /[\r\n]/.test(phrase)) throw new UsageError(`${flag}: ${file} must hold one line: the passphrase.`);
  return phrase;
}

/** Before a stack's first state is written. */
export function refuseMisreadPassphrase({ name }: Stack): void {
  const exported = exportedFile();
  if (exported?.isPlain === false) throw notPlain(exported.file, `export that for \`nestor up -s ${name}\``);
}

function rekeyingOf({ name }: Stack): string {
  return `run \`nestor stack passphrase -s ${name} --new-file NEW_FILE\` while the old one is exported`;
}

/** Before a stack's first backup is written. */
export function refuseUndecodedPassphrase(stack: Stack): void {
  const exported = exportedFile();
  if (exported?.isAsTyped === false) throw notPlain(exported.file, rekeyingOf(stack));
}

/** Deriving a key takes a good part of a second, by design. */
const verified = new Map<string, boolean>();

/** Pulumi's salt ends with a word that is encrypted under the passphrase. Undefined if state has no salt. */
function opensState(stack: Stack, phrase: string): boolean | undefined {
  const stored = readState(stack).secrets_providers?.state?.salt;
  if (!stored) return undefined;
  const id = `${stored} ${phrase}`;
  if (verified.has(id)) return verified.get(id);
  const [, salt, , nonce, body] = stored.split(":").map((part) => Buffer.from(part, "base64"));
  if (!salt || !nonce || !body) return false;
  const key = pbkdf2Sync(phrase, salt, 1_000_000, 32, "sha256");
  const word = createDecipheriv("aes-256-gcm", key, nonce).update(body.subarray(0, -16));
  return verified.set(id, word.toString() === "pulumi").get(id);
}

const warned = new Set<string>();

/** State that was made under a file that is not plain has either the file's bytes for a passphrase, or `phrase`. */
function fileEnvironment(stack: Stack, isNew: boolean): NodeJS.ProcessEnv {
  const exported = exportedFile();
  if (!exported || exported.isPlain) return {};
  // A restore needs the file that opens its backup.
  if (isNew && !restoreStage(stack)) refuseMisreadPassphrase(stack);
  const { file, phrase, isAsTyped } = exported;
  const opens = isNew || opensState(stack, phrase) !== false;
  const fix = opens && isAsTyped ? "export that" : rekeyingOf(stack);
  if (!warned.has(file)) console.error(`warning: ${notPlain(file, fix).message}`);
  warned.add(file);
  return opens ? { PULUMI_CONFIG_PASSPHRASE: phrase } : {};
}

function settingsPath(stack: Stack): string {
  return path.join(stack.folder, "passphrase.json");
}

/** Where a bench keeps the passphrase that nestor made for it. adapters/toolchain/pulumi-wrapper reads it too. */
export function generatedPassphrasePath(stack: Stack): string {
  return path.join(stack.folder, "passphrase");
}

function generatedPassphrase(stack: Stack): string | undefined {
  return readIfPresent(generatedPassphrasePath(stack))?.trim() || undefined;
}

/** A damaged record is made again from state. */
function rememberedChoice(stack: Stack): Choice | undefined {
  const text = readIfPresent(settingsPath(stack));
  if (text === undefined) return undefined;
  const recorded = parsedAs(z.object({ passphrase: z.enum(CHOICES) }), text)?.passphrase;
  if (recorded) return recorded;
  const generated = generatedPassphrase(stack);
  if (generated && opensState(stack, generated)) return remember(stack, "generated");
  const isEmpty = opensState(stack, "");
  return isEmpty === undefined ? undefined : remember(stack, isEmpty ? "empty" : "exported");
}

function remember(stack: Stack, passphrase: Choice): Choice {
  writeAtomically(settingsPath(stack), `${JSON.stringify({ format: SETTINGS_FORMAT, passphrase })}\n`);
  return passphrase;
}

/** Before a bench's first state. One that is made anew keeps what opens its backups. */
export function generatePassphrase(stack: Stack): void {
  const { kind, backups } = stack.topology;
  if (kind !== "bench" || exportedPassphrase() !== undefined || (backups && rememberedChoice(stack) === "empty"))
    return;
  if (!generatedPassphrase(stack))
    writeAtomically(generatedPassphrasePath(stack), `${randomBytes(24).toString("hex")}\n`);
  remember(stack, "generated");
}

/** A stack that holds nothing takes one that is exported instead. */
export function usesGeneratedPassphrase(stack: Stack, isNew: boolean = false): boolean {
  const isOverridden = isNew && exportedPassphrase() !== undefined;
  return (
    stack.topology.kind === "bench" &&
    !isOverridden &&
    generatedPassphrase(stack) !== undefined &&
    rememberedChoice(stack) === "generated"
  );
}

/** One shell serves both stacks, so a bench made with no passphrase must not be handed production's later. */
export function rememberPassphraseChoice(stack: Stack, phrase?: string): void {
  if (phrase === undefined && usesGeneratedPassphrase(stack, true)) return;
  remember(stack, (phrase ?? exportedPassphrase()) ? "exported" : "empty");
}

/** The variables that give the engine this stack's passphrase. */
export function passphraseEnvironment(stack: Stack, isNew: boolean): NodeJS.ProcessEnv {
  const file = generatedPassphrasePath(stack);
  if (usesGeneratedPassphrase(stack, isNew))
    return { PULUMI_CONFIG_PASSPHRASE: undefined, PULUMI_CONFIG_PASSPHRASE_FILE: file };
  const choice = isNew ? undefined : rememberedChoice(stack);
  const isBench = stack.topology.kind === "bench";
  if (isBench && choice === "empty") return EMPTY_PASSPHRASE;
  if (withheld) return { PULUMI_CONFIG_PASSPHRASE: withheld };
  if (exportedPassphrase()) return fileEnvironment(stack, isNew);
  if (isBench && !choice) return EMPTY_PASSPHRASE;
  if (choice === "generated")
    throw new UsageError(
      `The passphrase of ${stack.name} is in ${file} of the clone that created it. Copy that file here.`,
    );
  const reason = isBench ? "was created with a passphrase" : "is prod, so its state holds admin credentials";
  throw new UsageError(
    `The stack ${stack.name} ${reason}. Export PULUMI_CONFIG_PASSPHRASE, or PULUMI_CONFIG_PASSPHRASE_FILE.`,
  );
}

/** For what else it encrypts. Empty on a bench that has none. */
export function passphraseOf(stack: Stack): string {
  if (usesGeneratedPassphrase(stack)) return generatedPassphrase(stack) ?? "";
  return passphraseEnvironment(stack, false) === EMPTY_PASSPHRASE ? "" : (exportedPassphrase() ?? "");
}

/** Whether state and backups have `phrase` already. */
export function isPassphraseOf(stack: Stack, phrase: string): boolean {
  return phrase === passphraseOf(stack) && (exportedFile()?.isPlain !== false || opensState(stack, phrase) === true);
}

export function wrongPassphrase(stack: Stack): UsageError {
  const { name, topology } = stack;
  const own = generatedPassphrasePath(stack);
  if (usesGeneratedPassphrase(stack))
    return new UsageError(
      `${own} does not open the state or the backups of ${name}. Put back the file that they were made with or, if those backups are a former bench's, change backups.to.`,
    );
  const { PULUMI_CONFIG_PASSPHRASE: phrase, PULUMI_CONFIG_PASSPHRASE_FILE: file } = process.env;
  const source = phrase === undefined && file ? `${file}, which PULUMI_CONFIG_PASSPHRASE_FILE names,` : undefined;
  if (phrase === undefined && !file)
    return new UsageError(
      `The stack ${name} has a passphrase. Export PULUMI_CONFIG_PASSPHRASE, or its _FILE form.${topology.kind === "bench" ? ` If nestor generated it, it was in ${own}.` : ""}`,
    );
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
