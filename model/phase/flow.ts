export interface Pods {
  readonly namespace: string;
  /** Without it, every pod of the namespace. */
  readonly labels?: Readonly<Record<string, string>>;
}

export interface Flow {
  /** Names the policy on each side. Flows of one name are one flow, which has all their senders. */
  readonly name: string;
  /** `anywhere` includes nodes and the API server, which no selector can name. */
  readonly from: readonly Pods[] | "anywhere";
  readonly to: Pods | "anywhere" | "api-server" | "internet";
  /** TCP ports of the pod, never of its Service. Without it, all. */
  readonly ports?: readonly number[];
}
