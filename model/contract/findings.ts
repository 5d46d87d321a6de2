/** The ConfigMap in which the watch leaves its last look, for the portal. */
export const FINDINGS = { namespace: "kube-system", name: "nestor-watch", key: "findings.json" } as const;

/** Null if the watch has left none that can be read. */
export async function readFindings(getJson: (apiPath: string) => Promise<string>): Promise<PublishedFindings | null> {
  try {
    const text = await getJson(`/api/v1/namespaces/${FINDINGS.namespace}/configmaps/${FINDINGS.name}`);
    return JSON.parse(
      (JSON.parse(text) as { data: Record<string, string> }).data[FINDINGS.key] ?? "",
    ) as PublishedFindings;
  } catch {
    return null;
  }
}

export interface PublishedFindings {
  readonly at: string;
  /** The control node that looked. */
  readonly by: string;
  /** As `status --json` has them. */
  readonly problems: readonly {
    readonly id: string;
    readonly status: "fail" | "skip" | "warn";
    readonly detail: string;
    readonly remedy?: string;
    readonly affects?: readonly string[];
  }[];
}
