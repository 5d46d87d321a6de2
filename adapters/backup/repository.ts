// A stack's restic repository.
import path from "node:path";
import { NestorError, UsageError } from "../../model/common/errors";
import { backupsIn, type Backup, type Snapshot } from "../../model/backup/catalogue";
import { isBucket, type Backups } from "../../model/topology/keeping-settings";
import { passphraseOf, refuseUndecodedPassphrase, wrongPassphrase } from "../engine/passphrase";
import { attempt, describeFailure, type Outcome, type RunOptions } from "../system/process";
import { toolPath } from "../system/project";
import { readRecord } from "../stack/identity-record";
import { underKey } from "../stack/named-file";
import type { Stack } from "../stack";
import { readS3Keys } from "./s3-keys";

const NO_REPOSITORY = 10;
export const WRONG_PASSWORD = 12;
/** restic tries a server that does not answer for a quarter of an hour. */
const OPEN_SECONDS = 45;

export function backupsOf({ topology, file }: Stack): Backups {
  if (topology.backups) return topology.backups;
  throw new UsageError(`${file} has no backups.to. Add \`backups: { to: FOLDER }\`, or an s3:// address.`);
}

/** All that restic needs to find it, here or on a node. */
export function placeOf(stack: Stack): Record<string, string> {
  const { to, endpoint, credentialsFile = "" } = backupsOf(stack);
  if (!isBucket(to)) return { RESTIC_REPOSITORY: path.resolve(stack.root, to, stack.name) };
  return {
    RESTIC_REPOSITORY: `s3:${endpoint}/${to.slice("s3://".length)}/${stack.name}`,
    ...underKey(stack, "backups.credentials_file", () => readS3Keys(path.resolve(stack.root, credentialsFile))),
  };
}

export class Repository {
  readonly name: string;
  /** restic, with the flags of every call. */
  readonly command: readonly string[];
  readonly env: NodeJS.ProcessEnv;

  constructor(
    private readonly stack: Stack,
    readonly passphrase: string = passphraseOf(stack),
  ) {
    this.name = `${backupsOf(stack).to}/${stack.name}`;
    this.command = [
      toolPath("restic", stack.root),
      "--retry-lock=5m",
      ...(passphrase ? [] : ["--insecure-no-password"]),
    ];
    // The shell's own keys and passwords are for other things.
    const ambient = Object.keys(process.env).filter((name) => /^(RESTIC|AWS|PULUMI_CONFIG)_/.test(name));
    this.env = {
      ...Object.fromEntries(ambient.map((name) => [name, undefined])),
      ...placeOf(stack),
      AWS_EC2_METADATA_DISABLED: "true",
      RESTIC_PASSWORD: passphrase || undefined,
      RESTIC_CACHE_DIR: path.join(stack.root, ".nestor", "cache", "restic"),
    };
  }

  attempt(args: readonly string[], options: RunOptions = {}): Promise<Outcome> {
    const [program = "", ...flags] = this.command;
    return attempt(program, [...flags, ...args], { ...options, env: this.env });
  }

  async run(args: readonly string[], options: RunOptions = {}): Promise<string> {
    return this.stdoutOf(await this.attempt(args, options));
  }

  /** How restic ends when it only opens it. */
  probe(): Promise<Outcome> {
    return this.attempt(["cat", "config", "--no-lock"], { timeoutSeconds: OPEN_SECONDS });
  }

  /** Throws if it is there and can't be opened. */
  async exists(): Promise<boolean> {
    const outcome = await this.probe();
    return outcome.exitCode !== NO_REPOSITORY && Boolean(this.stdoutOf(outcome));
  }

  async create(): Promise<void> {
    if (await this.exists()) return;
    if (this.passphrase) refuseUndecodedPassphrase(this.stack);
    await this.run(["init"]);
  }

  /** Oldest first. A stack that has a cluster sees its own alone, and not those of a former one of its name. */
  async backups({ ofAnyStack = false } = {}): Promise<Backup[]> {
    if (!(await this.exists())) return [];
    const record = readRecord(this.stack);
    const own = record?.fingerprint && !ofAnyStack ? ["--tag", `stack=${record.id}`] : [];
    return backupsIn(JSON.parse(await this.run(["snapshots", "--json", "--no-lock", ...own])) as Snapshot[]);
  }

  private stdoutOf(outcome: Outcome): string {
    if (outcome.exitCode === 0) return outcome.stdout;
    if (outcome.exitCode === WRONG_PASSWORD) throw wrongPassphrase(this.stack);
    const cause = describeFailure({ ...outcome, stdout: "" });
    throw new NestorError(
      `The backups in ${this.name} can't be used. Check \`backups\` in ${this.stack.file}.\n${cause}`,
    );
  }
}
