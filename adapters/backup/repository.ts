// A stack's restic repository.
import path from "node:path";
import { rootCertificates } from "node:tls";
import { NestorError, Refusal, UsageError } from "../../model/common/errors";
import { backupsIn, STACK_PART, type Backup, type Snapshot } from "../../model/backup/catalogue";
import { isBucket, type Backups } from "../../model/topology/backups";
import { readCertificates } from "../ansible/package-sources";
import { passphraseOf, refuseUndecodedPassphrase, wrongPassphrase } from "../engine/passphrase";
import { readIfPresent, writeAtomically } from "../system/files";
import { attempt, describeFailure, type Outcome, type RunOptions } from "../system/process";
import { toolPath } from "../system/project";
import { readRecord } from "../stack/identity-record";
import { underKey } from "../stack/named-file";
import type { Stack } from "../stack";
import { readS3Keys } from "./s3-keys";
import { savedStackIn, type SavedStack } from "./stack-part";

const NO_REPOSITORY = 10;
export const WRONG_PASSWORD = 12;
/** restic tries a server that does not answer for a quarter of an hour. */
const OPEN_SECONDS = 45;
const UNTRUSTED = /x509: .*/;
const SYSTEM_CAS = "/etc/ssl/certs/ca-certificates.crt";

export function backupsOf({ topology, file }: Stack): Backups {
  if (topology.backups) return topology.backups;
  throw new UsageError(`${file} has no backups.to. Add \`backups: { to: FOLDER }\`, or an s3:// address.`);
}

/** All that restic needs to find it, on this machine or on a node. */
export function placeOf(stack: Stack, user: "operator" | "node" = "operator"): Record<string, string> {
  const { to, endpoint, credentialsFile = "", nodeCredentialsFile } = backupsOf(stack);
  if (!isBucket(to)) return { RESTIC_REPOSITORY: path.resolve(stack.root, to, stack.name) };
  const [key, file] =
    user === "node" && nodeCredentialsFile
      ? ["backups.node_credentials_file", nodeCredentialsFile]
      : ["backups.credentials_file", credentialsFile];
  return {
    RESTIC_REPOSITORY: `s3:${endpoint}/${to.slice("s3://".length)}/${stack.name}`,
    ...underKey(stack, key, () => readS3Keys(path.resolve(stack.root, file))),
  };
}

/** The certificates of `site.ca_file`, where S3 is reached over TLS. */
export function siteCaOf(stack: Stack): string {
  const { caFile } = stack.topology.site;
  if (!caFile || !/^https:/i.test(backupsOf(stack).endpoint ?? "")) return "";
  return underKey(stack, "site.ca_file", () => readCertificates(path.resolve(stack.root, caFile)));
}

/** restic then trusts that file alone, and the S3 server may well have a public certificate. */
function caBundleOf(stack: Stack): string | undefined {
  const ca = siteCaOf(stack);
  if (!ca) return undefined;
  const text = [ca, readIfPresent(process.env.SSL_CERT_FILE || SYSTEM_CAS) ?? "", ...rootCertificates].join("\n");
  const file = path.join(stack.root, ".nestor", "cache", `${stack.name}-ca.pem`);
  if (readIfPresent(file) !== text) writeAtomically(file, text);
  return file;
}

export function dumpOf({ parts }: Backup, part: string): string[] {
  return ["dump", "--no-lock", parts[part] ?? "", `/${path.posix.basename(part)}`];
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
      RESTIC_CACERT: caBundleOf(stack),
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

  /** How restic ends when it only opens it. No second try helps with a certificate. */
  probe(): Promise<Outcome> {
    const stop = new AbortController();
    const onOutput = (text: string): void => void (UNTRUSTED.test(text) && stop.abort());
    return this.attempt(["cat", "config", "--no-lock"], {
      timeoutSeconds: OPEN_SECONDS,
      signal: stop.signal,
      onOutput,
    });
  }

  /** Throws if it is there and can't be opened. */
  async exists(): Promise<boolean> {
    const outcome = await this.probe();
    return outcome.exitCode !== NO_REPOSITORY && Boolean(this.stdoutOf(outcome));
  }

  async create(): Promise<void> {
    if (await this.exists()) return;
    if (this.passphrase) refuseUndecodedPassphrase(this.stack);
    else if (isBucket(backupsOf(this.stack).to))
      throw new Refusal(
        `${this.stack.name} has no passphrase, so anybody could read its backups in ${this.name}. Give it one with \`nestor stack passphrase -s ${this.stack.name}\`.`,
      );
    await this.run(["init"]);
  }

  /** Oldest first. A stack that has a cluster sees those of that cluster, whichever id it had when they were taken. */
  async backups({ ofAnyStack = false, of = readRecord(this.stack) } = {}): Promise<Backup[]> {
    if (!(await this.exists())) return [];
    const all = backupsIn(JSON.parse(await this.run(["snapshots", "--json", "--no-lock"])) as Snapshot[]);
    if (ofAnyStack || !of?.fingerprint) return all;
    const ids = [of.id];
    for (const [id, newest] of new Map(all.map((backup) => [backup.stackId, backup]))) {
      if (id !== of.id && (await this.savedStackOf(newest))?.record.fingerprint === of.fingerprint) ids.push(id);
    }
    return all.filter(({ stackId }) => ids.includes(stackId));
  }

  /** Undefined if that part of the backup can't be read. */
  async savedStackOf(backup: Backup): Promise<SavedStack | undefined> {
    const { exitCode, stdout } = await this.attempt(dumpOf(backup, STACK_PART));
    return exitCode === 0 ? savedStackIn(stdout, `the backup ${backup.id}`) : undefined;
  }

  private stdoutOf(outcome: Outcome): string {
    if (outcome.exitCode === 0) return outcome.stdout;
    if (outcome.exitCode === WRONG_PASSWORD) throw wrongPassphrase(this.stack);
    const untrusted = UNTRUSTED.exec(outcome.stderr)?.[0];
    if (untrusted) {
      throw new NestorError(
        `The certificate of ${backupsOf(this.stack).endpoint} is not trusted. Name its CA in site.ca_file, and check ` +
          `that backups.endpoint has the certificate's name.\n${untrusted}`,
      );
    }
    const cause = describeFailure({ ...outcome, stdout: "" });
    throw new NestorError(
      `The backups in ${this.name} can't be used. Check \`backups\` in ${this.stack.file}.\n${cause}`,
    );
  }
}
