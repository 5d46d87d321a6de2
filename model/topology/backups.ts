import type { Topology } from "./types";

export const SCHEDULE_PHASE = "backup-schedule";
export const BACKUP_PERIOD_HOURS = { hourly: 1, daily: 24, weekly: 168 } as const;

export interface Backups {
  /** `s3://bucket/prefix`, or a folder: absolute, or relative to the project. */
  readonly to: string;
  readonly endpoint?: string;
  readonly credentialsFile?: string;
  /** Keys that can only add. With them, the control nodes remove no backup. */
  readonly nodeCredentialsFile?: string;
  /** Absent where the control nodes take none. */
  readonly schedule?: keyof typeof BACKUP_PERIOD_HOURS;
  readonly keep: Readonly<Record<"last" | "daily" | "weekly" | "monthly", number>>;
  readonly maxAgeHours: number;
  /** `NAMESPACE/CLAIM` and `bucket:NAME`, where `*` stands for any text. */
  readonly skip: readonly string[];
}

/** Where a stack is kept, besides this machine. */
export interface KeepingSettings {
  /** A Pulumi backend. */
  readonly backendUrl?: string;
  readonly backups?: Backups;
  /** The file says `backups: none`. */
  readonly declinesBackups?: true;
}

/** Production copies etcd to its other nodes, whatever the file says of backups. */
export function hasSchedulePhase({ kind, nodes, backups }: Topology): boolean {
  return (kind === "prod" && nodes.length > 1) || backups?.schedule !== undefined;
}

export function isBucket(place: string): boolean {
  return place.startsWith("s3://");
}
