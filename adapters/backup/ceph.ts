// What a restore finds of a former Ceph, and how it makes room for a new one.
import { isOfCeph } from "../../model/backup/lost-volumes";
import type { CephRemains } from "../../model/backup/restorable";
import { refOf } from "../../model/phase/kube-object";
import { cephDisksOf } from "../../model/topology/ceph-disks";
import { CEPH_NAMESPACE as namespace } from "../../model/topology/storage";
import { fieldAt } from "../../model/upstream/objects";
import type { Work } from "../cluster/session";
import { changeNode } from "../hosts/change";
import { firstContact } from "../hosts/ssh";
import type { KubeClient } from "../kube/client";
import type { Stack } from "../stack";
import { allFinished } from "../toolchain/cache";
import { asNew, discard, type Stored } from "./objects";

const ROOK_DATA = "/var/lib/rook";
const GROUP = "ceph.rook.io";
/**
 * Its arguments are Rook's folder, a glob and disks. An OSD is a whole disk or in LVM, whose header names the group
 * even where a new system has not activated it.
 */
export const LOOK_FOR_CEPH = `
for store in "$1"/mon-*/data/store.db/CURRENT; do [ ! -s "$store" ] || echo @@monitor; done
! pgrep -f '^ceph-osd --foreground' >/dev/null || echo "@@osd the disks of its running OSDs"
{ [ -z "$2" ] || compgen -G "$2"; shift 2; printf '%s\\n' "$@"; } | while read -r disk; do
  [ -n "$disk" ] && ! lsblk -nro MOUNTPOINT "$disk" 2>/dev/null | grep -q . || continue
  label=$(blkid -p "$disk" 2>&1)
  if [ -e "$disk" ] && [ -z "$label" ]; then echo "@@blank $disk"
  elif [[ $label = *'"ceph_bluestore"'* ]]; then echo "@@osd $disk"
  elif [[ $label = *LVM2_member* ]] && head -c 1048576 "$disk" | grep -aq 'ceph-[0-9a-f]\\{8\\}-'; then echo "@@osd $disk"
  else echo "@@unknown $disk"; fi
done`;

export async function cephRemains(trial: Stack, names: readonly string[]): Promise<CephRemains> {
  const nodes = trial.topology.nodes.filter(({ name }) => names.includes(name));
  const found = nodes.map(async (node) => {
    const { glob = "", data = [] } = cephDisksOf(trial.topology, node) ?? {};
    const command = ["sudo", "-n", "bash", "-c", LOOK_FOR_CEPH, "look", ROOK_DATA, glob, ...data];
    const lines = (await firstContact(trial, node.name, command)).stdout.split("\n");
    const disks = (sign: string): string[] =>
      lines.flatMap((line) => (line.startsWith(sign) ? line.slice(sign.length) : []));
    const [osds, blank, unknown] = [disks("@@osd "), disks("@@blank "), disks("@@unknown ")];
    return [node.name, { osds, blank, unknown, hasMonitor: lines.includes("@@monitor") }] as const;
  });
  return Object.fromEntries(await allFinished(found));
}

const isMadeByRook = ({ metadata }: Stored): boolean =>
  (metadata.ownerReferences ?? []).some(({ apiVersion }) => apiVersion.startsWith(`${GROUP}/`));

/**
 * Rook would start the former monitors and OSDs, and take the pools and the buckets for made. So its operator and the
 * CephCluster go, for `up` to create, with all that it has generated. Whatever else was asked of it is asked anew.
 */
export async function dropRookObjects(client: KubeClient): Promise<void> {
  const dropAll = async (objects: readonly (Stored | undefined)[]): Promise<void> => {
    for (const object of objects) if (object) await discard(client, object);
  };
  const list = (kinds: string | string[], filter = {}): Promise<Stored[]> => client.list<Stored>(kinds, filter);
  // In this order, so that none is made again.
  const WORKLOADS = ["deployment.apps", "daemonset.apps", "cronjob.batch", "replicaset.apps", "job.batch", "pod"];
  for (const kind of WORKLOADS) await dropAll(await list(kind, { namespace }));
  await dropAll(
    (await list(["secret", "configmap", "service", "poddisruptionbudget.policy"], { namespace })).filter(isMadeByRook),
  );

  const kinds = (await client.namespacedKinds()).filter((kind) => kind.endsWith(`.${GROUP}`));
  for (const object of await list(kinds, { namespace })) {
    await discard(client, object);
    if (object.kind !== "CephCluster" && !isMadeByRook(object)) await client.create(asNew(object));
  }
  await dropAll(await list("objectbucket.objectbucket.io"));
  // Each keeps the bucket's name, which Rook has written in its spec.
  for (const claim of await list("objectbucketclaim.objectbucket.io")) {
    await dropAll(
      await Promise.all(["secret", "configmap"].map((resource) => client.get<Stored>({ ...refOf(claim), resource }))),
    );
    await client.patch(refOf(claim), { metadata: { annotations: { "nestor/delete-bucket": "yes" } } });
    await discard(client, claim);
    await client.create(asNew(claim));
  }
  const attachments = await list("volumeattachment.storage.k8s.io");
  await dropAll(attachments.filter((it) => isOfCeph(fieldAt(it, "spec", "attacher"))));
  for (const content of await list("volumesnapshotcontent.snapshot.storage.k8s.io")) {
    if (!isOfCeph(fieldAt(content, "spec", "driver"))) continue;
    const owner = fieldAt(content, "spec", "volumeSnapshotRef") as { namespace: string; name: string };
    await dropAll([
      await client.get<Stored>({ ...owner, resource: "volumesnapshot.snapshot.storage.k8s.io" }),
      content,
    ]);
  }
}

/** For blank disks alone. A former monitor's store would keep a new one from starting, so it is set aside. */
export async function forgetCeph({ stack, progress }: Work, client: KubeClient): Promise<void> {
  progress("making room for a new Ceph");
  await dropRookObjects(client);
  const script = 'test ! -d "$0" || mv "$0" "$0.before-restore-$(date -u +%Y%m%d-%H%M%S)"';
  const change = { name: "set-rook-aside", command: ["sh", "-c", script, ROOK_DATA] };
  await allFinished(stack.topology.nodes.map(({ name }) => changeNode(stack, name, change)));
}
