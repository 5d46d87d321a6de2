import { driverOf } from "../../adapters/machines/driver";
import { closeConnections } from "../../adapters/hosts/ssh";
import { poll } from "../../adapters/system/wait";
import { refOf } from "../../model/phase/kube-object";
import { fail, holds, ok, skip, type Finding, type Live } from "../../model/verdicts/health/live";
import { workerNodes } from "../../model/topology/nodes";
import type { Trial } from "./trial";

const NOTICE_SECONDS = 180;

/** Powers off the last worker under a pod, sees the pod serve from another node, and powers the worker on again. */
export async function checkNodeLoss(trial: Trial): Promise<Finding> {
  const { stack } = trial;
  const { provisioner } = await driverOf(stack);
  const victim = workerNodes(stack.topology).at(-1);
  if (!provisioner || !victim) return skip("there is no worker that nestor can power off");
  return trial.withWeb({ onClaim: false, preferredNode: victim.name }, async () => {
    const before = await trial.webPod();
    if (before.spec?.nodeName !== victim.name) return skip(`${victim.name} takes no pod, so its loss shows nothing`);
    trial.progress(`powering off ${victim.name}`);
    const start = Date.now();
    try {
      await closeConnections(stack, victim.name);
      await provisioner.stop(stack, victim.name);
      // Until the control plane notices the loss, the old pod still counts as ready.
      const isEvicted = (pod: Live | undefined): boolean => !pod || !holds(pod, "Ready");
      const look = (): Promise<Live | undefined> => trial.kubectl.get<Live>(refOf(before));
      if (!isEvicted(await poll({ seconds: NOTICE_SECONDS, pauseMs: 1000 }, look, isEvicted))) {
        return fail(`the cluster did not notice within ${NOTICE_SECONDS} s that ${victim.name} is gone`);
      }
      await trial.untilServed();
      const [after, { url, text }] = await Promise.all([trial.webPod(), trial.page()]);
      if (text !== after.metadata.name) return fail(`${url} is not served by the new pod`);
      const seconds = Math.round((Date.now() - start) / 1000);
      return ok(`${seconds} s after ${victim.name} was lost, its pod served from ${after.spec?.nodeName}; it is back`);
    } finally {
      trial.progress(`powering on ${victim.name}`);
      await provisioner.start(stack, victim);
      await trial.until({ kind: "nodes-ready", nodes: [victim.name] });
    }
  });
}
