import { clusterOf } from "../../../adapters/credentials";
import { DEFAULT_CLASS_ANNOTATION } from "../../../model/storage";
import type { RunnerTask } from "../task";

/** Takes the default away from every storage class but the named one. */
export const task: RunnerTask<{ name: string }> = async ({ stack, input, log }) => {
  const kubectl = await clusterOf(stack);
  for (const { metadata } of await kubectl.list("storageclass.storage.k8s.io")) {
    if (metadata.name === input.name || metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] !== "true") continue;
    await kubectl.run(["annotate", "--overwrite", "storageclass", metadata.name, `${DEFAULT_CLASS_ANNOTATION}=false`]);
    log(`${metadata.name} is no longer the default storage class`);
  }
};
