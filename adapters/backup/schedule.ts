import { scryptSync } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { authorizedKey, KEY_COMMENT, SCHEDULE_CHECK, scheduleFiles } from "../../model/backup/schedule";
import type { Peer, Schedule } from "../../model/backup/schedule";
import { arrivalOf } from "../../model/cluster/hardening";
import { namesOf } from "../../model/cluster/hosts";
import { backupTime } from "../../model/cluster/timetable";
import { digestOf } from "../../model/common/digest";
import { NestorError } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import { runPlaybook } from "../ansible/run";
import { withWorkspace } from "../ansible/workspace";
import type { Work } from "../cluster/session";
import { attemptOnNode, runOnNode } from "../hosts/ssh";
import { readRecord, requireRecord } from "../stack/identity-record";
import { shareFiles } from "../stack/shared-files";
import type { Stack } from "../stack";
import { readIfPresent, writeAtomically } from "../system/files";
import { describeFailure, run } from "../system/process";
import type { StackPart } from "./create";
import { withNewNodeKey } from "./keys";
import { placeOf, Repository } from "./repository";
import { scriptTexts } from "./scripts";

const stampPath = (stack: Stack): string => path.join(stack.folder, "backup-schedule");

/** Of all but the S3 keys. */
function settingsDigest(stack: Stack): string | undefined {
  const { backups, nodes } = stack.topology;
  if (!backups?.schedule) return undefined;
  const { to, endpoint, schedule, keep } = backups;
  const hosts = namesOf(nodes).map((name) => [name, readRecord(stack)?.hosts[name]]);
  const controls = namesOf(controlNodes(stack.topology));
  const times = controls.map((name) => [name, backupTime(schedule, controls, name)]);
  return digestOf([to, endpoint, schedule, keep, hosts, times, scriptTexts()]);
}

/** It travels in clear with the identity record, so the S3 keys go through a hash that is slow to guess. */
export function wantedStamp(stack: Stack): string | undefined {
  const settings = settingsDigest(stack);
  return settings && `${settings} ${scryptSync(JSON.stringify(placeOf(stack)), settings, 8).toString("hex")}`;
}

function installedStamp(stack: Stack): string | undefined {
  return (readRecord(stack)?.fingerprint && readIfPresent(stampPath(stack))) || undefined;
}

/** Whether the nodes have the schedule that the file asks for, whatever their S3 keys. */
export function scheduleIsInstalled(stack: Stack): boolean {
  return installedStamp(stack)?.split(" ")[0] === settingsDigest(stack);
}

/** What `up` has to do about the schedule, if anything. */
export function pendingSchedule(stack: Stack): string | undefined {
  const period = stack.topology.backups?.schedule;
  if (!scheduleIsInstalled(stack))
    return period ? `the control nodes get a ${period} schedule` : "the schedule is removed";
  return installedStamp(stack) === wantedStamp(stack) ? undefined : "the control nodes get the new S3 keys";
}

export async function peerOf(stack: Stack, name: string): Promise<Peer> {
  // The port that this machine dials may be a forward.
  const answer = await runOnNode(stack, name, ["sh", "-c", 'id -un; echo "$SSH_CONNECTION"']);
  const [user = "", connection = ""] = answer.split("\n");
  const { address = "", hostKeys = [] } = requireRecord(stack).hosts[name] ?? {};
  return { name, address, hostKeys, user, port: arrivalOf(connection).port };
}

function newSshKey(): Promise<{ secret: string; shown: string }> {
  return withWorkspace(async (folder) => {
    const file = path.join(folder, "key");
    await run("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", KEY_COMMENT, "-f", file]);
    return { secret: fs.readFileSync(file, "utf8"), shown: fs.readFileSync(`${file}.pub`, "utf8") };
  });
}

function deploy({ stack, log }: Work, schedule: Schedule | undefined, publicKey?: string): Promise<unknown> {
  const limit = namesOf(stack.topology.nodes);
  const files = Object.fromEntries(limit.map((node) => [node, scheduleFiles(node, schedule)]));
  const given = { wanted: Boolean(schedule), files, marker: KEY_COMMENT };
  const vars = { schedule: { ...given, authorizedKey: publicKey && authorizedKey(publicKey) } };
  return runPlaybook(stack, "backup-schedule", { limit, vars, log });
}

async function install(work: Work, schedule: Schedule): Promise<void> {
  const repository = new Repository(work.stack);
  await repository.create();
  const { secret, shown } = await newSshKey();
  await withNewNodeKey(repository, (password) => deploy(work, { ...schedule, keys: { password, ssh: secret } }, shown));
  for (const node of schedule.controls) {
    const outcome = await attemptOnNode(work.stack, node, SCHEDULE_CHECK, { sudo: true });
    if (outcome.exitCode === 0) continue;
    throw new NestorError(
      `${node} could take no backup to ${repository.name}. Let it reach that and the other nodes' SSH, or set ` +
        `backups.schedule to none.\n${describeFailure(outcome)}`,
    );
  }
}

/** Makes the schedule what the file says, and gives it the stack's state as it is now. */
export async function syncSchedule(work: Work, part: () => Promise<StackPart>): Promise<void> {
  const { stack, progress } = work;
  const { backups, nodes } = stack.topology;
  const [pending, stamp] = [pendingSchedule(stack), wantedStamp(stack)];
  if (pending) progress(`backups: ${pending}`);
  if (backups?.schedule && stamp) {
    const schedule = {
      period: backups.schedule,
      keep: backups.keep,
      peers: await Promise.all(namesOf(nodes).map((name) => peerOf(stack, name))),
      controls: namesOf(controlNodes(stack.topology)),
      place: placeOf(stack),
      scripts: scriptTexts(),
      stack: await part(),
    };
    // Until the new keys are on every node, no stamp may say that they are.
    if (pending) writeAtomically(stampPath(stack), "unfinished");
    await (pending ? install(work, schedule) : deploy(work, schedule));
    writeAtomically(stampPath(stack), stamp);
  } else if (pending) {
    await deploy(work, undefined);
    fs.rmSync(stampPath(stack));
  }
  await shareFiles(stack);
}
