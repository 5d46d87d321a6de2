import { Refusal } from "../common/errors";
import type { Topology } from "./types";

export function isDisposable({ kind, disposable }: Topology): boolean {
  return kind === "bench" && disposable;
}

/** `what` completes "… would destroy data": `removing the phase ceph`. */
export function refuseUnlessDisposable(topology: Topology, what: string, remedy?: string): void {
  if (isDisposable(topology)) return;
  const cause =
    topology.kind === "prod"
      ? `${what} needs a bench with \`disposable: true\`, and the stack ${topology.stack} is prod.`
      : `${what} needs \`disposable: true\` in the topology of the bench ${topology.stack}.`;
  throw new Refusal(`${cause} Nothing was deleted.${remedy ? `\n${remedy}` : ""}`);
}

export const RETENTIONS = ["postgres-backups", "prometheus", "loki", "backups"] as const;
export type RetentionName = (typeof RETENTIONS)[number];

export interface ShorterRetention {
  readonly name: RetentionName;
  readonly from: string;
  readonly to: string;
}

export function describeShorter({ name, from, to }: ShorterRetention): string {
  return `${name} (from ${from} to ${to})`;
}

/** `asked` are those that the operator has named. */
export function refuseShorterRetention(
  topology: Topology,
  shorter: readonly ShorterRetention[],
  asked: readonly RetentionName[] = [],
): void {
  const unasked = shorter.filter(({ name }) => !asked.includes(name));
  if (isDisposable(topology) || unasked.length === 0) return;
  const names = [...new Set([...asked, ...unasked.map(({ name }) => name)])].join();
  throw new Refusal(
    `a shorter retention would delete older data of ${unasked.map(describeShorter).join(", ")}. Nothing was deleted.\n` +
      `Put the former setting back or, if you mean it, run \`nestor up -s ${topology.stack} --shorten-retention ${names}\`.`,
  );
}
