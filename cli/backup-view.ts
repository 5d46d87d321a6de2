import type { Backup, Manifest } from "../model/backup/catalogue";

export function describeSize(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

export function describeBackup({ id, bytes }: Backup, { volumes, buckets, skipped }: Manifest): string {
  const count = ({ length }: readonly unknown[], noun: string): string => `${length} ${noun}${length === 1 ? "" : "s"}`;
  const held = `state, keys, etcd, ${count(volumes, "volume")} and ${count(buckets, "bucket")}: ${describeSize(bytes)}`;
  return `the backup ${id} (${held}${skipped.length > 0 ? `; it skips ${skipped.join(", ")}` : ""})`;
}
