// A backup is the restic snapshots that bear its id, and the packs that it needs of earlier ones. Its manifest is saved
// last, so without one it is not a backup.
import { z } from "zod";
import { describeAge } from "../cluster/etcd-snapshot";
import { NestorError } from "../common/errors";

const MANIFEST = "manifest.json";
/** The manifest of a backup that lacks a claim or a bucket. */
const INCOMPLETE = "incomplete.json";
export const LISTINGS = "listings.tar";
export const CONTROL_PLANE = "control-plane.tar";
export const STACK_PART = "stack.json";

/** As `restic snapshots` prints it. */
export interface Snapshot {
  readonly id: string;
  readonly time: string;
  readonly hostname: string;
  readonly paths: readonly string[];
  readonly tags?: readonly string[];
  readonly summary?: { readonly total_bytes_processed: number; readonly data_added_packed: number };
}

export interface Backup {
  readonly id: string;
  readonly date: string;
  /** The id in the identity record of the stack that took it. */
  readonly stackId: string;
  /** The machine that took it. */
  readonly by: string;
  readonly bytes: number;
  /** What it added to the repository. */
  readonly addedBytes: number;
  /** It could copy all that `backups.skip` does not name. */
  readonly isWhole: boolean;
  /** Snapshot ids, by the name of the one file in each. A pack's name starts with the id of the backup that read it. */
  readonly parts: Readonly<Record<string, string>>;
}

const named = z.object({ name: z.string(), claim: z.string() });

const copySchema = z.object({
  listing: z.string(),
  /** The ids of the backups that read its files, the oldest first. */
  packs: z.array(z.string()),
  bytes: z.number(),
  readBytes: z.number(),
  /** False if its files could not be had as they were at one instant. */
  consistent: z.boolean(),
  /** Of a database's WAL. */
  lastSegment: z.string().optional(),
});

const volumeSchema = named.extend({
  /** Whether it is the folder `path` of `node`, and not on storage of its own. */
  onHost: z.boolean(),
  node: z.string().optional(),
  path: z.string().optional(),
  size: z.string().optional(),
  /** Its claim was gone. */
  released: z.boolean().optional(),
  /** The cluster of CloudNativePG whose primary it served. */
  database: z.string().optional(),
  /** That cluster, or `buckets`, if its data is copied with those. */
  heldBy: z.string().optional(),
  /** In format 1, a volume is one tar instead. */
  copy: copySchema.optional(),
});

const bucketSchema = z.object({
  name: z.string(),
  /** `seaweedfs`, or the namespace and name of a CephObjectStore. */
  store: z.string(),
  owner: z.string().optional(),
  copy: copySchema,
});

/** artifacts/backup/take.py writes it. */
export const manifestSchema = z.object({
  format: z.literal([1, 2]),
  version: z.string(),
  /** As kubeadm has them: a dual-stack cluster's hold both families. */
  podCidr: z.string(),
  serviceCidr: z.string(),
  /** Older backups lack these three. */
  clusterDomain: z.string().optional(),
  endpoint: z.string().optional(),
  /** Those of kube-system, which tell the CNI. */
  daemonSets: z.array(z.string()).optional(),
  volumes: z.array(volumeSchema),
  /** The volumes that have no copy of their own. */
  others: z.array(volumeSchema).default([]),
  buckets: z.array(bucketSchema).default([]),
  skipped: z.array(z.string()).default([]),
  notCopied: z.array(named.extend({ why: z.string() })).default([]),
});
export type Manifest = z.infer<typeof manifestSchema>;
export type SavedVolume = z.infer<typeof volumeSchema>;
export type SavedBucket = z.infer<typeof bucketSchema>;

export function manifestPart({ isWhole }: Backup): string {
  return isWhole ? MANIFEST : INCOMPLETE;
}

/** The parts that hold its files, in the order in which they are put back. */
export function partsOf({ name, copy }: SavedVolume | SavedBucket): string[] {
  return copy ? copy.packs.map((id) => `${id}/${copy.listing}.tar`) : [`volume-${name}.tar`];
}

function tagsOf({ tags = [] }: Snapshot, name: string): string[] {
  return tags.flatMap((tag) => (tag.startsWith(`${name}=`) ? tag.slice(name.length + 1) : []));
}

export function backupsIn(snapshots: readonly Snapshot[]): Backup[] {
  const fileOf = ({ paths: [file = ""] }: Snapshot): string => file.slice(1);
  const sum = (some: readonly Snapshot[], field: keyof NonNullable<Snapshot["summary"]>): number =>
    some.reduce((total, { summary }) => total + (summary?.[field] ?? 0), 0);
  const tagged = (name: string, id: string): Snapshot[] => snapshots.filter((it) => it.tags?.includes(`${name}=${id}`));
  // `restic repair` cuts what is damaged out of a file.
  const sound = snapshots.filter(({ tags }) => !tags?.includes("repaired"));
  const packs = new Map(sound.flatMap((it) => tagsOf(it, "pack").map((id) => [`${id}/${fileOf(it)}`, it.id])));
  return snapshots
    .filter((snapshot) => [MANIFEST, INCOMPLETE].includes(fileOf(snapshot)))
    .flatMap((last) =>
      tagsOf(last, "backup").map((id) => {
        const own = tagged("backup", id);
        const needed = tagsOf(last, "needs").flatMap((name) => (packs.has(name) ? [[name, packs.get(name)]] : []));
        return {
          id,
          date: new Date(last.time).toISOString(),
          stackId: tagsOf(last, "stack")[0] ?? "",
          by: last.hostname,
          bytes: sum(own, "total_bytes_processed") + Number(tagsOf(last, "bytes")[0] ?? 0),
          addedBytes: sum([...own, ...tagged("pack", id)], "data_added_packed"),
          isWhole: fileOf(last) === MANIFEST,
          parts: Object.fromEntries([...own.map((it) => [fileOf(it), it.id]), ...needed]) as Backup["parts"],
        };
      }),
    )
    .sort((one, other) => one.date.localeCompare(other.date));
}

/** The one that `id` starts, or else the newest that is whole, or else the newest. */
export function chooseBackup(backups: readonly Backup[], id: string | undefined, place: string): Backup {
  const matching = backups.filter((backup) => backup.id.startsWith(id ?? ""));
  const chosen = matching.findLast(({ isWhole }) => isWhole) ?? matching.at(-1);
  if (chosen) return chosen;
  throw new NestorError(
    backups.length > 0
      ? `${place} has no backup ${id}. \`nestor backup ls\` lists them.`
      : `${place} has no backup. Check backups.to, or take one with \`nestor backup create\`.`,
  );
}

export function missingParts({ parts }: Backup, { format, volumes, buckets }: Manifest): string[] {
  const data = [...volumes, ...buckets].flatMap(partsOf);
  return [CONTROL_PLANE, STACK_PART, ...(format > 1 ? [LISTINGS] : []), ...data].filter((part) => !parts[part]);
}

/** What a restore of it would lack, or might find unsound. */
export function describeFlaws({ notCopied, volumes }: Manifest): string[] {
  return [
    ...notCopied.map(
      ({ name, claim, why }) => `not copied: ${name === claim ? name : `${name}, of the claim ${claim}`}: ${why}`,
    ),
    ...volumes.flatMap(({ claim, copy }) =>
      copy?.consistent === false
        ? `${claim} changed too fast to be copied within a pause, so its files are from different instants.`
        : [],
    ),
  ];
}

export function judgeAge(newest: Backup | undefined, maxHours: number, now: number): { ok: boolean; detail: string } {
  if (!newest) return { ok: false, detail: "there is no backup" };
  const age = now - Date.parse(newest.date);
  const ok = age <= maxHours * 3_600_000;
  return {
    ok,
    detail: `the last good backup, ${newest.id}, is ${describeAge(age)} old${ok ? "" : `, past ${maxHours} h`}`,
  };
}
