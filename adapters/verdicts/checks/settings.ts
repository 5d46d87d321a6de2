import { silentNodes } from "../../../model/cluster/hosts";
import { unmetSettings } from "../../../model/cluster/unmet-settings";
import { fail, ok, skip, type Finding } from "../../../model/verdicts/health/live";
import { observeHosts, readApi } from "../../cluster/observe";
import type { Observer } from "./observer";

export async function observeSettings(observer: Observer): Promise<Finding> {
  const work = { stack: observer.stack, log: (): void => undefined, progress: (): void => undefined };
  const [kubectl, hosts] = await Promise.all([
    observer.cluster(),
    observeHosts({ ...work, patienceSeconds: observer.secondsLeft() }),
  ]);
  const unmet = unmetSettings(await readApi({ ...work, kubectl }, hosts));
  if (unmet.length > 0) return fail(unmet.join("; "));
  const silent = hosts.record.adopted ? [] : silentNodes(hosts);
  if (silent.length > 0) return skip(`${silent.join(", ")} does not answer over SSH`);
  return ok("the cluster and its nodes have the topology's settings");
}
