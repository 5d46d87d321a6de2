import { driverOf } from "../../adapters/machines/driver";
import { closeConnections } from "../../adapters/hosts/ssh";
import { TRIAL_WEB } from "../../components/bricks/trial-web";
import { fail, ok, skip, type Finding } from "../../model/verdicts/health/live";
import { workerNodes } from "../../model/topology/nodes";
import type { Trial } from "./trial";

/** Powers off the last worker under a pod, sees the pod serve from another node, and powers the worker on again. */
export async function proveNodeLoss(trial: Trial): Promise<Finding> {
  const { stack } = trial;
  const { provisioner } = await driverOf(stack);
  const victim = workerNodes(stack.topology).at(-1);
  if (!provisioner || !victim) return skip("there is no worker that nestor can power off");
  return trial.withWeb({ onClaim: false, preferredNode: victim.name }, async () => {
    const before = await trial.webPod();
    if (before.spec?.nodeName !== victim.name) return skip(`${victim.name} takes no pod, so its loss proves nothing`);
    trial.progress(`powering off ${victim.name}`);
    const start = Date.now();
    try {
      await closeConnections(stack, victim.name);
      await provisioner.stop(stack, victim.name);
      // Until the control plane notices the loss, the old pod still counts as ready.
      const evicted = ["wait", "-n", TRIAL_WEB.namespace, `pod/${before.metadata.name}`, "--timeout=180s"];
      const outcome = await trial.reader.kubectl.attempt([...evicted, "--for=condition=Ready=false"]);
      if (outcome.exitCode !== 0 && !outcome.stderr.includes("NotFound")) {
        return fail(`the cluster did not notice that ${victim.name} is gone: ${outcome.stderr.trim()}`);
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
