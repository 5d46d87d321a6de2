// A backup is the restic snapshots that bear its id. Its manifest is saved last, so without one it is not a backup.
import { z } from "zod";
import { describeAge } from "../cluster/etcd-snapshot";
import { NestorError } from "../common/errors";

export const MANIFEST = "manifest.json";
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
  /** The machine that took it. */
  readonly by: string;
  readonly bytes: number;
  /** What it added to the repository. */
  readonly addedBytes: number;
  /** Snapshot ids, by the name of the one file in each. */
  readonly parts: Readonly<Record<string, string>>;
}

const volume = z.object({ name: z.string(), claim: z.string() });

/** artifacts/backup/take.py writes it. */
export const manifestSchema = z.object({
  format: z.literal(1),
  version: z.string(),
  /** As kubeadm has them: a dual-stack cluster's hold both families. */
  podCidr: z.string(),
  serviceCidr: z.string(),
  /** Older backups lack these three. */
  clusterDomain: z.string().optional(),
  endpoint: z.string().optional(),
  /** Those of kube-system, which tell the CNI. */
  daemonSets: z.array(z.string()).optional(),
  /** `onHost` is false for one that was read where its storage had mounted it. */
  volumes: z.array(volume.extend({ node: z.string(), path: z.string(), onHost: z.boolean() })),
  notCopied: z.array(volume.extend({ why: z.string() })),
});
export type Manifest = z.infer<typeof manifestSchema>;

export function volumePart({ name }: { name: string }): string {
  return `volume-${name}.tar`;
}

export function backupsIn(snapshots: readonly Snapshot[]): Backup[] {
  const idOf = ({ tags = [] }: Snapshot): string => tags.find((tag) => tag.startsWith("backup="))?.slice(7) ?? "";
  return snapshots
    .filter((snapshot) => idOf(snapshot) && snapshot.paths[0] === `/${MANIFEST}`)
    .map((last) => {
      const own = snapshots.filter((snapshot) => idOf(snapshot) === idOf(last));
      const sum = (field: keyof NonNullable<Snapshot["summary"]>): number =>
        own.reduce((total, { summary }) => total + (summary?.[field] ?? 0), 0);
      return {
        id: idOf(last),
        date: new Date(last.time).toISOString(),
        by: last.hostname,
        bytes: sum("total_bytes_processed"),
        addedBytes: sum("data_added_packed"),
        parts: Object.fromEntries(own.map(({ id, paths: [file = ""] }) => [file.slice(1), id])),
      };
    })
    .sort((one, other) => one.date.localeCompare(other.date));
}

/** The one that `id` starts, or else the newest. */
export function chooseBackup(backups: readonly Backup[], id: string | undefined, place: string): Backup {
  const chosen = backups.findLast((backup) => backup.id.startsWith(id ?? ""));
  if (chosen) return chosen;
  throw new NestorError(
    backups.length > 0
      ? `${place} has no backup ${id}. \`nestor backup ls\` lists them.`
      : `${place} has no backup. Check backups.to, or take one with \`nestor backup create\`.`,
  );
}

export function missingParts({ parts }: Backup, { volumes }: Manifest): string[] {
  return [CONTROL_PLANE, STACK_PART, ...volumes.map(volumePart)].filter((part) => !parts[part]);
}

export function describeNotCopied({ notCopied }: Manifest): string[] {
  return notCopied.map(({ name, claim, why }) => `not copied: ${name}, of the claim ${claim}: ${why}`);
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
