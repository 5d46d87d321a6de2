/** What the nestor_report callback writes at the end of a run. */
export interface PlayReport {
  readonly limited: boolean;
  readonly emptyPlays: readonly string[];
  readonly failures: readonly { readonly host: string; readonly task: string; readonly message: string }[];
  /** For each host that ran something, how many tasks changed it. */
  readonly changes: Readonly<Record<string, number>>;
  /** By host, what the plays gave to `set_stats`. */
  readonly stats: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}

/** Ansible exits 0 when it finds nothing to work on. Under a limit, a play may be left out on purpose. */
export function missedHosts(report: PlayReport, expected: readonly string[] = []): string | undefined {
  const [emptyPlay] = report.emptyPlays;
  const idle = Object.keys(report.changes).length === 0;
  if (emptyPlay !== undefined && (idle || !report.limited)) return `the play "${emptyPlay}" matched no host`;
  const missed = expected.filter((host) => !Object.hasOwn(report.changes, host));
  return missed.length > 0 ? `no play ran on ${missed.join(", ")}` : undefined;
}

export function describeFailures({ failures }: PlayReport): string {
  return failures.map(({ host, task, message }) => `${host}: ${task}: ${message.trim()}`).join("\n");
}
