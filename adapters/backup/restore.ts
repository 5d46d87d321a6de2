// Rebuilds a cluster as far as its first control node, with the claims that have lost their data held back.
// Workers that are still in the cluster are survivors: their kubelets pause, and nothing else of theirs is touched.
import fs from "node:fs";
import path from "node:path";
import type { Manifest, SavedVolume } from "../../model/backup/catalogue";
import { hasSeed } from "../../model/backup/node-copies";
import { needsNewCeph, refuseHostsInUse, refuseUnreachableHosts, survivorsAmong } from "../../model/backup/restorable";
import { recordedCilium } from "../../model/cluster/cilium";
import { namesOf, nodesWhere, refuseForeignMembers } from "../../model/cluster/hosts";
import { Refusal } from "../../model/common/errors";
import { recordedPhases } from "../../model/engine/state";
import type { IdentityRecord } from "../../model/hosts/identity";
import { opensTunnel } from "../../model/hosts/kubeconfig";
import { controlNodes } from "../../model/topology/nodes";
import { runPlaybook } from "../ansible/run";
import { startMachine } from "../cluster/bench";
import { ensureFirstPackages } from "../cluster/first-packages";
import { allowThroughFirewalls, createCluster } from "../cluster/join";
import { resetNodes } from "../cluster/leave";
import { observeHosts } from "../cluster/observe";
import { restoreEtcd } from "../cluster/restore";
import type { Work } from "../cluster/session";
import { fillOwnMirror } from "../cluster/package-sources";
import { readState } from "../engine/state";
import { changeNode } from "../hosts/change";
import { registerHosts } from "../hosts/register";
import { closeConnections, firstContact, runOnNode } from "../hosts/ssh";
import { surveyHosts } from "../hosts/survey";
import { clusterOf, kubectlOn } from "../kube/credentials";
import { driverOf } from "../machines/driver";
import { readRecord, requireRecord, updateRecord } from "../stack/identity-record";
import { credentialsInTexts } from "../stack/kubeconfig/read";
import { restoreStage } from "../stack/restoring";
import { stackFiles, writeStackFiles, type StackFiles } from "../stack/shared-files";
import { keepLaterRotations } from "../kube/rotations";
import type { Stack } from "../stack";
import { readIfPresent } from "../system/files";
import { allFinished } from "../toolchain/cache";
import { cephRemains, forgetCeph } from "./ceph";
import { holdLostClaims } from "./claims";
import type { Repository } from "./repository";
import { filesWith, type SavedStack } from "./stack-part";
import type { RestorePoint, Verified } from "./verify";

const ETCD_DATA = "/var/lib/etcd/member";

export type Survivors = IdentityRecord["hosts"];

export interface Rebuild {
  readonly point: RestorePoint;
  readonly survivors: Survivors;
  /** This clone's own state and records stay, in place of the saved ones. */
  readonly keepsState: boolean;
  /** The topology has Ceph, and its disks are blank. */
  readonly isCephNew: boolean;
  /** Absent where the nodes' copy is all that there is. */
  readonly volumes?: { readonly repository: Repository; readonly verified: Verified };
}

/** This clone's record, if it is of that cluster and still has its state. */
export function ownRecordOf(stack: Stack, { record }: SavedStack): IdentityRecord | undefined {
  const own = readRecord(stack);
  return own?.fingerprint === record.fingerprint && hasSeed(readState(stack).resources) ? own : undefined;
}

/** All machines but the survivors are bound anew. With none, the cluster will be one that nestor has made. */
export function filesOf({ part, record }: Omit<SavedStack, "source">, survivors: Survivors = {}): StackFiles {
  const { format, stack, id, driver, fingerprint, backupsKept, rotations, sources } = record;
  const kept =
    Object.keys(survivors).length > 0
      ? record
      : { format, stack, id, driver, fingerprint, backupsKept, rotations, sources };
  return { ...filesWith(part.files, { ...kept, hosts: survivors, converging: true }), restoring: "rebuilding" };
}

function refuseOtherStack(stack: Stack, { record }: SavedStack): void {
  const present = readRecord(stack);
  const isBound = present?.fingerprint || Object.keys(present?.hosts ?? {}).length > 0;
  const { resources = [] } = readState(stack);
  const ids = [isBound ? present?.id : undefined, hasSeed(resources) ? recordedPhases(resources)[0]?.stackId : ""];
  const other = ids.find((id) => id && id !== record.id);
  if (!other) return;
  throw new Refusal(
    `the backup is of another stack called ${stack.name}: expected the id ${other}, found ${record.id}. ` +
      "Choose one that `nestor backup ls` lists, or restore this one in another project, onto other machines.",
  );
}

/** The topology may by now name new servers, while the old ones still run. */
async function refuseAnsweringApi(stack: Stack, { part }: SavedStack): Promise<void> {
  type Inputs = { kubeconfig?: { plaintext?: string } };
  const provider = part.state.resources?.find(({ type }) => type === "pulumi:providers:kubernetes");
  const text = JSON.parse((provider?.inputs as Inputs | undefined)?.kubeconfig?.plaintext ?? '""') as string;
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
      "one identity. `nestor etcd restore` takes a live cluster back, and `nestor stack recover` brings back its state.",
  );
}

/** Under the keys that were pinned for them, they must show this cluster's CA, and no control plane. */
async function verifySurvivors(trial: Stack, names: readonly string[]): Promise<void> {
  const quiet = (): void => undefined;
  const view = await observeHosts({ stack: trial, log: quiet, progress: quiet });
  refuseForeignMembers(view);
  const unfit = names.filter((name) => view.nodes.get(name)?.control !== false);
  if (unfit.length === 0) return;
  throw new Refusal(
    `${unfit.join(", ")} is a worker in the topology, and holds a control plane or stopped answering. ` +
      "Nothing was changed. Give each node the roles that it has in the cluster.",
  );
}

/** A control node that has only lost its kubeconfigs looks blank, and its etcd is newer than any copy. */
async function refuseWholeEtcd(trial: Stack, node: string): Promise<void> {
  const { stdout } = await firstContact(trial, node, ["sh", "-c", `sudo -n ls -d ${ETCD_DATA} 2>/dev/null; true`]);
  if (!stdout.endsWith(ETCD_DATA)) return;
  throw new Refusal(
    `${node} still has etcd's data. Nothing was changed. Put its /etc/kubernetes back or, if that is lost, ` +
      `move ${ETCD_DATA} to a safe place and run this again.`,
  );
}

/** It changes nothing: the saved record is laid out in its private folder. */
export async function surveyTarget(
  stack: Stack,
  point: RestorePoint,
): Promise<Pick<Rebuild, "survivors" | "isCephNew">> {
  refuseOtherStack(stack, point);
  const resuming = restoreStage(stack) === "rebuilding";
  const trial = { ...stack, folder: path.join(point.folder, "stack") };
  writeStackFiles(trial, filesOf(point));
  const { provisioner } = await driverOf(stack);
  const [stopped] = ((await provisioner?.list(trial)) ?? []).filter(({ status }) => status !== "running");
  if (stopped && !resuming) {
    throw new Refusal(
      `the machine ${stopped.node} of ${stack.name} still exists, with its data. \`nestor up\` starts it again. ` +
        "A restore is for machines that are gone.",
    );
  }
  const { hosts, unreachable } = await surveyHosts(trial, { pinned: false });
  if (!provisioner) refuseUnreachableHosts(unreachable);
  const alive = survivorsAmong(stack.topology, point.record, hosts);
  const others = hosts.filter((host) => !alive.includes(host));
  refuseHostsInUse(point.record, others, resuming ? Object.keys(readRecord(stack)?.hosts ?? {}) : []);
  if (!provisioner && !resuming) {
    await refuseAnsweringApi(trial, point);
    for (const node of namesOf(controlNodes(stack.topology))) await refuseWholeEtcd(trial, node);
  }

  const pinned = (ownRecordOf(stack, point) ?? point.record).hosts;
  const survivors = Object.fromEntries(
    alive.map(({ node, hostKeys, address }) => [node, pinned[node] ?? { hostKeys, address, marked: true }]),
  );
  writeStackFiles(trial, filesOf(point, survivors));
  if (alive.length > 0) await verifySurvivors(trial, Object.keys(survivors));
  const hasCeph = stack.topology.storage.backend === "ceph";
  // A bench's disks go with its machines.
  const isBlank = provisioner !== undefined && alive.length === 0;
  return {
    survivors,
    isCephNew:
      hasCeph &&
      (isBlank ||
        needsNewCeph(await cephRemains(trial, provisioner ? Object.keys(survivors) : namesOf(stack.topology.nodes)))),
  };
}

/** Those that were on a node that is being rebuilt. */
export function volumesOnLostNodes({ volumes, others }: Manifest, survivors: Survivors): SavedVolume[] {
  return [...volumes, ...others].filter(({ onHost, node = "" }) => onHost && !survivors[node]);
}

async function bindMachines(work: Work, { point, survivors, keepsState }: Rebuild): Promise<void> {
  const { stack, progress } = work;
  await closeConnections(stack);
  const files = stackFiles(stack);
  const restore = restoreStage(stack) === "rebuilding" ? readRecord(stack)?.restore : undefined;
  const saved = keepsState ? { part: { ...point.part, files }, record: requireRecord(stack) } : point;
  const passphrase = files["passphrase.json"];
  writeStackFiles(stack, { ...filesOf(saved, survivors), ...(passphrase && { "passphrase.json": passphrase }) });
  await updateRecord(stack, (record) => ({
    ...record,
    restore,
    kubernetesVersion: point.manifest.version,
    ciliumVersion: recordedCilium(point.record),
  }));
  const names = namesOf(stack.topology.nodes).filter((name) => !survivors[name]);
  await keepLaterRotations(stack, files, point.part.state.resources ?? []);
  const { provisioner } = await driverOf(stack);
  progress(`${provisioner ? "starting" : "checking"} ${names.join(", ")}`);
  await provisioner?.prepare(stack);
  if (provisioner) await Promise.all(names.map((name) => startMachine(stack, name)));
  await registerHosts(stack);
  await fillOwnMirror(work);
  await ensureFirstPackages(work, names);
}

/** A data disk may have outlived its system. It is asked before any pod can have written there. */
async function wholeFolders(stack: Stack, { point, survivors }: Rebuild): Promise<string[]> {
  const volumes = volumesOnLostNodes(point.manifest, survivors);
  const script = 'for folder; do ls -A "$folder" 2>/dev/null | grep -qvx lost+found && echo "$folder"; done; true';
  const found = namesOf(stack.topology.nodes).map(async (node) => {
    const own = volumes.filter((volume) => volume.node === node);
    const command = ["sh", "-c", script, "sh", ...own.map(({ path: folder = "" }) => folder)];
    const folders = own.length > 0 ? (await runOnNode(stack, node, command, { sudo: true })).split("\n") : [];
    return own.flatMap(({ name, path: folder = "" }) => (folders.includes(folder) ? name : []));
  });
  return (await allFinished(found)).flat();
}

/** Returns the nodes that only the saved etcd knows. */
export async function rebuildCluster(work: Work, rebuild: Rebuild): Promise<string[]> {
  const { stack, log, progress } = work;
  const { folder } = rebuild.point;
  await bindMachines(work, rebuild);
  // Until etcd is restored the API has no pod, and a kubelet that heard so would end all of its own.
  const survivors = Object.keys(rebuild.survivors).sort();
  if (survivors.length > 0) progress(`stopping the kubelets of ${survivors.join(", ")}, whose pods go on running`);
  const stop = { name: "stop-kubelet", command: ["systemctl", "stop", "kubelet"] };
  await allFinished(survivors.map((node) => changeNode(stack, node, stop)));

  const found = await observeHosts(work);
  const others = namesOf(stack.topology.nodes).filter((name) => !survivors.includes(name));
  const begun = nodesWhere(found, others, (node) => node.member || node.unfinished !== "");
  if (begun.length > 0) await resetNodes(work, begun, false);
  const whole = requireRecord(stack).restore?.whole ?? (await wholeFolders(stack, rebuild));
  const restore = { backup: rebuild.volumes?.verified.backup.id, whole, buckets: [] };
  await updateRecord(stack, (record) => ({ ...record, restore }));

  const [first = ""] = namesOf(controlNodes(stack.topology));
  const put = (names: Record<string, string>): Promise<unknown> => {
    const files = Object.entries(names).flatMap(([name, place]) => {
      const content = readIfPresent(path.join(folder, name));
      return content
        ? { path: `/etc/kubernetes/${place}`, content, mode: name.endsWith(".crt") ? "0644" : "0600" }
        : [];
    });
    return runPlaybook(stack, "restore-keys", { limit: [first], vars: { restored_files: files }, log });
  };
  const keys = fs.readdirSync(path.join(folder, "pki"), { recursive: true, encoding: "utf8" });
  // kubeadm signs with the CAs that it finds.
  await put(Object.fromEntries(keys.filter((it) => it.includes(".")).map((it) => [`pki/${it}`, `pki/${it}`])));
  const hosts = await observeHosts(work, found, begun);
  await allowThroughFirewalls(work, hosts, [first]);
  await createCluster(
    work,
    { ...hosts, nodes: new Map([...hosts.nodes].filter(([name]) => others.includes(name))) },
    first,
  );
  // The API server reads it when the restore starts it again.
  await put({ "encryption.yaml": "enc/encryption.yaml" });
  const plane = { hosts: await observeHosts(work), members: [first] };
  const strays = await restoreEtcd(work, plane, path.join(folder, "etcd.db"));
  const { isCephNew, volumes } = rebuild;
  const client = await clusterOf(stack);
  const buckets = await holdLostClaims(client, { survivors, whole, isCephNew, manifest: volumes?.verified.manifest });
  if (isCephNew) await forgetCeph(work, client);
  await updateRecord(stack, (record) => ({ ...record, restore: { ...restore, buckets } }));
  return strays;
}
