export const BACKUP_PERIOD_HOURS = { hourly: 1, daily: 24, weekly: 168 } as const;

export interface Backups {
  /** `s3://bucket/prefix`, or a folder: absolute, or relative to the project. */
  readonly to: string;
  readonly endpoint?: string;
  readonly credentialsFile?: string;
  /** Absent where the control nodes take none. */
  readonly schedule?: keyof typeof BACKUP_PERIOD_HOURS;
  readonly keep: Readonly<Record<"last" | "daily" | "weekly" | "monthly", number>>;
  readonly maxAgeHours: number;
}

/** Where a stack is kept, besides this machine. */
export interface KeepingSettings {
  /** A Pulumi backend. */
  readonly backendUrl?: string;
  readonly backups?: Backups;
}

export function isBucket(place: string): boolean {
  return place.startsWith("s3://");
}
