// Rebuilds a cluster as far as its first control node, with every volume in place. An ordinary `up` does the rest.
import fs from "node:fs";
import path from "node:path";
import { volumePart } from "../../model/backup/catalogue";
import { refuseHostsInUse, refuseSilentHosts } from "../../model/backup/restorable";
import { namesOf, nodesWhere } from "../../model/cluster/hosts";
import { Refusal } from "../../model/common/errors";
import { shellCommand } from "../../model/common/shell";
import { recordedPhases } from "../../model/engine/state";
import { opensTunnel } from "../../model/hosts/kubeconfig";
import { controlNodes } from "../../model/topology/nodes";
import { runPlaybook } from "../ansible/run";
import { startMachine } from "../cluster/bench";
import { ensureFirstPackages } from "../cluster/first-packages";
import { createCluster } from "../cluster/join";
import { resetNodes } from "../cluster/leave";
import { observeHosts } from "../cluster/observe";
import { restoreEtcd } from "../cluster/restore";
import type { Work } from "../cluster/session";
import { stockOwnMirror } from "../cluster/supply";
import { readState } from "../engine/state";
import { claimHosts } from "../hosts/claim";
import { closeConnections } from "../hosts/ssh";
import { surveyHosts } from "../hosts/survey";
import { kubectlOn } from "../kube/credentials";
import { driverOf } from "../machines/driver";
import { readRecord, updateRecord } from "../stack/identity-record";
import { credentialsInTexts } from "../stack/kubeconfig/read";
import { restoreStage } from "../stack/restoring";
import { RECORD_FILE, stackFiles, writeStackFiles, type StackFiles } from "../stack/shared-files";
import type { Stack } from "../stack";
import { readIfPresent } from "../system/files";
import { run } from "../system/process";
import type { Repository } from "./repository";
import { wayTo } from "./scripts";
import { dumpOf, type Verified } from "./verify";

/** The machines are bound anew, and the cluster will be one that nestor has made. */
export function filesOf({
  part,
  record: { format, stack, id, driver, fingerprint, backupsKept },
}: Verified): StackFiles {
  const { "backup-schedule": _gone, ...files } = part.files;
  const record = { format, stack, id, driver, fingerprint, backupsKept, hosts: {}, converging: true };
  return { ...files, [RECORD_FILE]: JSON.stringify(record, null, 2), restoring: "rebuilding" };
}

function refuseOtherStack(stack: Stack, { record }: Verified): void {
  const present = readRecord(stack);
  const isBound = present?.fingerprint || Object.keys(present?.hosts ?? {}).length > 0;
  const ids = [isBound ? present?.id : undefined, recordedPhases(readState(stack).resources ?? [])[0]?.stackId];
  const other = ids.find((id) => id && id !== record.id);
  if (!other) return;
  throw new Refusal(
    `the backup is of another stack called ${stack.name}: expected the id ${other}, found ${record.id}. ` +
      "Destroy this one first, or restore in another project.",
  );
}

/** The topology may by now name new servers, while the old ones still run. */
async function refuseAnsweringApi(stack: Stack, { part }: Verified): Promise<void> {
  type Outputs = { kubeconfig?: { plaintext?: string } };
  const root = part.state.resources?.find(({ type }) => type === "pulumi:pulumi:Stack");
  const text = JSON.parse((root?.outputs as Outputs | undefined)?.kubeconfig?.plaintext ?? '""') as string;
  const [credentials] = text ? credentialsInTexts([{ file: "the backup", text }]) : [];
  if (!credentials || opensTunnel(credentials)) return;
  const asked = kubectlOn(stack, { credentials }).handshake(8);
  if (
    !(await asked.then(
      () => true,
      () => false,
    ))
  )
    return;
  throw new Refusal(
    `the cluster of ${stack.name} is alive, at ${credentials.cluster.server}. Power it off first: two would share ` +
      "one identity. `nestor etcd restore` takes a live cluster back.",
  );
}

/** Changes nothing: the backup's record is laid out in its private folder. */
export async function refuseUnfitTarget(stack: Stack, verified: Verified): Promise<void> {
  refuseOtherStack(stack, verified);
  const resuming = restoreStage(stack) === "rebuilding";
  const trial = { ...stack, folder: path.join(verified.folder, "stack") };
  writeStackFiles(trial, filesOf(verified));
  const { provisioner } = await driverOf(stack);
  const [stopped] = ((await provisioner?.list(trial)) ?? []).filter(({ status }) => status !== "running");
  if (stopped && !resuming) {
    throw new Refusal(`the machine ${stopped.node} of ${stack.name} still exists. Run \`nestor destroy\` first.`);
  }
  const { hosts, silent } = await surveyHosts(trial, { pinned: false });
  if (!provisioner) refuseSilentHosts(silent);
  refuseHostsInUse(verified.record, hosts, resuming ? Object.keys(readRecord(stack)?.hosts ?? {}) : []);
  if (!provisioner && !resuming) await refuseAnsweringApi(trial, verified);
}

async function bindMachines(work: Work, verified: Verified): Promise<void> {
  const { stack, progress } = work;
  await closeConnections(stack);
  const passphrase = stackFiles(stack)["passphrase.json"];
  writeStackFiles(stack, { ...filesOf(verified), ...(passphrase && { "passphrase.json": passphrase }) });
  await updateRecord(stack);
  const names = namesOf(stack.topology.nodes);
  const { provisioner } = await driverOf(stack);
  progress(`${provisioner ? "starting" : "checking"} ${names.join(", ")}`);
  await provisioner?.prepare(stack);
  if (provisioner) await Promise.all(names.map((name) => startMachine(stack, name)));
  await claimHosts(stack);
  await stockOwnMirror(work);
  await ensureFirstPackages(work, names);
}

async function unpackVolumes({ stack, progress }: Work, repository: Repository, verified: Verified): Promise<void> {
  for (const volume of verified.manifest.volumes.filter(({ onHost }) => onHost)) {
    progress(`restoring the volume of ${volume.claim} on ${volume.node}`);
    const { ssh, part } = await wayTo(stack, volume.node);
    const request = shellCommand([JSON.stringify({ do: "unpack", path: volume.path })]);
    const ends = [
      [...repository.command, ...dumpOf(verified.backup, volumePart(volume))],
      [...ssh, `${part} ${request}`],
    ];
    await run("bash", ["-o", "pipefail", "-c", ends.map(shellCommand).join(" | ")], { env: repository.env });
  }
}

/** Returns the nodes that only the backup knows. */
export async function rebuildCluster(work: Work, repository: Repository, verified: Verified): Promise<string[]> {
  const { stack, log } = work;
  await bindMachines(work, verified);
  const found = await observeHosts(work);
  const begun = nodesWhere(found, namesOf(stack.topology.nodes), (node) => node.member || node.unfinished !== "");
  if (begun.length > 0) await resetNodes(work, begun, false);
  await unpackVolumes(work, repository, verified);

  const [first = ""] = namesOf(controlNodes(stack.topology));
  const put = (names: Record<string, string>): Promise<unknown> => {
    const files = Object.entries(names).flatMap(([name, place]) => {
      const content = readIfPresent(path.join(verified.folder, name));
      return content
        ? { path: `/etc/kubernetes/${place}`, content, mode: name.endsWith(".crt") ? "0644" : "0600" }
        : [];
    });
    return runPlaybook(stack, "restore-keys", { limit: [first], vars: { restored_files: files }, log });
  };
  const keys = fs.readdirSync(path.join(verified.folder, "pki"), { recursive: true, encoding: "utf8" });
  // kubeadm signs with the CAs that it finds.
  await put(Object.fromEntries(keys.filter((it) => it.includes(".")).map((it) => [`pki/${it}`, `pki/${it}`])));
  await createCluster(work, await observeHosts(work, found, begun), first);
  // The API server reads it when the restore starts it again.
  await put({ "encryption.yaml": "enc/encryption.yaml" });
  const plane = { hosts: await observeHosts(work), members: [first] };
  return restoreEtcd(work, plane, path.join(verified.folder, "etcd.db"));
}
