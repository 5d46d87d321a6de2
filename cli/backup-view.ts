import type { Backup, Manifest } from "../model/backup/catalogue";

export function describeSize(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}

export function describeBackup({ id, bytes }: Backup, { volumes: { length } }: Manifest): string {
  return `the backup ${id} (state, keys, etcd and ${length} volume${length === 1 ? "" : "s"}: ${describeSize(bytes)})`;
}
