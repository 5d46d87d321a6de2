import { Refusal } from "../common/errors";
import type { Topology } from "./types";

export function isDisposable({ kind, disposable }: Topology): boolean {
  return kind === "bench" && disposable;
}

/** `what` completes "… would destroy data": `removing the phase ceph`. */
export function refuseUnlessDisposable(topology: Topology, what: string): void {
  if (isDisposable(topology)) return;
  throw new Refusal(
    topology.kind === "prod"
      ? `${what} needs a bench with \`disposable: true\`, and the stack ${topology.stack} is prod. Nothing was deleted.`
      : `${what} needs \`disposable: true\` in the topology of the bench ${topology.stack}. Nothing was deleted.`,
  );
}

/** Kinds whose deletion loses data. */
export function holdsData(kind: string): boolean {
  return /^(Namespace|CustomResourceDefinition|PersistentVolume(Claim)?|Ceph\w+|ObjectBucketClaim|Cluster|Database)$/.test(
    kind,
  );
}
