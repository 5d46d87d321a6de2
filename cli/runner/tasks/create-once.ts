import { clusterOf } from "../../../adapters/credentials";
import { refOf, type KubeObject } from "../../../model/kube-object";
import type { RunnerTask } from "../task";

/** For an object whose content then belongs to its users: as a resource, a refresh would undo their changes. */
export const task: RunnerTask<{ object: KubeObject }> = async ({ stack, input: { object } }) => {
  const kubectl = await clusterOf(stack);
  if (await kubectl.get(refOf(object))) return;
  await kubectl.run(["create", "-f", "-"], { input: JSON.stringify(object), timeoutSeconds: 60 });
};
