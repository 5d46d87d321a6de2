// The work of the phase `backup-schedule`.
import fs from "node:fs";
import path from "node:path";
import { allHolders, COPIES_FOLDER, copyHolders, STATE_COPY } from "../../model/backup/node-copies";
import { authorizedKey, HASH_FILE, KEY_COMMENT, SCHEDULE_CHECK, scheduleFiles } from "../../model/backup/schedule";
import {
  BACKUP,
  scheduleProbe,
  TIMERS,
  timersOf,
  type Peer,
  type Schedule,
  type SchedulePlan,
} from "../../model/backup/schedule";
import { arrivalOf } from "../../model/cluster/hardening";
import { namesOf } from "../../model/cluster/hosts";
import { sha256 } from "../../model/common/digest";
import { NestorError } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import { runPlaybook } from "../ansible/run";
import { withWorkspace } from "../ansible/workspace";
import { observeHosts } from "../cluster/observe";
import type { Work } from "../cluster/session";
import { changeNode } from "../hosts/change";
import { attemptOnNode, runOnNode } from "../hosts/ssh";
import { readRecord, requireRecord } from "../stack/identity-record";
import type { Stack } from "../stack";
import { describeFailure, run, TIMED_OUT } from "../system/process";
import { ensureTools } from "../toolchain";
import { allFinished } from "../toolchain/cache";
import { withNewNodeKey } from "./keys";
import { boundAmong, sendState, writePrivate } from "./node-copies";
import { placeOf, Repository, siteCaOf } from "./repository";
import { acceptBackupRetention } from "./retention";
import { scheduledScripts } from "./scripts";
import { stackPartOf } from "./stack-part";

const FIRST_BACKUP_SECONDS = 600;

export function schedulePlanOf(stack: Stack): SchedulePlan {
  const { topology } = stack;
  const { schedule: period, keep, skip = [], nodeCredentialsFile } = topology.backups ?? {};
  return {
    controls: namesOf(controlNodes(topology)),
    holders: copyHolders(topology),
    backups: period && {
      period,
      keep: nodeCredentialsFile ? undefined : keep,
      skip,
      place: placeOf(stack, "node"),
      ca: siteCaOf(stack),
    },
    scripts: scheduledScripts(stack),
  };
}

export function scheduleHash(stack: Stack, plan: SchedulePlan): string {
  const hosts = namesOf(stack.topology.nodes).map((name) => {
    const { address, hostKeys } = readRecord(stack)?.hosts[name] ?? {};
    return [name, address, hostKeys];
  });
  return sha256(JSON.stringify([plan, hosts]));
}

export async function peerOf(stack: Stack, name: string): Promise<Peer> {
  // The port that this machine dials may be a forward.
  const answer = await runOnNode(stack, name, ["sh", "-c", 'id -un; echo "$SSH_CONNECTION"']);
  const [user = "", connection = ""] = answer.split("\n").slice(-2);
  const { address = "", hostKeys = [] } = requireRecord(stack).hosts[name] ?? {};
  return { name, address, hostKeys, user, port: arrivalOf(connection).port };
}

export function newSshKey(comment: string = KEY_COMMENT): Promise<{ secret: string; shown: string }> {
  return withWorkspace(async (folder) => {
    const file = path.join(folder, "key");
    await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", comment, "-f", file]);
    return { secret: fs.readFileSync(file, "utf8"), shown: fs.readFileSync(`${file}.pub`, "utf8") };
  });
}

function deploy({ stack, log }: Work, limit: string[], schedule?: Schedule, publicKey?: string): Promise<unknown> {
  const partOf = (node: string): object => {
    const timers = schedule ? timersOf(node, schedule) : [];
    return {
      files: scheduleFiles(node, schedule),
      services: timers.map((name) => ({ name })),
      stopped: TIMERS.filter((timer) => !timers.includes(timer)),
    };
  };
  const given = {
    nodes: Object.fromEntries(limit.map((node) => [node, partOf(node)])),
    packages: schedule?.backups ? ["restic"] : [],
    marker: KEY_COMMENT,
    authorizedKey: publicKey && authorizedKey(publicKey),
  };
  return runPlaybook(stack, "backup-schedule", { limit, vars: { schedule: given }, log });
}

async function checkBackups(stack: Stack, repository: Repository, node: string): Promise<void> {
  const outcome = await attemptOnNode(stack, node, SCHEDULE_CHECK, { sudo: true });
  if (outcome.exitCode === 0) return;
  throw new NestorError(
    `${node} could take no backup to ${repository.name}. Let it reach that and the other nodes' SSH, or set ` +
      `backups.schedule to none.\n${describeFailure(outcome)}`,
  );
}

/** A former holder's copy of the state would grow old, and keep a passphrase that has been changed. */
function dropFormerCopies(stack: Stack, node: string): Promise<string> {
  const command = ["sh", "-c", 'test ! -e "$0" || rm -r "$1"', STATE_COPY, COPIES_FOLDER];
  return changeNode(stack, node, { name: "drop-copies", command });
}

/** With new keys each time, so that none outlives the node that had it. `copyKey` encrypts the copies of etcd. */
async function installSchedule(work: Work, copyKey: string): Promise<void> {
  const { stack, progress } = work;
  const nodes = boundAmong(stack, namesOf(stack.topology.nodes));
  if (nodes.length === 0) return;
  await acceptBackupRetention(stack);
  progress("giving the nodes their timers and keys");
  const plan = schedulePlanOf(stack);
  const [peers, ssh] = await Promise.all([Promise.all(nodes.map((name) => peerOf(stack, name))), newSshKey()]);
  const deployWith = (repository?: string): Promise<unknown> =>
    deploy(work, nodes, { ...plan, peers, keys: { ssh: ssh.secret, copies: copyKey, repository } }, ssh.shown);
  if (plan.backups) await ensureTools(["restic"], { root: stack.root, progress });
  const repository = plan.backups && new Repository(stack);
  await repository?.create();
  // The run sends its state again when it ends, which one that fails under bare `pulumi` does not reach.
  await allFinished(sendState(stack, await stackPartOf(stack)));
  await (repository ? withNewNodeKey(repository, deployWith) : deployWith());
  if (repository) for (const node of plan.controls) await checkBackups(stack, repository, node);

  const [holders, hash] = [allHolders(stack.topology), scheduleHash(stack, plan)];
  await allFinished(
    nodes.map(async (node) => {
      if (!holders.includes(node)) await dropFormerCopies(stack, node);
      await writePrivate(stack, node, HASH_FILE, `${hash}\n`);
    }),
  );
}

/** A failure here would end the run, and with it the repair of other phases. `finishSchedule` meets it again. */
export async function tryToInstallSchedule(work: Work, copyKey: string): Promise<void> {
  await installSchedule(work, copyKey).catch((error: unknown) => {
    if (!(error instanceof NestorError)) throw error;
    work.log(error.message);
    work.progress("not installed yet: it is tried again once the other phases are ready");
  });
}

/** The schedule is known to work once it has made a backup. One that takes long goes on by itself. */
async function awaitFirstBackup({ stack, progress }: Work, node: string): Promise<void> {
  const repository = new Repository(stack);
  await ensureTools(["restic"], { root: stack.root, progress });
  if ((await repository.backups()).some(({ isWhole }) => isWhole)) return;
  progress(`taking the first backup, on ${node}`);
  await allFinished(sendState(stack, await stackPartOf(stack)));
  const start = ["timeout", String(FIRST_BACKUP_SECONDS), "systemctl", "start", BACKUP];
  const { exitCode } = await attemptOnNode(stack, node, start, {
    sudo: true,
    timeoutSeconds: FIRST_BACKUP_SECONDS + 60,
  });
  if (exitCode === 0) return;
  if (exitCode === TIMED_OUT)
    return progress(`the first backup goes on, on ${node}. \`nestor audit\` fails until it has ended`);
  const journal = ["journalctl", "--no-pager", "--output=cat", "--lines=20", `--identifier=${BACKUP}`];
  const said = await runOnNode(stack, node, journal, { sudo: true });
  throw new NestorError(
    `The first backup failed on ${node}:\n${said.slice(Math.max(0, said.search(/^No (?![^]*^No )/m)))}`,
  );
}

/** Once the other phases are ready, so that the first backup holds them. */
export async function finishSchedule(work: Work, copyKey: string): Promise<void> {
  const { stack } = work;
  const plan = schedulePlanOf(stack);
  const probe = (node: string): Promise<string> =>
    runOnNode(stack, node, scheduleProbe(node, plan, scheduleHash(stack, plan)), { sudo: true });
  const faults = await allFinished(boundAmong(stack, namesOf(stack.topology.nodes)).map(probe));
  if (faults.some((fault) => fault.trim())) await installSchedule(work, copyKey);
  const [control] = boundAmong(stack, plan.controls);
  if (plan.backups && control) await awaitFirstBackup(work, control);
}

/** The backups and the copies stay. A node that does not answer must not hold a rollback back. */
export async function removeSchedule(work: Work): Promise<void> {
  const { nodes } = await observeHosts(work);
  const limit = namesOf(work.stack.topology.nodes).filter((name) => nodes.has(name));
  if (limit.length > 0) await deploy(work, limit);
}
