import type { LiveClaim } from "../../model/phase/live-objects";
import { bytesIn, claimsMatching, requestOf } from "../../model/phase/sizes";
import { LOCAL_PATH_CLASS } from "../../model/topology/storage";
import type { Kubectl } from "./kubectl";

/** Raises each bound claim that `pattern` names to `storage`. Its storage class then grows the volume under its pod. */
export async function growClaims(
  kubectl: Kubectl,
  pattern: string,
  storage: string,
  log: (line: string) => void,
): Promise<void> {
  const patch = (target: readonly string[], body: object): Promise<string> =>
    kubectl.run(["patch", ...target, "--type=merge", "-p", JSON.stringify(body)], { timeoutSeconds: 60 });
  for (const claim of claimsMatching(pattern, await kubectl.list<LiveClaim>("persistentvolumeclaim"))) {
    const { metadata, spec, status } = claim;
    if (!spec?.volumeName || bytesIn(status?.capacity?.storage ?? "0") >= bytesIn(storage)) continue;
    const target = ["persistentvolumeclaim", "-n", metadata.namespace ?? "", metadata.name];
    if (bytesIn(requestOf(claim)) < bytesIn(storage))
      await patch(target, { spec: { resources: { requests: { storage } } } });
    // A folder has no size to grow, so nothing else would ever say that it is done.
    if (spec.storageClassName === LOCAL_PATH_CLASS) {
      await patch(["persistentvolume", spec.volumeName], { spec: { capacity: { storage } } });
      await patch([...target, "--subresource=status"], { status: { capacity: { storage } } });
    }
    log(`${metadata.namespace}/${metadata.name} grows to ${storage}`);
  }
}
