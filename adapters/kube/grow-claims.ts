import { refOf } from "../../model/phase/kube-object";
import type { LiveClaim } from "../../model/phase/live-objects";
import { bytesIn, claimsMatching, requestOf } from "../../model/phase/sizes";
import { LOCAL_PATH_CLASS } from "../../model/topology/storage";
import type { KubeClient } from "./client";

/** Raises each bound claim that `pattern` names to `storage`. Its storage class then grows the volume under its pod. */
export async function growClaims(
  client: KubeClient,
  pattern: string,
  storage: string,
  log: (line: string) => void,
): Promise<void> {
  for (const claim of claimsMatching(pattern, await client.list<LiveClaim>("persistentvolumeclaim"))) {
    const { metadata, spec, status } = claim;
    if (!spec?.volumeName || bytesIn(status?.capacity?.storage ?? "0") >= bytesIn(storage)) continue;
    const target = refOf(claim);
    if (bytesIn(requestOf(claim)) < bytesIn(storage))
      await client.patch(target, { spec: { resources: { requests: { storage } } } });
    // A folder has no size to grow, so nothing else would ever say that it is done.
    if (spec.storageClassName === LOCAL_PATH_CLASS) {
      await client.patch({ resource: "persistentvolume", name: spec.volumeName }, { spec: { capacity: { storage } } });
      await client.patch(target, { status: { capacity: { storage } } }, "status");
    }
    log(`${metadata.namespace}/${metadata.name} grows to ${storage}`);
  }
}
